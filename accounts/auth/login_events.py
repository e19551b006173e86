"""What happens inside django-allauth's own views, noted in the audit log or the session."""

import time
from typing import Any

from allauth.account import signals as account
from allauth.mfa import signals as mfa
from allauth.socialaccount import signals as social
from django.contrib.auth import user_logged_in
from django.dispatch import receiver
from django.http import HttpRequest

from accounts.auth import second_factor
from accounts.core import audit
from accounts.models import Person

LOGIN_TIME = "logged_in_at"


@receiver(user_logged_in)
def logged_in(request: HttpRequest, **_: Any) -> None:
    request.session[LOGIN_TIME] = time.time()


@receiver([account.password_changed, account.password_set])
def password_changed(user: Person, **_: Any) -> None:
    audit.record(user, "password.changed", person=user)


@receiver(account.email_confirmed)
def address_confirmed(email_address: Any, **_: Any) -> None:
    audit.record(email_address.user, "address.confirmed", person=email_address.user)


@receiver(social.social_account_added)
def provider_linked(sociallogin: Any, **_: Any) -> None:
    audit.record(sociallogin.user, "provider.linked", person=sociallogin.user)


@receiver(mfa.authenticator_added)
def factor_added(request: HttpRequest, user: Person, authenticator: Any, **_: Any) -> None:
    if authenticator.type == "totp":
        second_factor.record_passed(request, user)
        audit.record(user, "second_factor.added", person=user)


@receiver(mfa.authenticator_removed)
def factor_removed(user: Person, authenticator: Any, **_: Any) -> None:
    if authenticator.type == "totp":
        audit.record(user, "second_factor.removed", person=user)


@receiver(mfa.authenticator_reset)
def codes_replaced(user: Person, **_: Any) -> None:
    audit.record(user, "second_factor.codes_replaced", person=user)


@receiver(mfa.authenticator_used)
def factor_used(request: HttpRequest, user: Person, **_: Any) -> None:
    second_factor.record_passed(request, user)
