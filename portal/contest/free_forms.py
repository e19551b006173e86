"""The free routine's forms."""

from collections.abc import Sequence
from typing import Any

from django import forms

from accounts.forms import MomentField
from accounts.models import Event
from portal.contest import rubrics
from portal.contest.free_routine import MAX_FIGURE_MB, MAX_FIGURES, MAX_FILE_MB
from portal.contest.models import Criterion
from portal.contest.models.free_routine import MAX_POINTS


class SeveralFilesInput(forms.FileInput):
    allow_multiple_selected = True


class SeveralFilesField(forms.FileField):
    widget = SeveralFilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [clean_one(upload) for upload in data or []]


class LongText(forms.CharField):
    """Browsers count a line break as one character, and send it as two."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class FreeEntryForm(forms.Form):
    title = forms.CharField(max_length=200)
    abstract = LongText(
        max_length=5000, widget=forms.Textarea({"rows": 6}), help_text="What you plan to do, or have done."
    )
    proposal = forms.FileField(required=False, help_text="A longer plan, if the abstract isn't enough.")
    report = forms.FileField(
        required=False, help_text=f"The jury needs this. A PDF is best, of up to {MAX_FILE_MB} MB."
    )
    code = forms.FileField(
        required=False, help_text=f"An archive, or one source file. Up to {MAX_FILE_MB} MB."
    )
    figures = SeveralFilesField(
        required=False,
        help_text=f"Up to {MAX_FIGURES}, of {MAX_FIGURE_MB} MB each. PNG, JPEG, GIF and WebP are shown on "
        "the page; the jury downloads any other kind.",
    )


class ScoreForm(forms.Form):
    def __init__(self, *args: Any, criteria: Sequence[Criterion], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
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
            help_text="The team reads this after publication, without your name.",
        )

    def marks(self) -> dict[int, int]:
        return {criterion.pk: self.cleaned_data[f"mark_{criterion.pk}"] for criterion in self.criteria}


class OwnConflictForm(forms.Form):
    reason = forms.CharField(required=False, max_length=300, help_text="For the organisers.")


class ConflictForm(forms.Form):
    def __init__(self, *args: Any, event: Event) -> None:
        super().__init__(*args)
        self.fields["juror"] = forms.ModelChoiceField(event.jurors.order_by("name"))
        self.fields["team"] = forms.ModelChoiceField(event.teams.all())
        self.fields["reason"] = forms.CharField(required=False, max_length=300)


class DeadlinesForm(forms.Form):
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
