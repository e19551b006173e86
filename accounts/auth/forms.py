"""The forms for logins: django-allauth's in this portal's words, and the one for API tokens."""

from typing import Any

from allauth.account import forms as allauth
from django import forms
from django.db import transaction

from accounts.core import audit
from accounts.core.forms.fields import PASSWORD_HELP
from accounts.credentials.forms import ScreenedForm
from accounts.people import addresses, tokens


class PortalLabels(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.label = str(field.label).capitalize()
            field.help_text = PASSWORD_HELP if name == "password1" else ""


class LoginForm(PortalLabels, allauth.LoginForm):  # type: ignore[misc]
    pass


class SignupForm(PortalLabels, allauth.SignupForm):  # type: ignore[misc]
    pass


class ChangePasswordForm(PortalLabels, allauth.ChangePasswordForm):  # type: ignore[misc]
    pass


class SetPasswordForm(PortalLabels, allauth.SetPasswordForm):  # type: ignore[misc]
    pass


class ResetPasswordKeyForm(PortalLabels, allauth.ResetPasswordKeyForm):  # type: ignore[misc]
    @property
    def takes_login_over(self) -> bool:
        return not addresses.is_verified(self.user)

    @transaction.atomic
    def save(self) -> None:
        addresses.reclaim(self.user)
        super().save()
        audit.record(self.user, "password.reset", person=self.user)


class TokenForm(ScreenedForm):
    name = forms.CharField(max_length=80, help_text="Where you will use it, such as “laptop”.")
    days = forms.TypedChoiceField(
        label="Expires in",
        choices=[(days, f"{days} days") for days in (7, 30, tokens.LIFETIME_DAYS, 365)],
        coerce=int,
        initial=tokens.LIFETIME_DAYS,
        required=False,
        empty_value=tokens.LIFETIME_DAYS,  # type: ignore[arg-type]
    )
