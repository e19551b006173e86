"""Comparing two of a team's entries."""

from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from accounts.models import Event
from accounts.people.permissions import person_of
from portal.contest.judging import submissions
from portal.contest.models import Submission
from portal.contest.results import comparisons


class EntryField(forms.ModelChoiceField[Submission]):
    def label_from_instance(self, entry: Submission) -> str:
        received = timezone.localtime(entry.received_at)
        verdict = entry.get_verdict_display() or "Being judged"
        return f"{entry} · {received.day} {received:%b, %H:%M %Z} · {verdict} · {entry.file_name[:40]}"


class ChoiceForm(forms.Form):
    def __init__(self, *args: Any, entry: Submission) -> None:
        super().__init__(*args)
        others = comparisons.candidates(entry)
        self.has_choices = others.exists()
        self.fields["with"] = EntryField(
            others,
            label="Compare with",
            initial=others.filter(received_at__lte=entry.received_at).first(),
            empty_label=None,
            error_messages={"invalid_choice": "Choose another of the team's entries for this problem."},
        )


@login_required
def compare(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    entry = get_object_or_404(submissions.visible_to(person_of(request), event), pk=number)
    form = ChoiceForm(request.GET if "with" in request.GET else None, entry=entry)
    comparison = comparisons.compare(entry, form.cleaned_data["with"]) if form.is_valid() else None
    context = {"submission": entry, "form": form, "comparison": comparison}
    return render(request, "contest/entries/comparison.html", context)
