"""The forms of the free routine and of reports."""

from collections.abc import Collection, Sequence
from typing import Any

from django import forms
from django.db.models import Q
from django.http import QueryDict

from accounts.core.forms.fields import LineField, LongText, MomentField
from accounts.core.forms.stale import SharedForm
from accounts.core.forms.text_uploads import CarriedFileField, CarriedFilesField
from accounts.models import Event, Person
from portal.contest.formats.marks import MAX_POINTS
from portal.contest.free import rubrics, sheets
from portal.contest.free.entries import MAX_FIGURE_MB, MAX_FIGURES, MAX_FILE_MB
from portal.contest.models import Criterion, JuryScore


class FreeEntryForm(SharedForm, forms.Form):
    title = forms.CharField(max_length=200)
    abstract = LongText(
        max_length=5000, widget=forms.Textarea({"rows": 6}), help_text="What you plan to do, or have done."
    )
    proposal = CarriedFileField(required=False, help_text="A longer plan, if the abstract isn't enough.")
    report = CarriedFileField(
        required=False, help_text=f"The jury needs this. A PDF is best, of up to {MAX_FILE_MB} MB."
    )
    code = CarriedFileField(
        required=False, help_text=f"An archive, or one source file. Up to {MAX_FILE_MB} MB."
    )
    figures = CarriedFilesField(
        required=False,
        help_text=f"Up to {MAX_FIGURES}, of {MAX_FIGURE_MB} MB each. PNG, JPEG, GIF and WebP are shown on "
        "the page; the jury downloads any other kind.",
    )


class ScoreForm(SharedForm, forms.Form):
    def __init__(
        self, *args: Any, criteria: Sequence[Criterion], given: JuryScore | None, is_report: bool = False
    ) -> None:
        super().__init__(*args)
        self.criteria = criteria
        for criterion, share in rubrics.shares(criteria):
            self.fields[f"mark_{criterion.pk}"] = forms.IntegerField(
                label=f"{criterion.name} ({share})",
                min_value=0,
                max_value=MAX_POINTS,
                help_text=criterion.description,
            )
        self.fields["feedback"] = LongText(
            required=False,
            max_length=5000,
            widget=forms.Textarea({"rows": 6}),
            help_text=f"The team reads this after {'release' if is_report else 'publication'}, "
            "without your name.",
        )
        if given:
            self.initial = {f"mark_{key}": points for key, points in sheets.marks_of(given).items()}
            self.initial["feedback"] = given.feedback
            readers = (
                "Markers read it, and so does the team after release." if is_report else "For the organisers."
            )
            self.fields["reason"] = LineField(
                label="Reason for a change",
                required=False,
                max_length=300,
                help_text=f"Needed if you change a mark. {readers}",
            )

    def sheet(self) -> tuple[dict[int, int], str, str]:
        """The marks, the feedback and the reason."""
        data = self.cleaned_data
        marks = {criterion.pk: data[f"mark_{criterion.pk}"] for criterion in self.criteria}
        return marks, data["feedback"], data.get("reason", "")


class ReportForm(forms.Form):
    file = CarriedFileField(label="Report", help_text=f"One file of up to {MAX_FILE_MB} MB. A PDF is best.")
    accept_lateness = forms.BooleanField(
        label="I accept that this makes the report later",
        required=False,
        help_text="Only the last version is marked, and its lateness may cost points or late days.",
    )


class ReportRulesForm(SharedForm, forms.Form):
    points = forms.DecimalField(
        min_value=0, max_value=10_000, decimal_places=2, help_text="Added to the points for entries."
    )
    instructions = LongText(
        required=False, max_length=20_000, widget=forms.Textarea({"rows": 6}), help_text="Markdown."
    )


class OwnConflictForm(forms.Form):
    reason = forms.CharField(required=False, max_length=300, help_text="For the organisers.")


class ConflictForm(forms.Form):
    def __init__(self, *args: Any, event: Event) -> None:
        super().__init__(*args)
        markers = Person.objects.filter(Q(juried_events=event) | Q(assisted_events=event)).distinct()
        self.fields["juror"] = forms.ModelChoiceField(markers.order_by("name"), label="Juror or assistant")
        self.fields["team"] = forms.ModelChoiceField(event.teams.all())
        self.fields["reason"] = forms.CharField(required=False, max_length=300)


class DeadlinesForm(SharedForm, forms.Form):
    proposal_deadline = MomentField(
        required=False,
        help_text="A team that has sent no title and abstract by then can't enter.",
    )
    entry_deadline = MomentField(required=False, help_text="If empty, entries close when the event ends.")


class CriterionForm(forms.Form):
    key = forms.IntegerField(required=False, widget=forms.HiddenInput)
    name = forms.CharField(required=False, max_length=60)
    description = forms.CharField(required=False, max_length=300)
    weight = forms.IntegerField(required=False, min_value=0, max_value=1000)

    def clean(self) -> dict[str, Any]:
        fields = self.cleaned_data
        if fields.get("name") and "weight" in fields and fields["weight"] is None:
            self.add_error("weight", "Give a weight.")
        if fields.get("name") == "" and not fields.get("key"):
            self.add_error("name", "Give it a name.")
        return fields

    def criterion(self) -> Criterion | None:
        """None for an empty row, and for one whose name was cleared."""
        fields = self.cleaned_data
        if not fields.get("name"):
            return None
        return Criterion(
            pk=fields["key"], name=fields["name"], description=fields["description"], weight=fields["weight"]
        )


RubricForms = forms.formset_factory(CriterionForm, extra=2, max_num=rubrics.MAX_CRITERIA, validate_max=True)


def without_lost_keys(data: QueryDict, keys: Collection[str]) -> QueryDict:
    """RubricForms' data, in which the row of a criterion that was removed meanwhile is a new one."""
    data = data.copy()
    for name in [name for name in data if name.endswith("-key") and data[name] not in keys]:
        data[name] = ""
    return data
