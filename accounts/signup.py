"""The fields that we add to django-allauth's sign-up form."""

from django import forms
from django.http import HttpRequest

from accounts.models import Person


class SignupForm(forms.Form):
    name = forms.CharField(
        label="Full name", max_length=150, widget=forms.TextInput({"autocomplete": "name"})
    )
    field_order = ["name", "email", "password1"]

    def signup(self, request: HttpRequest, user: Person) -> None:
        user.name = " ".join(self.cleaned_data["name"].split())
        user.save(update_fields=["name"])
