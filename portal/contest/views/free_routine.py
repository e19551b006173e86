from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.errors import Refused
from accounts.models import Event
from accounts.permissions import is_juror, juror_required, person_of
from portal.contest import entrants, free_routine, storage
from portal.contest.forms import FreeEntryForm, ScoreForm
from portal.contest.models import FreeEntry, JuryScore


def board(request: HttpRequest, event: Event) -> HttpResponse:
    return render(request, "contest/free_board.html", {"rows": free_routine.board(event)})


@login_required
def my_entry(request: HttpRequest, event: Event) -> HttpResponse:
    person = person_of(request)
    entry = FreeEntry.objects.filter(team__event=event, team__registrations__person=person).first()
    initial = {"title": entry.title, "abstract": entry.abstract} if entry else {}
    form = FreeEntryForm(request.POST or None, request.FILES or None, initial=initial, has_files=bool(entry))
    if form.is_valid():
        try:
            free_routine.submit(person, event, **form.cleaned_data)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, "Your free-routine entry is saved.")
            return redirect("free-entry", event.slug)
    context = {"form": form, "entry": entry, "obstacle": entrants.obstacle(person, event)}
    return render(request, "contest/free_entry.html", context)


@login_required
def download(request: HttpRequest, event: Event, number: int, kind: str) -> FileResponse:
    entry, person = get_object_or_404(FreeEntry, team__event=event, pk=number), person_of(request)
    if not (
        person.is_organiser
        or is_juror(person, event)
        or entry.team.registrations.filter(person=person).exists()
    ):
        raise PermissionDenied("These files are for the team, the jury and the organisers.")
    if kind not in ("report", "code"):
        raise Http404
    return storage.download(getattr(entry, f"{kind}_sha256"), getattr(entry, f"{kind}_name"))


@juror_required
def jury(request: HttpRequest, event: Event) -> HttpResponse:
    points = dict(JuryScore.objects.filter(juror=person_of(request)).values_list("entry", "points"))
    entries = FreeEntry.objects.filter(team__event=event).select_related("team")
    return render(
        request, "contest/jury.html", {"rows": [(entry, points.get(entry.pk)) for entry in entries]}
    )


@juror_required
def score(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    entry, juror = get_object_or_404(FreeEntry, team__event=event, pk=number), person_of(request)
    given = entry.scores.filter(juror=juror).first()
    form = ScoreForm(
        request.POST or None, initial={"points": given.points, "feedback": given.feedback} if given else {}
    )
    if form.is_valid():
        try:
            free_routine.score(juror, entry, **form.cleaned_data)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, f"Your score for “{entry}” is saved.")
            return redirect("jury", event.slug)
    return render(request, "contest/score.html", {"entry": entry, "form": form})
