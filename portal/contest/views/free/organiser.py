"""Running the free routine: progress, all scores, the rubric, conflicts and publication."""

from django.contrib import messages
from django.db.models import F, prefetch_related_objects
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.core.exports import table_response
from accounts.core.forms import stale
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import cleaned, refusals
from portal.contest.free import entries, jury, rubrics, scoreboard
from portal.contest.free.forms import ConflictForm, DeadlinesForm, RubricForms, without_lost_keys
from portal.contest.models import FreeEntry, FreeRoutine, JuryConflict, Problem
from portal.contest.results import free_exports
from portal.contest.views.free.entries import entry_context


class RubricEditor:
    """The form of contest/free/rubric.html, for the problem's reports or else for the free routine."""

    def __init__(self, request: HttpRequest, event: Event, problem: Problem | None = None) -> None:
        self.request, self.event, self.problem = request, event, problem
        criteria = event.criteria.filter(problem=problem)
        self.stored = list(criteria.values("name", "description", "weight", key=F("pk")))
        is_sent = request.POST.get("save") == "rubric"
        self.forms = RubricForms(request.POST) if is_sent else RubricForms(initial=self.stored)

    def save(self) -> bool:
        request, stored = self.request, self.stored
        if self.forms.is_bound and stale.is_stale(request, stored):
            theirs = "; ".join(f"{each['name']} ({each['weight']}): {each['description']}" for each in stored)
            messages.error(request, stale.warning("the rubric", theirs))
            self.forms = RubricForms(without_lost_keys(request.POST, {str(each["key"]) for each in stored}))
        elif self.forms.is_valid():
            criteria = [each for form in self.forms if (each := form.criterion())]
            with refusals(request, success="The rubric is saved."):
                rubrics.replace(self.event, criteria, person_of(request), self.problem)
                return True
        return False


@organiser_required
def progress(request: HttpRequest, event: Event) -> HttpResponse:
    results = scoreboard.of(event)
    shows_scores = results.shows_scores_to(person_of(request))
    jurors = []
    for juror in results.jurors:
        states = [sheet.state for _, sheet in results.sheets_of(juror)]
        expected = len(states) - states.count(scoreboard.State.CONFLICT)
        jurors.append((juror, states.count(scoreboard.State.COUNTS), expected))
    all_entries = FreeEntry.objects.filter(team__event=event).select_related("team")
    context = {
        "routine": results.routine,
        "shows_scores": shows_scores,
        "rows": results.rows if shows_scores else sorted(results.rows, key=lambda row: row.entry.pk),
        "can_publish": bool(results.ranked),
        "cautions": scoreboard.cautions(results),
        "jurors": jurors,
        "others": all_entries.exclude(pk__in=jury.entries_to_score(event)).select_related(
            "team__disqualification"
        ),
        "conflicts": JuryConflict.objects.filter(team__event=event).select_related("team", "juror"),
        "conflict_form": ConflictForm(event=event),
        "has_markers": bool(jurors) or event.assistants.exists(),
        "conflicts_are_fixed": jury.are_conflicts_fixed(event),
    }
    return render(request, "contest/free/progress.html", context)


@organiser_required
def entry(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    found, results = get_object_or_404(FreeEntry, team__event=event, pk=number), scoreboard.of(event)
    context = entry_context(found, with_history=True)
    if results.shows_scores_to(person_of(request)):
        sheets = [sheet for row in results.rows if row.entry == found for sheet in row.sheets]
        given = [sheet.given for sheet in sheets if sheet.given]
        prefetch_related_objects(given, "changes__marker")
        context["sheets"] = [(sheet, zip(results.criteria, sheet.points, strict=True)) for sheet in sheets]
    return render(request, "contest/free/scores.html", context | {"criteria": results.criteria})


@organiser_required
def settings(request: HttpRequest, event: Event) -> HttpResponse:
    routine, person, saving = FreeRoutine.of(event), person_of(request), request.POST.get("save")
    initial = model_to_dict(routine, list(DeadlinesForm.base_fields))
    deadlines = DeadlinesForm(request.POST if saving == "deadlines" else None, initial=initial)
    editor = RubricEditor(request, event)
    if deadlines.is_valid():
        with refusals(deadlines):
            entries.set_deadlines(event, person, **deadlines.cleaned_data)
            messages.success(request, "The deadlines are saved.")
            return redirect("free-settings", event.slug)
    if editor.save():
        return redirect("free-settings", event.slug)
    return render(request, "contest/free/settings.html", {"deadlines": deadlines, "editor": editor})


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
        scoreboard.publish(event, person_of(request), despite_cautions="anyway" in request.POST)
    return redirect("free-progress", event.slug)


@organiser_required
@require_POST
def withdraw(request: HttpRequest, event: Event) -> HttpResponse:
    scoreboard.withdraw(event, person_of(request))
    messages.success(request, "The board and the feedback are hidden again.")
    return redirect("free-progress", event.slug)


@organiser_required
def grading_sheet(request: HttpRequest, event: Event) -> HttpResponse:
    return table_response(request, free_exports.people_table(person_of(request), event))


@organiser_required
def scores_csv(request: HttpRequest, event: Event) -> HttpResponse:
    return table_response(request, free_exports.scores_table(person_of(request), event))
