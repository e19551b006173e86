"""The form fields that several apps use."""

import re
import unicodedata
from datetime import datetime
from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password

FIRST_YEAR, LAST_YEAR = 1970, 2199
PASSWORD_HELP = "At least 10 characters."
UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


class MomentField(forms.DateTimeField):
    """Refuses a mistyped year, with which time zones and sums of dates would overflow."""

    widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        if moment and not FIRST_YEAR <= moment.year <= LAST_YEAR:
            raise forms.ValidationError(
                f"That year is too far away. Give one from {FIRST_YEAR} to {LAST_YEAR}."
            )
        return moment


class LineField(forms.CharField):
    """A name: one line, without control characters or marks that reverse the direction of text."""

    def to_python(self, value: object) -> str:
        text = unicodedata.normalize("NFC", " ".join(str(value or "").split()))
        line = " ".join(UNSEEN.sub("", text).split())
        return line if line.strip("\u200c\u200d ") else ""


class AddressField(forms.EmailField):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=254, **options)

    def to_python(self, value: object) -> str:
        return (super().to_python(value) or "").lower()


def name_field() -> LineField:
    return LineField(label="Full name", max_length=150, widget=forms.TextInput({"autocomplete": "name"}))


def new_password_field() -> forms.CharField:
    return forms.CharField(
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=PASSWORD_HELP,
    )


class LongText(forms.CharField):
    """Browsers count a line break as one character, and send it as two."""

    def to_python(self, value: Any) -> str:
        text = super().to_python(value) or ""
        # Pasted code keeps the indentation of its first line too.
        indent = re.match(r"(?:[ \t]*\r?\n)*([ \t]*)", str(value)) if "\n" in text else None
        return (indent[1] if indent else "") + text.replace("\r\n", "\n")
