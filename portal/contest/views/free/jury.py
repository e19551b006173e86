"""A juror's pages. They show no other juror's score."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.core.forms import stale
from accounts.models import Event
from accounts.people.permissions import juror_required, person_of
from accounts.views.common import cleaned, refusals
from portal.contest.formats.marks import MAX_POINTS
from portal.contest.free import jury, rubrics, scoreboard
from portal.contest.free.forms import OwnConflictForm, ScoreForm
from portal.contest.models import FreeRoutine
from portal.contest.views.free.entries import entry_context


@juror_required
def entry_list(request: HttpRequest, event: Event) -> HttpResponse:
    results, juror = scoreboard.of(event), person_of(request)
    context = {
        "sheets": results.sheets_of(juror),
        "left": results.left_for(juror),
        "routine": results.routine,
    }
    return render(request, "contest/free/jury.html", context)


@juror_required
def score(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    entry, juror = get_object_or_404(jury.entries_to_score(event), pk=number), person_of(request)
    if not jury.may_score(juror, entry):
        messages.error(
            request, f"You have a conflict with {entry.team}, so you can't open or score its entry."
        )
        return redirect("jury", event.slug)
    given = entry.scores.filter(juror=juror).first()
    form = ScoreForm(request.POST or None, criteria=rubrics.of(event), given=given)
    if form.is_valid():
        with refusals(form):
            is_outdated = stale.is_stale(request, entry.changed_at)
            jury.score(juror, entry, *form.sheet(), is_outdated=is_outdated)
            if is_outdated:
                messages.warning(request, "Your score is saved, but it is for an earlier version.")
                return redirect("jury-score", event.slug, entry.pk)
            messages.success(request, f"Your score for “{entry}” is saved.")
            return redirect("jury", event.slug)
    context = entry_context(entry, with_history=False) | {
        "form": form,
        "conflict_form": OwnConflictForm(auto_id="conflict_%s"),
        "routine": FreeRoutine.of(event),
        "is_outdated": given and not given.is_for(entry),
        "max_points": MAX_POINTS,
    }
    return render(request, "contest/free/score.html", context)


@juror_required
@require_POST
def declare_conflict(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    entry, juror = get_object_or_404(jury.entries_to_score(event), pk=number), person_of(request)
    with refusals(request):
        jury.declare_conflict(juror, entry.team, cleaned(OwnConflictForm(request.POST))["reason"], juror)
        messages.success(request, f"Your conflict with {entry.team} is recorded.")
        return redirect("jury", event.slug)
    return redirect("jury-score", event.slug, entry.pk)
