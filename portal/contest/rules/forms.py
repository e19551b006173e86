"""The organiser's forms for the schedule, for problems' dates and for single teams."""

from typing import Any

from django import forms

from accounts.core.forms.fields import MomentField
from accounts.core.forms.stale import SharedForm
from accounts.models import Event, Person
from portal.contest.formats.lateness import MOST_DAYS, Policy
from portal.contest.models import BoardRules, Extension, Phase, Problem
from portal.contest.rules import extensions, phases
from portal.contest.rules.schedule import is_as_shown
from portal.contest.rules.visibility import Audience

MOST_ENTRIES = 1_000_000


def _moment(label: str, help_text: str = "") -> MomentField:
    return MomentField(label=label, required=False, help_text=help_text)


def _count(label: str, help_text: str = "", least: int = 1) -> forms.IntegerField:
    return forms.IntegerField(
        label=label, required=False, min_value=least, max_value=MOST_ENTRIES, help_text=help_text
    )


class PhaseForm(SharedForm, forms.Form):
    """A form whose times are empty means that the event has no such phase."""

    opens_at = _moment("Opens")
    closes_at = _moment("Closes", "An entry has to be received before this time.")
    quota = _count("Entries in all", "For each team and problem.")
    daily_quota = _count("Entries a day", "If empty, there is no daily quota.")

    def __init__(self, data: Any, event: Event, kind: Phase.Kind, daily_quota: int | None) -> None:
        """`daily_quota` is the event's, which a new phase starts with."""
        initial = event.phases.filter(kind=kind).values(*self.base_fields).first()
        super().__init__(data, prefix=kind.value, initial=dict(initial or {"daily_quota": daily_quota}))
        self.event, self.kind = event, kind

    def clean(self) -> None:
        event, given = self.event, self.cleaned_data
        if self.errors:
            return
        entered = [name for name, value in given.items() if value]
        if not entered or (entered == ["daily_quota"] and "daily_quota" not in self.changed_data):
            return
        for name in ("opens_at", "closes_at"):
            if not given[name]:
                self.add_error(name, "A phase needs both times. To have no such phase, empty its fields.")
            elif is_as_shown(given[name], self.initial.get(name)):
                continue
            elif not event.starts_at.replace(second=0, microsecond=0) <= given[name] <= event.ends_at:
                start, end = (phases.format_time(when, event) for when in (event.starts_at, event.ends_at))
                self.add_error(name, f"This is outside the event, which runs from {start} to {end}.")
        if not self.errors and given["closes_at"] <= given["opens_at"]:
            self.add_error("closes_at", "The phase has to close after it opens.")

    def phase(self) -> Phase | None:
        return Phase(kind=self.kind, **self.cleaned_data) if self.cleaned_data["opens_at"] else None


class BoardRulesForm(SharedForm, forms.Form):
    visibility = forms.ChoiceField(
        label="Who sees the boards",
        choices=BoardRules.Visibility.choices,
        help_text="Members are approved participants and jurors. Organisers always see everything.",
    )
    freezes_at = _moment("Freeze from", "Later entries stay off the boards until you publish the results.")
    daily_quota = _count(
        "Entries a day, with no phase",
        "For each team and problem. If empty, there is no quota. A phase has its own, which starts as this.",
    )


class DatesForm(SharedForm, forms.Form):
    opens_at = _moment("Opens", "Until then only organisers know of it. If empty, it opens with the phase.")
    due_at = _moment("Due", "An entry has to be received before this time. If empty, when the phase closes.")
    late_until = _moment("Late until", "If empty, no late entry is taken.")

    def __init__(self, data: Any, problem: Problem) -> None:
        initial = {name: getattr(problem, name) for name in self.base_fields}
        super().__init__(data, prefix=f"dates-{problem.name}", initial=initial)
        self.problem = problem

    @property
    def was_sent(self) -> bool:
        return any(self.add_prefix(name) in self.data for name in self.fields)

    @property
    def changed(self) -> list[str]:
        return [name for name, when in self.cleaned_data.items() if not is_as_shown(when, self.initial[name])]


class LatePolicyForm(SharedForm, forms.Form):
    late_days = forms.IntegerField(
        label="Late days for each team",
        min_value=0,
        max_value=MOST_DAYS,
        help_text="For all problems together. Each pays for a day begun, and they go where they save most.",
    )
    late_percent = forms.IntegerField(
        label="Share of the points lost, in percent",
        min_value=0,
        max_value=100,
        help_text="For lateness that the budget doesn't cover. With 100, such an entry earns nothing.",
    )
    late_per_day = forms.BooleanField(
        label="Take that share for each day begun", required=False, help_text="Otherwise it is taken once."
    )

    def __init__(self, data: Any, rules: BoardRules) -> None:
        super().__init__(data, initial={name: getattr(rules, name) for name in self.base_fields})

    def clean(self) -> None:
        if self.cleaned_data.get("late_days") and self.cleaned_data.get("late_percent") == 0:
            self.add_error("late_percent", "If lateness costs no points, late days are never spent.")

    def policy(self) -> Policy:
        return Policy(*(self.cleaned_data[name] for name in self.base_fields))


class ExtensionForm(forms.Form):
    closes_at = _moment(
        "Their deadline",
        "The end of late entries moves by as much. In the free routine, it replaces each earlier deadline.",
    )
    extra_entries = _count("Extra entries", "Added to each quota. The free routine has none.", least=0)

    def __init__(self, data: Any, audience: Audience) -> None:
        super().__init__(data, prefix="extension")
        event, problems = audience.event, audience.problems()
        self.fields["team"] = forms.ModelChoiceField(event.teams.all())
        whole: dict[str, extensions.Scope] = {phase.kind: phase for phase in event.phases.all()}
        whole |= {one.value: one for one in ([Extension.Routine.FREE] if whole else Extension.Routine)}
        is_needed = len(problems) > 1 or any(problem.has_deadline for problem in problems)
        single = {self.choice_of(problem.name): problem for problem in problems}
        self.scopes = (single | whole) if is_needed else (whole | single)  # The likelier come first.
        self.fields["phase"] = forms.ChoiceField(
            label="For",
            choices=[(key, getattr(scope, "label", str(scope))) for key, scope in self.scopes.items()],
            error_messages={"invalid_choice": f"This event has only: {', '.join(whole)}."},
        )
        self.order_fields(["team", "phase"])

    @staticmethod
    def choice_of(problem: str) -> str:
        return f"problem:{problem}"

    def grant(self, actor: Person) -> Extension:
        given = self.cleaned_data
        terms = {"closes_at": given["closes_at"], "extra_entries": given["extra_entries"] or 0}
        return extensions.grant(self.scopes[given["phase"]], given["team"], actor, **terms)


class DisqualificationForm(forms.Form):
    reason = forms.CharField(
        max_length=2000, widget=forms.Textarea({"rows": 3}), help_text="The team and the organisers see it."
    )

    def __init__(self, data: Any, event: Event) -> None:
        super().__init__(data, prefix="disqualification")
        self.fields["team"] = forms.ModelChoiceField(event.teams.filter(disqualification=None))
        self.order_fields(["team"])
