from collections.abc import Iterator
from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from accounts.core.forms.stale import SharedForm
from accounts.models import Event, Person
from testbed.formats import node_lists
from testbed.formats.catalogue.contacts import read_gram_contact
from testbed.jobs import site_scheduler
from testbed.models import Site, SiteAccount
from testbed.onsite.runner.sandbox import toolchain
from testbed.schedulers.registry import ADAPTERS
from testbed.sites import editing

SCHEDULER_CHOICES = [(name, adapter.label) for name, adapter in ADAPTERS.items()]
HOST_HELP = "Its name, or a GRAM contact string such as gate.example.org/jobmanager-pbs."
GROUPS = {
    "The site": [
        "name",
        "institution",
        "host",
        "port",
        "judge_user",
        "project",
        "agent_user",
        "mode",
        "events",
    ],
    "Batch system and nodes": [
        "scheduler",
        "queue",
        "qos",
        "directives",
        "slots",
        "queries_per_minute",
        "longest_job_minutes",
        "nodes",
        "cpus_per_node",
        "private_nodes",
    ],
    "Jump host": ["jump_host", "jump_port", "jump_user"],
    "Environment": [
        *("work_dir", "python", "preamble", "extra_paths", "variables", "mpi_launcher"),
        *("machine_lock", "trusts_entries", "tolerates_load"),
    ],
    "Other": ["key_type", "gatekeeper", "note", "enabled"],
}
# Where the portal connects, as whom and for which events is the organisers' to say.
ORGANISERS_ONLY = [
    *("name", "events", "enabled", "trusts_entries", "tolerates_load"),
    *("host", "port", "judge_user", "agent_user", "jump_host", "jump_port", "jump_user"),
]
KEPT_IF_LEFT_OUT = ("mode", "key_type", "queries_per_minute", "longest_job_minutes")


class SiteForm(SharedForm, forms.ModelForm[Site]):
    scheduler = forms.ChoiceField(
        choices=[("", "Find it, and propose the other settings"), *SCHEDULER_CHOICES],
        required=False,
        help_text=" ".join(adapter.setup_note for adapter in ADAPTERS.values() if adapter.setup_note),
    )

    class Meta:
        model = Site
        fields = [name for names in GROUPS.values() for name in names]
        labels = {"project": "Account to charge"}
        help_texts = {"project": "The scheduler's account or project. You can also choose it later."}
        widgets = {
            "events": forms.CheckboxSelectMultiple,
            "note": forms.Textarea({"rows": 3}),
            **{
                name: forms.Textarea({"rows": 3, "class": "mono"})
                for name in ("directives", "nodes", "preamble", "extra_paths", "variables")
            },
        }

    def __init__(self, *args: Any, as_organiser: bool = True, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.pk is None:
            unfinished = list(Event.objects.filter(ends_at__gt=timezone.now()))
            self.initial = {**self.initial, "events": unfinished, "agent_user": "root", "scheduler": ""}
            self.instance.scheduler = ""  # Applies even if the request leaves the field out.
        for name in KEPT_IF_LEFT_OUT:
            self.fields[name].required = False
        if not self.instance.is_lab:
            self.fields["tolerates_load"].disabled = True
            self.fields["tolerates_load"].widget = forms.HiddenInput()
        self.fields["host"].help_text = HOST_HELP
        if not (self.instance.adapter or site_scheduler.is_unknown(self.instance)):
            self._offer_imported_scheduler()
        for name in [] if as_organiser else ORGANISERS_ONLY:
            self.fields[name].disabled = True
            self.fields[name].help_text = "Only an organiser can change this."

    @transaction.atomic
    def store(self, actor: Person) -> Site:
        changed = ", ".join(self.changed_data) if self.instance.pk else ""
        site = editing.save(self.save(commit=False), actor, changed)
        self.save_m2m()
        return site

    def _offer_imported_scheduler(self) -> None:
        """Keep an imported scheduler selectable, or any edit would move the site's jobs to the front end."""
        kept = self.instance.scheduler
        label = f"{kept or 'Not named'}: as imported, and no job can run"
        self.fields["scheduler"] = forms.ChoiceField(
            choices=[(kept, label), *SCHEDULER_CHOICES], required=bool(kept)
        )

    def groups(self) -> Iterator[tuple[str, list[forms.BoundField], bool]]:
        """Each group's title, its fields, and whether it starts unfolded."""
        for number, (title, names) in enumerate(GROUPS.items()):
            fields = [self[name] for name in names if name in self.fields]
            yield title, fields, number == 0 or any(field.errors for field in fields)

    def clean_nodes(self) -> str:
        text: str = self.cleaned_data["nodes"]
        try:
            node_lists.expand(text)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error
        return text

    def clean_extra_paths(self) -> str:
        text: str = self.cleaned_data["extra_paths"]
        for line in filter(None, map(str.strip, text.splitlines())):
            if not line.startswith("/"):
                raise forms.ValidationError(f"{line} is not an absolute path.")
        return text

    def clean_variables(self) -> str:
        text: str = self.cleaned_data["variables"]
        for pattern in text.split():
            if why := toolchain.why_withheld(pattern):
                raise forms.ValidationError(f"{pattern} can't be passed on: {why}.")
        return text

    def clean(self) -> dict[str, Any]:
        super().clean()
        values = self.cleaned_data
        for name in KEPT_IF_LEFT_OUT:
            if name in values and values[name] in (None, ""):
                values[name] = getattr(self.instance, name)
        if "/" in values.get("host", ""):
            self._read_contact(values)
        if values.get("jump_host") and not values.get("jump_user"):
            self.add_error("jump_user", "Name the account that the portal uses on the jump host.")
        if values.get("judge_user") == "root":
            self.add_error("judge_user", "Entries are built and run as this account, so it can't be root.")
        elif values.get("judge_user") and values["judge_user"] == values.get("agent_user"):
            self.add_error("agent_user", "The agent needs a login other than the judge account.")
        if values.get("agent_user") == "" and self._has_open_accounts():
            self.add_error(
                "agent_user",
                "The portal could no longer close the accounts that it made there. "
                "Take the site out of its events first, and wait until they are closed.",
            )
        return values

    def _read_contact(self, values: dict[str, Any]) -> None:
        contact = read_gram_contact(values["host"])
        chosen = values.get("scheduler") if "scheduler" in self.changed_data else None
        if contact is None:
            self.add_error("host", "Give a host name, or a contact string such as HOST/jobmanager-pbs.")
        elif contact.scheduler not in (None, *ADAPTERS):
            known = ", ".join(ADAPTERS)
            self.add_error("host", f"The portal has no adapter for {contact.scheduler}. It has {known}.")
        elif chosen and contact.scheduler not in (None, chosen):
            values["host"] = contact.host
            self.add_error("scheduler", f"The front end's contact string names {contact.scheduler}.")
        else:
            values["host"], values["queue"] = contact.host, values.get("queue") or contact.queue
            if contact.scheduler:
                values["scheduler"] = contact.scheduler

    def _has_open_accounts(self) -> bool:
        site = self.instance
        return bool(site.pk and site.agent_user) and site.accounts.filter(state__in=SiteAccount.OPEN).exists()


class AdministratorForm(forms.Form):
    email = forms.EmailField(label="Their address", help_text="They have to have signed up already.")
