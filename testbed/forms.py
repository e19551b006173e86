from collections.abc import Iterator
from typing import Any

from django import forms

from testbed.models import Site

GROUPS = {
    "The site": ["name", "institution", "host", "port", "judge_user", "agent_user", "events"],
    "Batch system and nodes": [
        "scheduler",
        "queue",
        "project",
        "qos",
        "directives",
        "slots",
        "nodes",
        "cpus_per_node",
        "private_nodes",
    ],
    "Jump host": ["jump_host", "jump_port", "jump_user"],
    "Environment": ["work_dir", "python", "preamble", "extra_paths", "machine_lock", "trusts_entries"],
    "Other": ["gatekeeper", "note", "enabled"],
}


class SiteForm(forms.ModelForm[Site]):
    class Meta:
        model = Site
        fields = [name for names in GROUPS.values() for name in names]
        widgets = {
            "events": forms.CheckboxSelectMultiple,
            "note": forms.Textarea({"rows": 3}),
            **{
                name: forms.Textarea({"rows": 3, "class": "mono"})
                for name in ("directives", "nodes", "preamble", "extra_paths")
            },
        }

    def groups(self) -> Iterator[tuple[str, list[forms.BoundField], bool]]:
        """Each group's title, its fields, and whether it starts unfolded."""
        for number, (title, names) in enumerate(GROUPS.items()):
            fields = [self[name] for name in names if name in self.fields]
            yield title, fields, number == 0 or any(field.errors for field in fields)

    def clean_extra_paths(self) -> str:
        text: str = self.cleaned_data["extra_paths"]
        for line in filter(None, map(str.strip, text.splitlines())):
            if not line.startswith("/"):
                raise forms.ValidationError(f"{line} is not an absolute path.")
        return text

    def clean(self) -> dict[str, Any]:
        super().clean()
        values = self.cleaned_data
        if values.get("jump_host") and not values.get("jump_user"):
            self.add_error("jump_user", "Name the account that the portal uses on the jump host.")
        if values.get("judge_user") == "root":
            self.add_error("judge_user", "Entries are built and run as this account, so it can't be root.")
        elif values.get("judge_user") and values["judge_user"] == values.get("agent_user"):
            self.add_error("agent_user", "The agent needs a login other than the judge account.")
        return values
