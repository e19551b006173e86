"""Forms for problems' packages, announcements and questions."""

from typing import Any

from django import forms

from accounts.credential_forms import ScreenedForm
from portal.contest import packages, problems
from portal.contest.free_forms import LongText
from portal.contest.models import Announcement, Problem


class PackageForm(forms.Form):
    package = forms.FileField(help_text="A zip or tar archive, as gridchallenge problem pack writes it.")

    def __init__(self, *args: Any, problem: Problem | None = None) -> None:
        super().__init__(*args)
        self.problem = problem

    def clean_package(self) -> packages.Package:
        try:
            package = packages.read_package(self.cleaned_data["package"])
        except packages.PackageError as error:
            raise forms.ValidationError(str(error)) from error
        if self.problem and package.name != self.problem.name:
            raise forms.ValidationError(
                f"This package is called {package.name}, not {self.problem.name}. "
                "Change the name in its problem.toml, or add it as a new problem."
            )
        return package


class ValidationForm(forms.Form):
    def __init__(self, *args: Any, problem: Problem) -> None:
        super().__init__(*args)
        versions = problem.versions.all()
        self.fields["version"] = forms.ModelChoiceField(versions, to_field_name="number", empty_label=None)
        self.fields["site"] = forms.ModelChoiceField(
            problem.event.sites.contactable(),
            initial=problem.site or problems.suggested_site(problem.event),
            empty_label=None,
        )


class AnnouncementForm(forms.ModelForm[Announcement]):
    text = LongText(
        max_length=20_000, widget=forms.Textarea({"rows": 6}), help_text="Markdown. Visitors can read it too."
    )
    mailed = forms.BooleanField(label="Also mail it to participants and jurors", required=False)

    class Meta:
        model = Announcement
        fields = ["title", "text"]


class QuestionForm(ScreenedForm):
    """People who can't log in paste their private key along with the question."""

    text = LongText(
        label="Your question",
        max_length=5000,
        widget=forms.Textarea({"rows": 5}),
        help_text="Only organisers see who asked. They may answer to everyone, without your name.",
    )


class AnswerForm(forms.Form):
    answer = LongText(max_length=20_000, widget=forms.Textarea({"rows": 5}), help_text="Markdown.")
    audience = forms.ChoiceField(
        label="Who gets it",
        choices=[("asker", "Only the asker"), ("all", "Everyone"), ("mail", "Everyone, also by mail")],
        widget=forms.RadioSelect,
    )
    public_text = LongText(
        label="The question as others will read it",
        required=False,
        max_length=5000,
        widget=forms.Textarea({"rows": 4}),
        help_text="Used only if everyone gets it. Take out names, and anything that gives away an idea.",
    )

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("audience") == "asker":
            self.cleaned_data["public_text"] = ""
        elif self.cleaned_data.get("public_text") == "":
            self.add_error("public_text", "Others need the question to make sense of the answer.")
        return self.cleaned_data
