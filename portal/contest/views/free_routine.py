"""The free routine's board, and a team's own entry."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts.exports import csv_response
from accounts.models import Event
from accounts.permissions import person_of, visitor
from accounts.views.common import refusals
from portal.contest import free_evidence, free_exports, free_results, free_routine, jury, rubrics, storage
from portal.contest.audiences import Audience
from portal.contest.free_forms import FreeEntryForm
from portal.contest.models import FreeEntry, FreeFile, FreeRoutine
from portal.contest.views.boards import audience_of


def board(request: HttpRequest, event: Event) -> HttpResponse:
    audience, routine = audience_of(request, event), FreeRoutine.of(event)
    context = {"routine": routine, "audience": audience, "shares": rubrics.shares(rubrics.of(event))}
    if routine.published_at and audience.sees_boards:
        context["rows"] = [
            (row, audience.name(row.entry.team), free_exports.title_for(audience, row))
            for row in free_results.of(event).ranked
        ]
    return render(request, "contest/free_board.html", context)


def board_csv(request: HttpRequest, event: Event) -> HttpResponse:
    table = free_exports.board_table(*_exported(request, event))
    return csv_response(f"{event.slug}-free-routine.csv", *table)


def board_json(request: HttpRequest, event: Event) -> HttpResponse:
    return JsonResponse(free_exports.board_json(*_exported(request, event)))


@login_required
def my_entry(request: HttpRequest, event: Event) -> HttpResponse:
    person, routine = person_of(request), FreeRoutine.of(event)
    entry = free_routine.entry_of(person, event)
    initial = {"title": entry.title, "abstract": entry.abstract} if entry else {}
    form = FreeEntryForm(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals(form):
            free_routine.submit(person, event, **form.cleaned_data)
            messages.success(request, "Your free-routine entry is saved.")
            return redirect("free-entry", event.slug)
    if not free_routine.takes_proposals(routine, timezone.now()):
        del form.fields["proposal"]
    context = {"form": form, "routine": routine, "obstacle": free_routine.obstacle(person, event)}
    if entry:
        context |= entry_context(entry, with_history=True)
    if entry and routine.published_at:
        results = free_results.of(event)
        if row := next((row for row in results.ranked if row.entry == entry), None):
            context |= {"result": row, "means": list(zip(results.criteria, row.means, strict=True))}
    return render(request, "contest/free_entry.html", context)


@login_required
def download(request: HttpRequest, event: Event, number: int) -> FileResponse:
    file = _readable(request, event, number)
    return storage.download(file.sha256, file.name)


@login_required
def picture(request: HttpRequest, event: Event, number: int) -> FileResponse:
    file = _readable(request, event, number)
    if not file.image_type:
        raise Http404
    # A picture can carry other content too, so it gets no rights when it is opened as a page.
    headers = {"Content-Security-Policy": "sandbox; frame-ancestors 'none'", "Cache-Control": "private"}
    return FileResponse(
        storage.path(file.sha256).open("rb"),
        filename=file.name,
        content_type=file.image_type,
        headers=headers,
    )


@login_required
@require_POST
def take_out(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    with refusals(request, success="The figure is taken out. It stays among your earlier versions."):
        free_routine.take_out(person_of(request), _readable(request, event, number))
    return redirect("free-entry", event.slug)


def entry_context(entry: FreeEntry, *, with_history: bool) -> dict[str, Any]:
    """For contest/free_files.html and contest/free_history.html."""
    files = list(entry.files.all())
    current = sorted(
        (file for file in files if file.is_current), key=lambda file: FreeFile.Kind.values.index(file.kind)
    )
    return {
        "entry": entry,
        "documents": [file for file in current if file.kind != FreeFile.Kind.FIGURE],
        "figures": [file for file in current if file.kind == FreeFile.Kind.FIGURE],
        "evidence": free_evidence.of(entry),
        "has_code": any(file.kind == FreeFile.Kind.CODE for file in current),
        "earlier_files": [file for file in reversed(files) if with_history and not file.is_current],
        "earlier_abstracts": entry.earlier_abstracts.all() if with_history else [],
    }


def _readable(request: HttpRequest, event: Event, number: int) -> FreeFile:
    file = get_object_or_404(FreeFile, entry__team__event=event, pk=number)
    if not jury.may_read(person_of(request), file):
        raise Http404  # As for a file that doesn't exist, so that nobody can count the entries.
    return file


def _exported(request: HttpRequest, event: Event) -> tuple[free_results.Results, Audience]:
    person = visitor(request)
    audience, results = audience_of(request, event), free_results.of(event)
    audience.require_boards()
    if not (results.routine.published_at or (person and results.shows_scores_to(person))):
        raise PermissionDenied("The free routine's results are not published yet.")
    return results, audience
