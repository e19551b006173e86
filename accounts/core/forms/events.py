"""The forms that create, change and clone an event."""

import zoneinfo

from django import forms
from django.utils import timezone

from accounts.core.forms.fields import MomentField
from accounts.core.forms.stale import SharedForm
from accounts.models import Event


def _zones() -> list[tuple[str, str]]:
    names = sorted(name for name in zoneinfo.available_timezones() if "/" in name and "Etc/" not in name)
    return [(name, name.replace("_", " ")) for name in ["UTC", *names]]


class EventForm(SharedForm, forms.ModelForm[Event]):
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


class CloneForm(forms.ModelForm[Event]):
    class Meta:
        model = Event
        fields = ["name", "slug", "starts_at"]
        field_classes = {"starts_at": MomentField}
        help_texts = {
            "starts_at": "The end, the phases and the deadlines move by as much, on the wall clock."
        }
