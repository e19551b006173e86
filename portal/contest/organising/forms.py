"""Forms for problems' packages, announcements, questions, runoffs and rejudges."""

from typing import Any

from django import forms

from accounts.core.forms.fields import LongText
from accounts.core.forms.stale import SharedForm
from accounts.core.forms.text_uploads import CarriedFileField
from accounts.credentials.forms import ScreenedForm
from accounts.models import Person
from portal.contest.formats.problems import packages
from portal.contest.formats.problems.manifests import PackageError
from portal.contest.judging import runoffs
from portal.contest.models import Announcement, Problem, Question, Runoff, Stage
from portal.contest.organising import notices, problems
from portal.contest.rules.forms import MOST_ENTRIES

MARKDOWN = "Markdown. Code between `backquotes`, or between lines of three, is shown exactly."


class PackageForm(forms.Form):
    package = CarriedFileField(help_text="A zip or tar archive, as gridchallenge problem pack writes it.")

    def __init__(self, *args: Any, problem: Problem | None = None) -> None:
        super().__init__(*args)
        self.problem = problem

    def clean_package(self) -> packages.Package:
        try:
            package = packages.read_package(self.cleaned_data["package"], is_new=True)
        except PackageError as error:
            raise forms.ValidationError(error.mistakes) from error
        if self.problem and package.name != self.problem.name:
            raise forms.ValidationError(
                f"This package is called {package.name}, not {self.problem.name}. "
                "Change the name in its problem.toml, or add it as a new problem."
            )
        return package


class DataForm(forms.Form):
    data_set = CarriedFileField(help_text="Up to 200 MB. Its checksum tells which data set it is.")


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


class AnnouncementForm(SharedForm, forms.ModelForm[Announcement]):
    text = LongText(
        max_length=20_000,
        widget=forms.Textarea({"rows": 6}),
        help_text=f"{MARKDOWN} Visitors can read it too.",
    )
    mailed = forms.BooleanField(label="Also mail it to participants and jurors", required=False)

    class Meta:
        model = Announcement
        fields = ["title", "text"]


class QuestionForm(ScreenedForm):
    """The text is screened, because people who can't log in may paste their private key into it."""

    text = LongText(
        label="Your question",
        max_length=5000,
        widget=forms.Textarea({"rows": 5}),
        help_text="Only organisers see who asked. They may answer to everyone, without your name.",
    )


class AnswerForm(SharedForm, forms.Form):
    answer = LongText(max_length=20_000, widget=forms.Textarea({"rows": 5}), help_text=MARKDOWN)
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

    def send(self, question: Question, actor: Person) -> None:
        given = self.cleaned_data
        mailed = given["audience"] == "mail"
        notices.answer(question, given["answer"], actor, public_text=given["public_text"], mailed=mailed)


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
        label="Each job's time limit, in minutes",
        min_value=1,
        max_value=MOST_ENTRIES,
        help_text="No job asks for more than the site's own limit. Shorter jobs may start sooner.",
    )
    promoted = forms.IntegerField(
        label="How many teams will go on",
        required=False,
        min_value=1,
        max_value=MOST_ENTRIES,
        help_text="Further rounds then settle the last of those places, and not the first three.",
    )

    def __init__(self, data: Any, problem: Problem, stage: str, plan: runoffs.Plan) -> None:
        self.problem, self.stage, site = problem, stage, problem.site
        minutes = plan.room.job_seconds // 60
        initial = {"minutes": minutes, "close_site": runoffs.closes_by_default(site, stage)}
        super().__init__(data, initial=initial)
        if site is None or site.is_judge_only:
            del self.fields["close_site"]
        if not plan.held:
            del self.fields["without_held"]
        if stage != Stage.PROMOTION:
            del self.fields["promoted"]

    def start(self, actor: Person) -> Runoff:
        options = dict(self.cleaned_data)
        seconds = 60 * options.pop("minutes")
        return runoffs.start(self.problem, self.stage, actor, wall_seconds=seconds, **options)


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
