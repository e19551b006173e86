import re
import unicodedata
import zoneinfo
from datetime import datetime
from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password
from django.utils import timezone

from accounts.models import Event

FIRST_YEAR, LAST_YEAR = 1970, 2199
PASSWORD_HELP = "At least 10 characters."
UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


class LocalDateTimeInput(forms.DateTimeInput):
    input_type = "datetime-local"

    def __init__(self) -> None:
        super().__init__(format="%Y-%m-%dT%H:%M")


class MomentField(forms.DateTimeField):
    """Refuses a mistyped year, with which time zones and sums of dates would overflow."""

    widget = LocalDateTimeInput

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        if moment and not FIRST_YEAR <= moment.year <= LAST_YEAR:
            raise forms.ValidationError(
                f"That year is too far away. Give one from {FIRST_YEAR} to {LAST_YEAR}."
            )
        return moment


class LineField(forms.CharField):
    """A name: one line, without control characters or marks that turn the text after it round."""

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


class FirstOrganiserForm(forms.Form):
    name = name_field()
    email = AddressField()
    password = new_password_field()


def _zones() -> list[tuple[str, str]]:
    names = sorted(name for name in zoneinfo.available_timezones() if "/" in name and "Etc/" not in name)
    return [(name, name.replace("_", " ")) for name in ["UTC", *names]]


class EventForm(forms.ModelForm[Event]):
    time_zone = forms.ChoiceField(
        choices=_zones, initial="UTC", help_text="All times are shown in this zone."
    )

    class Meta:
        model = Event
        fields = [
            *("name", "slug", "time_zone", "starts_at", "ends_at"),
            *("description", "use_policy", "uses_certificates"),
        ]
        field_classes = {"starts_at": MomentField, "ends_at": MomentField}

    def full_clean(self) -> None:
        # The times are typed in the zone chosen on this very form.
        zone = self.data.get("time_zone")
        with timezone.override(zone if zone in dict(_zones()) else timezone.get_current_timezone()):
            super().full_clean()
