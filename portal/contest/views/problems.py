from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.errors import Refused
from accounts.exports import download
from accounts.models import Event
from accounts.permissions import person_of, visitor
from portal.contest import kits, phases, submissions
from portal.contest.forms import SubmissionForm
from portal.contest.models import Problem


def problem(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = readable(request, event, name)
    form = SubmissionForm(request.POST, request.FILES) if request.method == "POST" else SubmissionForm()
    if form.is_valid():
        upload = form.cleaned_data["file"]
        try:
            receipt = submissions.receive(person_of(request), problem, upload.name, upload)
        except Refused as refusal:
            form.add_error("file", str(refusal))
        else:
            if receipt.is_repeat:
                messages.info(request, "Your team has sent this very file before, so that entry stands.")
            return redirect(receipt.submission)
    window, obstacle = phases.admission(visitor(request), problem)
    context = {"problem": problem, "form": form, "window": window, "obstacle": obstacle}
    return render(request, "contest/problem.html", context)


def starter_kit(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    return download(
        f"{name}-kit.zip", kits.starter_kit(readable(request, event, name).package), "application/zip"
    )


def find(request: HttpRequest, event: Event, name: str) -> Problem:
    """Only organisers know of a problem that isn't open."""
    person = visitor(request)
    problems = event.problems.all() if person and person.is_organiser else event.problems.filter(is_open=True)
    return get_object_or_404(problems, name=name)


def readable(request: HttpRequest, event: Event, name: str) -> Problem:
    person = visitor(request)
    if not (event.has_started or (person and person.is_organiser)):
        raise PermissionDenied("The problems are shown when the event starts.")
    return find(request, event, name)
