"""django-allauth's forms, in this portal's words."""

from typing import Any

from allauth.account import forms as allauth
from django import forms
from django.db import transaction

from accounts import addresses, audit
from accounts.forms import PASSWORD_HELP


class OurWords(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.label = str(field.label).capitalize()
            field.help_text = PASSWORD_HELP if name == "password1" else ""


class LoginForm(OurWords, allauth.LoginForm):  # type: ignore[misc]
    pass


class SignupForm(OurWords, allauth.SignupForm):  # type: ignore[misc]
    pass


class ChangePasswordForm(OurWords, allauth.ChangePasswordForm):  # type: ignore[misc]
    pass


class SetPasswordForm(OurWords, allauth.SetPasswordForm):  # type: ignore[misc]
    pass


class ResetPasswordKeyForm(OurWords, allauth.ResetPasswordKeyForm):  # type: ignore[misc]
    @property
    def takes_login_over(self) -> bool:
        return not addresses.is_verified(self.user)

    @transaction.atomic
    def save(self) -> None:
        addresses.reclaim(self.user)
        super().save()
        audit.record(self.user, "password.reset", person=self.user)
