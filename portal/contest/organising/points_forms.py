"""The form for one of a problem's rules for points."""

from decimal import Decimal
from typing import Any

from django import forms

from portal.contest.formats import points, points_checks
from portal.contest.formats.points import PointsRule, PointsStep
from portal.contest.formats.scoring import Scoring

# Each form's title, and an example.
FORMS = {
    "right": ("For being right", "2 points for each case that is right."),
    "share": ("For the share of cases", "50 points × the share of the cases that are right."),
    "thresholds": (
        "By thresholds",
        "3 points under 2 s, and 5 under 1 s. Also by score or by the reference.",
    ),
    "proportional": ("In proportion", "7 points × the reference's or the best team's time ÷ yours."),
}
SPARE_STEPS = 5


def _points(label: str, *, required: bool = True) -> forms.DecimalField:
    return forms.DecimalField(
        label=label,
        required=required,
        min_value=points.HUNDREDTH,
        max_value=points.MAX_POINTS,
        decimal_places=2,
    )


def _factor(label: str, help_text: str) -> forms.DecimalField:
    return forms.DecimalField(
        label=label,
        help_text=help_text,
        required=False,
        min_value=1,
        max_value=points.MAX_FACTOR,
        decimal_places=6,
    )


class RuleForm(forms.Form):
    points = _points("Points")
    per = forms.ChoiceField(
        label="Given", choices=[("problem", "Once, for the whole problem"), ("case", "For each case")]
    )
    cases = forms.MultipleChoiceField(
        label="Only these cases",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked it is for all, also those that a later package adds.",
    )
    measure = forms.ChoiceField(label="The thresholds are")
    to = forms.ChoiceField(
        label="In proportion to",
        choices=[("reference", "The reference's time"), ("best", "The best team's time")],
    )
    full_within = _factor("Full points within", "A multiple of that time, such as 1.2. By default it is 1.")
    none_beyond = _factor("No points beyond", "A multiple of that time, such as 10.")

    def __init__(self, data: Any, form: str, scoring: Scoring, rule: PointsRule | None = None) -> None:
        initial = rule.model_dump() if rule else {}
        super().__init__(data, initial=initial)
        self.form = form
        wanted = {*points_checks.SETTINGS[form], "cases"} - (set() if scoring.has_cases else {"per", "cases"})
        self.fields["cases"].choices = [(case.name, case.name) for case in scoring.cases]  # type: ignore[attr-defined]
        self.fields["measure"].choices = [  # type: ignore[attr-defined]
            ("time", "Times in seconds, at most"),
            *([("score", f"Scores in {scoring.unit}, at least")] if scoring.unit else []),
            ("ratio", "Multiples of the reference's time, at most"),
            ("speedup", "Speed-ups over the reference, at least"),
        ]
        self.fields = {name: field for name, field in self.fields.items() if name in wanted}
        self.settings = list(self)
        steps = rule.steps if rule else ()
        count = min(len(steps) + SPARE_STEPS, points.MAX_STEPS) if "steps" in wanted else 0
        self.steps = [
            self._step(index, steps[index] if index < len(steps) else None) for index in range(count)
        ]

    def _step(self, index: int, step: PointsStep | None) -> tuple[forms.BoundField, forms.BoundField]:
        at, earns = f"at_{index}", f"points_{index}"
        self.fields[at] = forms.DecimalField(
            label=f"Threshold {index + 1}",
            required=False,
            min_value=points.LEAST_BOUND,
            max_value=points.MAX_BOUND,
            decimal_places=9,
        )
        self.fields[earns] = _points(f"Points at {index + 1}", required=False)
        if step:
            self.initial = {**self.initial, at: points.plain(step.at), earns: points.plain(step.points)}
        return self[at], self[earns]

    def clean(self) -> None:
        for at, earns in self.steps:
            given: list[Decimal | None] = [self.cleaned_data.get(field.name) for field in (at, earns)]
            if any(given) and not all(given) and not (at.errors or earns.errors):
                self.add_error((earns if given[0] else at).name, "Give both the threshold and its points.")

    def rule(self) -> PointsRule:
        data = self.cleaned_data
        steps = [
            {"at": data[at.name], "points": data[earns.name]} for at, earns in self.steps if data[at.name]
        ]
        settings = {field.name: data[field.name] for field in self.settings if data[field.name]}
        return PointsRule.model_validate({"form": self.form, "steps": steps} | settings)
