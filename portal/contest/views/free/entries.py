"""The free routine's board, and a team's own entry."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts.core.arrival import received_at
from accounts.core.exports import table_response
from accounts.models import Event
from accounts.people.permissions import person_of, visitor
from accounts.views.common import refusals
from portal.contest.free import entries, evidence, jury, rubrics, scoreboard
from portal.contest.free.forms import FreeEntryForm
from portal.contest.models import FreeEntry, FreeFile, storage
from portal.contest.results import free_exports
from portal.contest.rules.visibility import Audience


def board(request: HttpRequest, event: Event) -> HttpResponse:
    audience, routine = Audience.requested(request, event), entries.as_seen_by(visitor(request), event)
    context = {"routine": routine, "audience": audience, "shares": rubrics.shares(rubrics.of(event))}
    if routine.published_at and audience.sees_boards:
        context["rows"] = [
            (row, audience.name(row.entry.team), free_exports.title_for(audience, row))
            for row in scoreboard.of(event).ranked
        ]
    return render(request, "contest/free/board.html", context)


def board_csv(request: HttpRequest, event: Event) -> HttpResponse:
    table = free_exports.board_table(visitor(request), Audience.requested(request, event))
    return table_response(request, table)


def board_json(request: HttpRequest, event: Event) -> HttpResponse:
    return JsonResponse(free_exports.board_json(visitor(request), Audience.requested(request, event)))


@login_required
def my_entry(request: HttpRequest, event: Event) -> HttpResponse:
    person = person_of(request)
    entry, routine = entries.entry_of(person, event), entries.as_seen_by(person, event)
    initial = {"title": entry.title, "abstract": entry.abstract} if entry else {}
    form = FreeEntryForm(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals(form):
            entries.submit(person, event, received_at=received_at(request), **form.cleaned_data)
            messages.success(request, "Your free-routine entry is saved.")
            return redirect("free-entry", event.slug)
    if not entries.takes_proposals(routine, timezone.now()):
        del form.fields["proposal"]
    context = {"form": form, "routine": routine, "why_refused": entries.why_cannot_submit(person, event)}
    if entry:
        context |= entry_context(entry, with_history=True)
    if entry and routine.published_at:
        results = scoreboard.of(event)
        if row := next((row for row in results.ranked if row.entry == entry), None):
            context |= {"result": row, "means": list(zip(results.criteria, row.means, strict=True))}
    return render(request, "contest/free/entry.html", context)


@login_required
def download(request: HttpRequest, event: Event, number: int) -> FileResponse:
    file = jury.readable_file(person_of(request), number, event)
    return storage.download(file.sha256, file.name)


@login_required
def picture(request: HttpRequest, event: Event, number: int) -> FileResponse:
    file = jury.readable_file(person_of(request), number, event)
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
    figure = jury.readable_file(person_of(request), number, event)
    with refusals(request, success="The figure is taken out. It stays among your earlier versions."):
        entries.take_out(person_of(request), figure, received_at(request))
    return redirect("free-entry", event.slug)


def entry_context(entry: FreeEntry, *, with_history: bool) -> dict[str, Any]:
    """For contest/free/files.html and contest/free/history.html."""
    files = list(entry.files.all())
    current = sorted(
        (file for file in files if file.is_current), key=lambda file: FreeFile.Kind.values.index(file.kind)
    )
    return {
        "entry": entry,
        "documents": [file for file in current if file.kind != FreeFile.Kind.FIGURE],
        "figures": [file for file in current if file.kind == FreeFile.Kind.FIGURE],
        "evidence": evidence.of(entry),
        "has_code": any(file.kind == FreeFile.Kind.CODE for file in current),
        "earlier_files": [file for file in reversed(files) if with_history and not file.is_current],
        "earlier_abstracts": entry.earlier_abstracts.all() if with_history else [],
    }
