"""The organiser's forms for the schedule, single teams, runoffs and rejudges."""

from typing import Any

from django import forms

from accounts.forms import MomentField
from accounts.models import Event
from portal.contest import phases
from portal.contest.models import BoardRules, Phase, Problem
from testbed.models import Site

MOST_ENTRIES = 1_000_000


def _moment(label: str, help_text: str = "") -> MomentField:
    return MomentField(label=label, required=False, help_text=help_text)


def _count(label: str, help_text: str = "", least: int = 1) -> forms.IntegerField:
    return forms.IntegerField(
        label=label, required=False, min_value=least, max_value=MOST_ENTRIES, help_text=help_text
    )


class PhaseForm(forms.Form):
    """Left empty, it means that the event has no such phase."""

    opens_at = _moment("Opens")
    closes_at = _moment("Closes", "An entry has to be received before this time.")
    quota = _count("Entries in all", "For each team and problem.")
    daily_quota = _count("Entries a day")

    def __init__(self, data: Any, event: Event, kind: Phase.Kind) -> None:
        initial = event.phases.filter(kind=kind).values(*self.base_fields).first()
        super().__init__(data, prefix=kind.value, initial=dict(initial or {}))
        self.event, self.kind = event, kind

    def clean(self) -> None:
        event, given = self.event, self.cleaned_data
        if self.errors or not any(given.values()):
            return
        for name in ("opens_at", "closes_at"):
            if not given[name]:
                self.add_error(
                    name, "A phase needs both times. To have no such phase, empty all four fields."
                )
            elif not event.starts_at.replace(second=0, microsecond=0) <= given[name] <= event.ends_at:
                span = f"{phases.spell(event.starts_at, event)} to {phases.spell(event.ends_at, event)}"
                self.add_error(name, f"This is outside the event, which runs from {span}.")
        if not self.errors and given["closes_at"] <= given["opens_at"]:
            self.add_error("closes_at", "The phase has to close after it opens.")

    def phase(self) -> Phase | None:
        return Phase(kind=self.kind, **self.cleaned_data) if self.cleaned_data["opens_at"] else None


class BoardRulesForm(forms.Form):
    visibility = forms.ChoiceField(
        label="Who sees the boards",
        choices=BoardRules.Visibility.choices,
        help_text="Members are approved participants and jurors. Organisers always see everything.",
    )
    freezes_at = _moment("Freeze from", "Later entries stay off the boards until you publish the results.")


class ExtensionForm(forms.Form):
    closes_at = _moment("Their deadline")
    extra_entries = _count("Extra entries", "Added to each of the phase's quotas.", least=0)

    def __init__(self, data: Any, event: Event) -> None:
        super().__init__(data, prefix="extension")
        self.fields["team"] = forms.ModelChoiceField(event.teams.all())
        self.fields["phase"] = forms.ModelChoiceField(event.phases.all(), empty_label=None)
        self.order_fields(["team", "phase"])


class DisqualificationForm(forms.Form):
    reason = forms.CharField(
        max_length=2000, widget=forms.Textarea({"rows": 3}), help_text="The team and the organisers see it."
    )

    def __init__(self, data: Any, event: Event) -> None:
        super().__init__(data, prefix="disqualification")
        self.fields["team"] = forms.ModelChoiceField(event.teams.filter(disqualification=None))
        self.order_fields(["team"])


class RunoffForm(forms.Form):
    close_site = forms.BooleanField(
        label="Close the site to participants meanwhile",
        required=False,
        help_text="Their jobs there are ended, and their accounts suspended until it is over.",
    )
    without_held = forms.BooleanField(
        label="Go without the held entries",
        required=False,
        help_text="Only if releasing them doesn't help. The audit log records it.",
    )
    minutes = forms.IntegerField(
        label="The job's time limit, in minutes",
        min_value=1,
        max_value=MOST_ENTRIES,
        help_text="Enough for every run to reach its own limit. Lower it if the site's queue allows less.",
    )

    def __init__(self, data: Any, site: Site | None, longest_seconds: int, held: int) -> None:
        super().__init__(data, initial={"minutes": -(-longest_seconds // 60)})
        if site is None or site.is_judge_only:
            del self.fields["close_site"]
        if not held:
            del self.fields["without_held"]


class RejudgeForm(forms.Form):
    def __init__(self, data: Any, problem: Problem) -> None:
        super().__init__(data)
        self.fields["site"] = forms.ModelChoiceField(
            problem.event.sites.contactable().exclude(problems=problem),
            required=False,
            label="Move the board to",
            empty_label=f"Stay on {problem.site}" if problem.site else "The first healthy site",
            help_text="Times compare only within one place, so a move judges every entry again.",
        )
