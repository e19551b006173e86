"""Running the free routine: progress, all scores, the rubric, conflicts and publication."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.exports import csv_response
from accounts.models import Event
from accounts.permissions import organiser_required, person_of
from accounts.views.common import cleaned, refusals
from portal.contest import free_exports, free_results, free_routine, jury, rubrics
from portal.contest.free_forms import ConflictForm, DeadlinesForm, RubricForms
from portal.contest.models import FreeEntry, FreeRoutine, JuryConflict
from portal.contest.views.free_routine import entry_context


@organiser_required
def progress(request: HttpRequest, event: Event) -> HttpResponse:
    results = free_results.of(event)
    shows_scores = results.shows_scores_to(person_of(request))
    states = {juror: [sheet for _, sheet in results.sheets_of(juror)] for juror in results.jurors}
    entries = FreeEntry.objects.filter(team__event=event).select_related("team")
    context = {
        "routine": results.routine,
        "shows_scores": shows_scores,
        "rows": results.rows if shows_scores else sorted(results.rows, key=lambda row: row.entry.pk),
        "can_publish": bool(results.ranked),
        "cautions": free_results.cautions(results),
        "jurors": [
            (
                juror,
                sum(sheet.state == free_results.State.COUNTS for sheet in sheets),
                sum(sheet.state != free_results.State.CONFLICT for sheet in sheets),
            )
            for juror, sheets in states.items()
        ],
        "others": entries.exclude(pk__in=jury.entries(event)).select_related("team__disqualification"),
        "conflicts": JuryConflict.objects.filter(team__event=event).select_related("team", "juror"),
        "conflict_form": ConflictForm(event=event),
    }
    return render(request, "contest/free_progress.html", context)


@organiser_required
def entry(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    found, results = get_object_or_404(FreeEntry, team__event=event, pk=number), free_results.of(event)
    context = entry_context(found, with_history=True)
    if results.shows_scores_to(person_of(request)):
        sheets = [sheet for row in results.rows if row.entry == found for sheet in row.sheets]
        context["sheets"] = [(sheet, zip(results.criteria, sheet.points, strict=True)) for sheet in sheets]
    return render(request, "contest/free_scores.html", context | {"criteria": results.criteria})


@organiser_required
def settings(request: HttpRequest, event: Event) -> HttpResponse:
    routine, person, saving = FreeRoutine.of(event), person_of(request), request.POST.get("save")
    deadlines = DeadlinesForm(
        request.POST if saving == "deadlines" else None,
        initial={"proposal_deadline": routine.proposal_deadline, "entry_deadline": routine.entry_deadline},
    )
    stored = list(event.criteria.values("name", "description", "weight", key=F("pk")))
    rubric = RubricForms(request.POST) if saving == "rubric" else RubricForms(initial=stored)
    if deadlines.is_valid():
        with refusals(deadlines):
            free_routine.set_deadlines(event, person, **deadlines.cleaned_data)
            messages.success(request, "The deadlines are saved.")
            return redirect("free-settings", event.slug)
    if rubric.is_valid():
        with refusals(request):
            rubrics.replace(event, [each for form in rubric if (each := form.criterion())], person)
            messages.success(request, "The rubric is saved.")
            return redirect("free-settings", event.slug)
    return render(request, "contest/free_settings.html", {"deadlines": deadlines, "rubric": rubric})


@organiser_required
@require_POST
def declare_conflict(request: HttpRequest, event: Event) -> HttpResponse:
    with refusals(request, success="The conflict is recorded."):
        fields = cleaned(ConflictForm(request.POST, event=event))
        jury.declare_conflict(**fields, actor=person_of(request))
    return redirect("free-progress", event.slug)


@organiser_required
@require_POST
def lift_conflict(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    with refusals(request, success="The conflict is lifted."):
        jury.lift_conflict(get_object_or_404(JuryConflict, team__event=event, pk=number), person_of(request))
    return redirect("free-progress", event.slug)


@organiser_required
@require_POST
def publish(request: HttpRequest, event: Event) -> HttpResponse:
    with refusals(request, success="The board and the feedback are published."):
        free_results.publish(event, person_of(request), despite_cautions="anyway" in request.POST)
    return redirect("free-progress", event.slug)


@organiser_required
@require_POST
def withdraw(request: HttpRequest, event: Event) -> HttpResponse:
    free_results.withdraw(event, person_of(request))
    messages.success(request, "The board and the feedback are hidden again.")
    return redirect("free-progress", event.slug)


@organiser_required
def people_csv(request: HttpRequest, event: Event) -> HttpResponse:
    table = free_exports.people_table(_scores(request, event))
    return csv_response(f"{event.slug}-free-routine-people.csv", *table)


@organiser_required
def scores_csv(request: HttpRequest, event: Event) -> HttpResponse:
    table = free_exports.scores_table(_scores(request, event))
    return csv_response(f"{event.slug}-free-routine-scores.csv", *table)


def _scores(request: HttpRequest, event: Event) -> free_results.Results:
    results = free_results.of(event)
    if not results.shows_scores_to(person_of(request)):
        raise PermissionDenied("You are on the jury, so give your own scores first.")
    return results
