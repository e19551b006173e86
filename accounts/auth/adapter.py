"""How django-allauth behaves in this portal."""

import base64
import logging
import time
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core import context
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest
from django.shortcuts import render
from django.urls import reverse
from django.utils.crypto import salted_hmac

from accounts.auth import second_factor
from accounts.auth.login_events import LOGIN_TIME
from accounts.core import mail
from accounts.core.forms.fields import LineField
from accounts.models import Person
from accounts.people import addresses

log = logging.getLogger(__name__)

FRESH_LOGIN_SECONDS = 300
MESSAGES = {
    "account/messages/email_confirmed.txt": "Your address is confirmed.",
    "account/messages/logged_out.txt": "You have logged out.",
    "account/messages/password_changed.txt": "Your password is changed.",
    "account/messages/password_set.txt": "Your password is set.",
    "mfa/messages/recovery_codes_generated.txt": "You have new recovery codes.",
    "mfa/messages/totp_activated.txt": "Your second factor is on.",
    "mfa/messages/totp_deactivated.txt": "Your second factor is off.",
    # The page that follows says these already.
    "account/messages/email_confirmation_sent.txt": "",
    "account/messages/logged_in.txt": "",
    "socialaccount/messages/account_connected.txt": "",
}


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": "The address or the password is wrong.",
        "email_taken": "This address already has a login. Log in, or reset its password.",
        "enter_current_password": "This is not your current password.",
        "incorrect_password": "The password is wrong.",
        "too_many_login_attempts": "Too many failed attempts. Try again in 5 minutes.",
    }

    def add_message(
        self, request: HttpRequest, level: int, message_template: str | None = None, *args: Any, **kwargs: Any
    ) -> None:
        if message_template not in MESSAGES:
            super().add_message(request, level, message_template, *args, **kwargs)
        elif message := MESSAGES[message_template]:
            super().add_message(request, level, message=message)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("profile")

    def is_reauthentication_required(self, **options: Any) -> bool:
        since_login = time.time() - context.request.session.get(LOGIN_TIME, 0)
        return since_login > FRESH_LOGIN_SECONDS and bool(super().is_reauthentication_required(**options))

    def get_reauthentication_methods(self, user: Person) -> list[dict[str, str]]:
        methods: list[dict[str, str]] = super().get_reauthentication_methods(user)
        if not methods and user.is_authenticated and settings.SOCIALACCOUNT_PROVIDERS:
            url = reverse("openid_connect_login", args=["sso"])
            return [{"id": "provider", "description": "Log in again", "url": url}]
        return methods

    # Links in mail use the public address, not whichever Host the request named.
    def get_reset_password_from_key_url(self, key: str) -> str:
        person, _, secret = key.partition("-")
        return mail.link(reverse("account_reset_password_from_key", args=[person, secret]))

    def get_email_confirmation_url(self, request: HttpRequest, emailconfirmation: Any) -> str:
        return mail.link(reverse("account_confirm_email", args=[emailconfirmation.key]))

    def send_account_already_exists_mail(self, email: str) -> None:
        mail.send(
            [email],
            "You already have a login",
            "Someone tried to sign up with this address, but it has a login already.\n\n"
            f"If that was you, set a new password here:\n{mail.link(reverse('account_reset_password'))}\n",
        )

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        # allauth's key includes the Host, so each spelling of it would get its own five guesses.
        # No public hook sets the key for both counting failures and clearing them at a password reset.
        return str(credentials.get("email", credentials.get("username", ""))).lower()


class SecondFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    error_messages = DefaultMFAAdapter.error_messages | {
        "cannot_delete_authenticator": "Staff need a second factor on this portal, so yours stays on.",
        "incorrect_code": "The code is wrong, or has been used.",
        "unverified_email": "Your address has to be confirmed before you can set up a second factor.",
    }

    def can_delete_authenticator(self, authenticator: Any) -> bool:
        return not second_factor.is_required_of(authenticator.user)

    # A copy of the database without the data folder's keys gives no codes.
    def encrypt(self, text: str) -> str:
        return _cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return _cipher().decrypt(encrypted_text).decode()


class OidcAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        if sociallogin.account.pk:
            return
        address = next(iter(sociallogin.email_addresses), None)
        if sociallogin.state.get("process") != "login":
            problem = "Log out, then log in through the provider."
        elif address is None or not address.verified:
            problem = (
                "The provider didn't vouch for an email address of yours. Sign up with a password instead."
            )
        else:
            if sociallogin.is_existing and (news := addresses.reclaim(sociallogin.user)):
                messages.warning(request, news)
            return
        page = {"title": "Couldn't log you in", "message": problem}
        raise ImmediateHttpResponse(render(request, "error.html", page, status=403))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **cause: Any) -> None:
        log.warning("An OpenID Connect login failed: %r", cause.get("exception") or cause.get("error"))

    def populate_user(self, request: HttpRequest, sociallogin: Any, data: dict[str, Any]) -> Person:
        person: Person = super().populate_user(request, sociallogin, data)
        name = data.get("name") or f"{data.get('first_name') or ''} {data.get('last_name') or ''}"
        # The name heads a team on public boards, so it never falls back on the whole address.
        person.name = (LineField().to_python(name) or person.email.partition("@")[0])[:150]
        return person


def _cipher() -> Fernet:
    key = salted_hmac("accounts.second-factor", "", settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
