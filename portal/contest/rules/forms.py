"""The organiser's forms for the schedule and for single teams."""

from typing import Any

from django import forms

from accounts.core.forms.fields import MomentField
from accounts.core.forms.stale import SharedForm
from accounts.models import Event, Person
from portal.contest.models import BoardRules, Extension, Phase
from portal.contest.rules import phases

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


class ExtensionForm(forms.Form):
    closes_at = _moment("Their deadline", "In the free routine, it replaces each deadline that is earlier.")
    extra_entries = _count("Extra entries", "Added to each quota. The free routine has none.", least=0)

    def __init__(self, data: Any, event: Event) -> None:
        super().__init__(data, prefix="extension")
        self.fields["team"] = forms.ModelChoiceField(event.teams.all())
        self.phases = {phase.kind: phase for phase in event.phases.all()}
        choices = [(kind, str(phase)) for kind, phase in self.phases.items()]
        routines = [Extension.Routine.FREE] if choices else list(Extension.Routine)
        choices += [(routine.value, routine.label) for routine in routines]
        self.fields["phase"] = forms.ChoiceField(
            label="For",
            choices=choices,
            error_messages={"invalid_choice": f"This event has only: {', '.join(dict(choices))}."},
        )
        self.order_fields(["team", "phase"])

    def grant(self, actor: Person) -> Extension:
        given = self.cleaned_data
        scope = self.phases.get(given["phase"]) or Extension.Routine(given["phase"])
        extra = given["extra_entries"] or 0
        return phases.extend(scope, given["team"], actor, closes_at=given["closes_at"], extra_entries=extra)


class DisqualificationForm(forms.Form):
    reason = forms.CharField(
        max_length=2000, widget=forms.Textarea({"rows": 3}), help_text="The team and the organisers see it."
    )

    def __init__(self, data: Any, event: Event) -> None:
        super().__init__(data, prefix="disqualification")
        self.fields["team"] = forms.ModelChoiceField(event.teams.filter(disqualification=None))
        self.order_fields(["team"])
