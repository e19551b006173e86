import hashlib
from typing import Any

from django import forms

from testbed.formats.findings import Choice, Findings
from testbed.health.discovery import placing
from testbed.models import Site

KEEP = "keep"


class ChoiceForm(forms.Form):
    """Each field offers what discovery found, and starts at the site's setting."""

    placement = forms.ChoiceField(label="Queue and account", required=False)
    toolchain = forms.ChoiceField(label="Modules", required=False)
    python = forms.ChoiceField(required=False)
    work_dir = forms.ChoiceField(label="Work folder", required=False)
    mpi_launcher = forms.ChoiceField(label="MPI launcher", required=False)

    def __init__(self, site: Site, found: Findings, data: Any = None) -> None:
        super().__init__(data, use_required_attribute=False)
        self.found = found
        self.options = {
            "placement": {one.key: one.description for one in found.placements},
            "toolchain": {one.key: one.label for one in found.toolchains},
            "python": {one.path: f"{one.path}: {one.version}" for one in found.pythons},
            "work_dir": {one: one for one in found.work_dirs},
            "mpi_launcher": {"auto": "The MPI's own mpiexec", **dict(Site.MpiLauncher.choices)},
        }
        is_loaded = found.toolchain and set(found.toolchain.lines) <= set(site.preamble.splitlines())
        current = {
            "placement": placing.of(site).key,
            "toolchain": found.toolchain.key if found.toolchain and is_loaded else "",
            "python": next(iter(self.options["python"]), "") if site.python == "python3" else site.python,
            "work_dir": site.work_dir,
            "mpi_launcher": site.mpi_launcher or "auto",
        }
        for name, options in self.options.items():
            self.initial[name] = current[name] if current[name] in options else KEEP
            kept = [(KEEP, "Leave as it is")] if self.initial[name] == KEEP else []
            self.fields[name] = forms.ChoiceField(
                label=self.fields[name].label, choices=[*kept, *options.items()], required=bool(options)
            )

    @property
    def digest(self) -> str:
        """A page that refreshes itself keeps the form, with what is chosen in it, until this changes."""
        return hashlib.sha256(repr((self.options, self.initial)).encode()).hexdigest()[:12]

    def shown(self) -> list[forms.BoundField]:
        return [self[name] for name, options in self.options.items() if options]

    def choice(self) -> Choice:
        chosen = {name: value for name, value in self.cleaned_data.items() if value != self.initial[name]}
        launcher = chosen.get("mpi_launcher")
        return Choice(
            next((one for one in self.found.placements if one.key == chosen.get("placement")), None),
            next((one for one in self.found.toolchains if one.key == chosen.get("toolchain")), None),
            chosen.get("python", ""),
            chosen.get("work_dir", ""),
            "" if launcher == "auto" else launcher,
        )
