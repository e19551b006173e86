"""The fields that we add to django-allauth's sign-up form."""

from django import forms
from django.http import HttpRequest

from accounts.core.forms.fields import name_field
from accounts.models import Person


class SignupForm(forms.Form):
    name = name_field()
    field_order = ["name", "email", "password1"]

    def signup(self, request: HttpRequest, user: Person) -> None:
        user.name = self.cleaned_data["name"]
        user.save(update_fields=["name"])
