"""Uploading a roster, its preview, and the import."""

import dataclasses
from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts import rosters
from accounts.errors import Refused
from accounts.models import Event
from accounts.people_forms import RosterForm
from accounts.permissions import organiser_required, person_of
from accounts.roster_reader import RosterEntry
from accounts.views.common import refusals

PREVIEW_LIFETIME = timedelta(days=1)


@organiser_required
def upload(request: HttpRequest, event: Event) -> HttpResponse:
    form = RosterForm(request.POST, request.FILES) if request.method == "POST" else RosterForm()
    if form.is_valid():
        roster = form.cleaned_data["read"]
        with refusals(form):
            changes = rosters.plan(event, roster.people)
            left_out = [(c.entry.row, c.note) for c in changes if c.action == rosters.Action.PROBLEM]
            # The preview carries its rows, so an abandoned one leaves nobody's data on the server.
            rows = [dataclasses.astuple(c.entry) for c in changes if c.action != rosters.Action.PROBLEM]
            context = {
                "roster": roster,
                "changes": [change for change in changes if change.action != rosters.Action.PROBLEM],
                "problems": sorted([*((one.row, one.message) for one in roster.problems), *left_out]),
                "summary": rosters.summary(changes),
                "organisers": rosters.new_organisers(changes),
                "rows": signing.dumps(rows, salt=_salt(event), compress=True),
            }
            return render(request, "accounts/roster_preview.html", context)
    return render(request, "accounts/roster.html", {"form": form})


@organiser_required
@require_POST
def apply(request: HttpRequest, event: Event) -> HttpResponse:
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
