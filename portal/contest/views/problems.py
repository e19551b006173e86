"""A problem's statement with the form for submitting, and its starter kit."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.core.arrival import received_at
from accounts.core.exports import download
from accounts.core.forms.text_uploads import CarriedFileField
from accounts.errors import Refused
from accounts.models import Event
from accounts.people.permissions import person_of, visitor
from portal.contest.formats import kits
from portal.contest.judging import submissions
from portal.contest.rules import phases
from portal.contest.rules.visibility import readable_problem


class SubmissionForm(forms.Form):
    file = CarriedFileField(
        label="Your entry",
        help_text="One .c, .cpp, .f90, .java or .py file, or a zip or tar whose Makefile or CMakeLists.txt "
        "builds solve.",
    )


def problem(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = readable_problem(visitor(request), event, name)
    form = SubmissionForm(request.POST, request.FILES) if request.method == "POST" else SubmissionForm()
    if form.is_valid():
        upload = form.cleaned_data["file"]
        try:
            receipt = submissions.receive(
                person_of(request), problem, upload.name, upload, received_at=received_at(request)
            )
        except Refused as refusal:
            form.add_error("file", str(refusal))
        else:
            if receipt.is_repeat:
                messages.info(request, "Your team has sent this very file before, so that entry stands.")
            return redirect(receipt.submission)
    window, why_refused = phases.admission(visitor(request), problem)
    context = {"problem": problem, "form": form, "window": window, "why_refused": why_refused}
    return render(request, "contest/entries/problem.html", context)


def image(request: HttpRequest, event: Event, name: str, file: str) -> HttpResponse:
    raise NotImplementedError


def starter_kit(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    package = readable_problem(visitor(request), event, name).package
    return download(f"{name}-kit.zip", kits.starter_kit(package), "application/zip")
