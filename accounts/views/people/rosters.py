"""Uploading a roster, its preview, and the import."""

import dataclasses
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.core.forms import text_uploads
from accounts.errors import Refused
from accounts.formats.roster.headings import FIELDS, UNUSED
from accounts.formats.roster.records import RosterEntry
from accounts.models import Event
from accounts.people import rosters
from accounts.people.permissions import organiser_required, person_of
from accounts.people.roster_forms import RosterForm
from accounts.views.common import refusals

PREVIEW_LIFETIME = timedelta(days=1)
OPTIONS = ("mail_domain", "sheet", "encoding")


@organiser_required
def upload(request: HttpRequest, event: Event) -> HttpResponse:
    if request.method != "POST":
        return render(request, "accounts/roster/upload.html", {"form": RosterForm()})
    # Another sheet or encoding has other headings, so its columns are guessed afresh.
    is_same_table = request.POST.get("table") == _table(request)
    chosen = _columns(request) if is_same_table else {}
    form = RosterForm(request.POST, request.FILES, columns=chosen, shown_in=text_uploads.last_chosen(request))
    if form.is_valid():
        with refusals(form):
            context = {"form": form, "carried": text_uploads.carry("roster", form.cleaned_data["roster"])}
            if form.why_undecodable:
                context["question"] = text_uploads.question(request, form.content)
            else:
                text_uploads.remember(request, form.cleaned_data["encoding"])
            return render(request, "accounts/roster/preview.html", context | _preview(request, event, form))
    return render(request, "accounts/roster/upload.html", {"form": form})


def _preview(request: HttpRequest, event: Event, form: RosterForm) -> dict[str, Any]:
    roster = form.read
    changes = rosters.plan(event, roster.people)
    taken = [change for change in changes if change.action != rosters.Action.PROBLEM]
    left_out = [(c.entry.row, c.note) for c in changes if c.action == rosters.Action.PROBLEM]
    # The preview carries its rows, so an abandoned one leaves nobody's data on the server.
    rows = [dataclasses.astuple(change.entry) for change in taken]
    return {
        "doubts": roster.notes[: len(roster.doubts)],
        "remarks": roster.notes[len(roster.doubts) :],
        "columns": [(each, form.columns.get(str(each.number), "")) for each in roster.columns],
        "fields": {UNUSED: "Not used", **FIELDS},
        "table": _table(request),
        "shown": _choices(request, form.columns),
        "changes": taken,
        "problems": sorted([*((one.row, one.message) for one in roster.problems), *left_out]),
        "summary": rosters.summary(changes),
        "organisers": rosters.new_organisers(changes),
        "rows": "" if form.why_undecodable else signing.dumps(rows, salt=_salt(event), compress=True),
    }


def _columns(request: HttpRequest) -> dict[str, str]:
    """The fields chosen for columns. A column left as guessed is omitted, so that its warning stays."""
    names = (name for name in request.POST if name.startswith("column-") and request.POST[name])
    return {name.removeprefix("column-"): request.POST.get(name, "") for name in names}


def _table(request: HttpRequest) -> str:
    return f"{request.POST.get('sheet', '')}/{request.POST.get('encoding', '')}"


def _choices(request: HttpRequest, columns: Mapping[str, str]) -> str:
    return repr([*(request.POST.get(name, "") for name in OPTIONS), *sorted(columns.items())])


@organiser_required
@require_POST
def apply(request: HttpRequest, event: Event) -> HttpResponseBase:
    if "shown" in request.POST and request.POST["shown"] != _choices(request, _columns(request)):
        messages.warning(request, "You changed how the roster is read. Check this preview, then import it.")
        return upload(request, event=event)
    with refusals(request):
        try:
            rows = signing.loads(request.POST.get("rows", ""), salt=_salt(event), max_age=PREVIEW_LIFETIME)
        except signing.BadSignature:
            raise Refused("This preview is too old. Upload the roster again.") from None
        changes = rosters.apply(event, [RosterEntry(*row) for row in rows], person_of(request))
        invited = any(change.action == rosters.Action.INVITE for change in changes)
        advice = " Pass their links on." if invited and not settings.MAIL_IS_SENT else ""
        messages.success(
            request, f"Roster imported: {rosters.summary(changes) or 'nothing changed'}.{advice}"
        )
        for change in changes:
            if change.note and change.action != rosters.Action.NOTHING:
                messages.warning(request, f"Row {change.entry.row}: {change.note}")
        return redirect("invitations", event.slug)
    return redirect("roster", event.slug)


def _salt(event: Event) -> str:
    return f"accounts.roster.{event.pk}"
