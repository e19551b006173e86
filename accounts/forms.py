import zoneinfo
from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password
from django.utils import timezone

from accounts.models import Event


class LocalDateTimeInput(forms.DateTimeInput):
    input_type = "datetime-local"

    def __init__(self) -> None:
        super().__init__(format="%Y-%m-%dT%H:%M")


class FirstOrganiserForm(forms.Form):
    name = forms.CharField(label="Full name", max_length=150)
    email = forms.EmailField(max_length=254)
    password = forms.CharField(
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="At least 10 characters.",
    )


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
        widgets = {"starts_at": LocalDateTimeInput, "ends_at": LocalDateTimeInput}

    def full_clean(self) -> None:
        # The times are typed in the zone chosen on this very form.
        zone = self.data.get("time_zone")
        with timezone.override(zone if zone in dict(_zones()) else timezone.get_current_timezone()):
            super().full_clean()


class TokenForm(forms.Form):
    name = forms.CharField(max_length=80, help_text="Where you will use it, such as “laptop”.")


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[(name, name) for name in ("approve", "refuse", "suspend")])
    reason = forms.CharField(required=False, max_length=2000)

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("decision") != "approve" and not self.cleaned_data.get("reason"):
            raise forms.ValidationError("Give a reason. The person will see it.")
        return self.cleaned_data


class JurorForm(forms.Form):
    email = forms.EmailField(label="Juror's email", help_text="They sign up first; then you add them here.")
