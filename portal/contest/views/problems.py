from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header

from accounts.errors import Refused
from accounts.models import Event
from accounts.permissions import person_of, visitor
from portal.contest import boards, entrants, kits, submissions
from portal.contest.forms import SubmissionForm
from portal.contest.models import Problem


def problem(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = _readable(request, event, name)
    form = SubmissionForm(request.POST, request.FILES) if request.method == "POST" else SubmissionForm()
    if form.is_valid():
        upload = form.cleaned_data["file"]
        try:
            return redirect(submissions.submit(person_of(request), problem, upload.name, upload))
        except Refused as refusal:
            form.add_error("file", str(refusal))
    context = {"problem": problem, "form": form, "obstacle": entrants.obstacle(visitor(request), event)}
    return render(request, "contest/problem.html", context)


def starter_kit(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    kit = kits.starter_kit(_readable(request, event, name).package)
    disposition = content_disposition_header(True, f"{name}-kit.zip") or ""
    return HttpResponse(kit, "application/zip", headers={"Content-Disposition": disposition})


def leaderboard(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = get_object_or_404(event.problems, name=name)
    rows = boards.live(problem)
    unisolated = any(row.submission.report["isolation"] != "sandbox" for row in rows)
    return render(
        request, "contest/leaderboard.html", {"problem": problem, "rows": rows, "unisolated": unisolated}
    )


def _readable(request: HttpRequest, event: Event, name: str) -> Problem:
    person = visitor(request)
    if not (event.has_started or (person and person.is_organiser)):
        raise PermissionDenied("The problems are shown when the event starts.")
    return get_object_or_404(event.problems, name=name)
