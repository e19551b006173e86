"""The settings for signing up and logging in."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ImproperlyConfigured

AUTH_USER_MODEL = "accounts.Person"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"

ACCOUNT_ADAPTER = "accounts.auth.adapter.AccountAdapter"
ACCOUNT_EMAIL_NOTIFICATIONS = True
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[Grid Challenge] "
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_FORMS = {
    "change_password": "accounts.auth.forms.ChangePasswordForm",
    "login": "accounts.auth.forms.LoginForm",
    "reset_password_from_key": "accounts.auth.forms.ResetPasswordKeyForm",
    "set_password": "accounts.auth.forms.SetPasswordForm",
    "signup": "accounts.auth.forms.SignupForm",
}
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_LOGIN_ON_EMAIL_CONFIRMATION = True
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_SIGNUP_FORM_CLASS = "accounts.auth.signup.SignupForm"
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
# A whole class signs up and logs in from behind one address.
ACCOUNT_RATE_LIMITS = {
    "signup": "200/10m/ip",
    "login": "300/m/ip",
    "login_failed": "100/m/ip,5/5m/key",
    "reset_password": "100/m/ip,5/m/key",
    "reset_password_from_key": "100/m/ip",
    "manage_email": "10/h/user",
}

MFA_ADAPTER = "accounts.auth.adapter.SecondFactorAdapter"
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_ISSUER = "Grid Challenge"
MFA_TOTP_TOLERANCE = 1

SOCIALACCOUNT_ADAPTER = "accounts.auth.adapter.OidcAdapter"
SOCIALACCOUNT_EMAIL_AUTHENTICATION = True
SOCIALACCOUNT_EMAIL_AUTHENTICATION_AUTO_CONNECT = True


def oidc_providers(environment: Mapping[str, str]) -> dict[str, Any]:
    """allauth's SOCIALACCOUNT_PROVIDERS, from the GRIDCHALLENGE_OIDC_ variables."""
    names = [f"GRIDCHALLENGE_OIDC_{name}" for name in ("URL", "CLIENT_ID", "CLIENT_SECRET")]
    url, client_id, secret = (environment.get(name, "").strip() for name in names)
    if not (url or client_id or secret):
        return {}
    if missing := [name for name in names if not environment.get(name, "").strip()]:
        raise ImproperlyConfigured(f"Logging in through OpenID Connect also needs {' and '.join(missing)}.")
    domains = environment.get("GRIDCHALLENGE_OIDC_DOMAINS", "").lower().replace(",", " ").split()
    app = {
        "provider_id": "sso",
        "name": environment.get("GRIDCHALLENGE_OIDC_NAME") or "your institution",
        "client_id": client_id,
        "secret": secret,
        "settings": {
            "server_url": url.rstrip("/"),
            "oauth_pkce_enabled": True,
            "verified_email": domains,
            # The standard's default. allauth would guess from what the provider can do for any client.
            "token_auth_method": environment.get("GRIDCHALLENGE_OIDC_AUTH_METHOD") or "client_secret_basic",
        },
    }
    return {"openid_connect": {"APPS": [app]}}
