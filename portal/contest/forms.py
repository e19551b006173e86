from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from portal.contest.models.free_routine import MAX_POINTS

MAX_UPLOAD_MB = 50


def within_limit(upload: "UploadedFile[Any]") -> None:
    if (upload.size or 0) > MAX_UPLOAD_MB * 1024 * 1024:
        raise forms.ValidationError(f"This file is larger than the limit of {MAX_UPLOAD_MB} MB.")


class SubmissionForm(forms.Form):
    file = forms.FileField(
        label="Your entry",
        help_text="One .c, .cpp, .f90, .java or .py file, or a zip or tar whose Makefile builds solve.",
    )


class FreeEntryForm(forms.Form):
    title = forms.CharField(max_length=200)
    abstract = forms.CharField(max_length=5000, widget=forms.Textarea({"rows": 6}))
    report = forms.FileField(validators=[within_limit], help_text="A PDF is best.")
    code = forms.FileField(validators=[within_limit], help_text="An archive, or one source file.")

    def __init__(self, *args: Any, has_files: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["report"].required = self.fields["code"].required = not has_files


class ScoreForm(forms.Form):
    points = forms.IntegerField(min_value=0, max_value=MAX_POINTS, help_text=f"From 0 to {MAX_POINTS}.")
    feedback = forms.CharField(required=False, max_length=5000, widget=forms.Textarea({"rows": 5}))
