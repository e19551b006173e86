from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.utils import timezone

from accounts.core.forms.fields import MomentField
from accounts.core.forms.stale import SharedForm
from testbed.health import software
from testbed.models import MaintenanceWindow, Monitoring, Site, SiteMonitoring

SOFTWARE_HELP = (
    "One on each line: a name (MPICH), with a least version (gcc >= 11), or with the command that prints "
    f"its version (Open MPI: mpirun --version). Known names: {', '.join(software.KNOWN)}."
)


class WebhookField(forms.URLField):
    def __init__(self, **options: Any) -> None:
        help_text = "An incoming webhook of Slack, Mattermost or the like. Saving a new one posts a greeting."
        super().__init__(
            max_length=500, required=False, assume_scheme="https", help_text=help_text, **options
        )

    def validate(self, value: str) -> None:
        try:
            parts = urlsplit(value)
        except ValueError as error:  # An unmatched bracket, say.
            raise forms.ValidationError(self.error_messages["invalid"]) from error
        if value and (parts.scheme not in ("http", "https") or "@" in parts.netloc or not value.isascii()):
            raise forms.ValidationError("Give an https or http address in ASCII, with no user name in it.")


class SoftwareField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        widget = forms.Textarea({"rows": 5, "class": "mono"})
        super().__init__(max_length=10_000, required=False, widget=widget, help_text=SOFTWARE_HELP, **options)

    def validate(self, value: str) -> None:
        try:
            software.read_list(value)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error


class MonitoringForm(SharedForm, forms.ModelForm[Monitoring]):
    webhook = WebhookField(label="Webhook for all sites")
    required_software = SoftwareField(label="Software that every site needs")

    class Meta:
        model = Monitoring
        fields = ["webhook", "required_software"]


class SiteMonitoringForm(SharedForm, forms.ModelForm[SiteMonitoring]):
    webhook = WebhookField(label="Webhook for this site")
    required_software = SoftwareField(label="Further software that this site needs")

    class Meta:
        model = SiteMonitoring
        fields = ["webhook", "required_software", "probes_nodes"]
        help_texts = {
            "probes_nodes": "At each check, the front end opens and closes a connection to each node's batch "
            "daemon, which may log it. Without this, Slurm can call a dead node idle for over three minutes."
        }


class MaintenanceForm(forms.ModelForm[MaintenanceWindow]):
    class Meta:
        model = MaintenanceWindow
        fields = ["starts_at", "ends_at", "note"]
        field_classes = {"starts_at": MomentField, "ends_at": MomentField}

    def __init__(self, data: Any, site: Site) -> None:
        now = timezone.now()
        initial = {"starts_at": now, "ends_at": now + timedelta(hours=2)}
        super().__init__(data, instance=MaintenanceWindow(site=site), initial=initial)

    def clean_ends_at(self) -> datetime:
        end: datetime = self.cleaned_data["ends_at"]
        if end <= timezone.now():
            raise forms.ValidationError(f"That has already passed in {timezone.get_current_timezone_name()}.")
        if end.year > timezone.now().year + 5:
            raise forms.ValidationError("That is over five years away.")
        return end

    def clean_starts_at(self) -> datetime:
        start: datetime = self.cleaned_data["starts_at"]
        return max(start, timezone.now())
