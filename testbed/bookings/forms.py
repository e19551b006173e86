from collections.abc import Sequence
from typing import Any

from django import forms

from accounts.core.forms.fields import MomentField
from accounts.core.forms.stale import SharedForm
from testbed.bookings import capacity
from testbed.bookings.bookings import SHORTEST_MINUTES
from testbed.models import Site
from testbed.models.bookings import BookingRules, SiteCalendar


class BookingForm(forms.Form):
    minutes = forms.IntegerField(label="Minutes", min_value=SHORTEST_MINUTES)
    starts_at = MomentField(label="Starts", required=False, help_text="Left empty, as early as possible.")

    def __init__(self, *args: Any, sites: Sequence[Site], longest: int, **options: Any) -> None:
        super().__init__(*args, **options)
        self.label_suffix = ""
        self.sites = [site for site in sites if capacity.bookable(site)]
        self.initial.setdefault("minutes", min(30, longest))
        self.fields["minutes"].widget.attrs["max"] = longest
        for site in self.sites:
            most = capacity.bookable(site)
            self.fields[f"nodes_{site}"] = forms.IntegerField(
                label=f"Nodes on {site}", min_value=0, max_value=most, initial=0, required=False
            )

    def site_fields(self) -> list[tuple[Site, forms.BoundField, int]]:
        return [(site, self[f"nodes_{site}"], capacity.bookable(site)) for site in self.sites]

    def nodes(self) -> dict[str, int]:
        return {site.name: count for site in self.sites if (count := self.cleaned_data[f"nodes_{site}"])}


class RulesForm(SharedForm, forms.ModelForm[BookingRules]):
    class Meta:
        model = BookingRules
        fields = ["node_hours", "longest_minutes"]


class CalendarForm(SharedForm, forms.ModelForm[SiteCalendar]):
    class Meta:
        model = SiteCalendar
        fields = SiteCalendar.SETTINGS

    def clean_named_reservation(self) -> str:
        name: str = self.cleaned_data["named_reservation"]
        if name and not capacity.has_reservations(self.instance.site):
            raise forms.ValidationError(f"The scheduler of {self.instance.site} has no reservations.")
        return name
