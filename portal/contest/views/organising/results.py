"""The organiser's page for finals, held entries and publishing, and its downloads."""

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.core.exports import table_response
from accounts.errors import Refused
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.contest.boards import nominations
from portal.contest.formats import gradebooks
from portal.contest.judging import first_verdict, runoffs
from portal.contest.models import BoardRules, Rejudge, Runoff, Stage
from portal.contest.models.submissions import FaultKind
from portal.contest.results import exports, final_sources, gradebook, publishing
from portal.contest.rules.visibility import Audience


@organiser_required
def results(request: HttpRequest, event: Event) -> HttpResponse:
    if request.method == "POST":
        actor = person_of(request)
        if "publish" in request.POST:
            with refusals(request, success="The results are published."):
                publishing.publish(event, actor)
        elif "withdraw" in request.POST:
            with refusals(request, success="The results are withdrawn."):
                publishing.withdraw(event, actor)
        elif "retry" in request.POST:
            with refusals(request, success="The held entries are queued again."):
                first_verdict.retry(event, actor)
        return redirect("results", event.slug)
    held = first_verdict.held(event).select_related("submission__problem__event").defer("submission__report")
    context = {
        "rules": BoardRules.of(event),
        "why_cannot_publish": publishing.why_cannot_publish(event),
        "has_earlier_rules": Runoff.objects.filter(problem__event=event, rules=1).exists(),
        "held": held[:10],
        "held_count": held.count(),
        "disturbed": first_verdict.stalled(event, FaultKind.DISTURBED)
        .filter(held=False)
        .order_by("-pk")
        .first(),
        "problems": [
            {
                "problem": problem,
                "entries": problem.submissions.count(),
                "finalists": problem.finalists.count(),
                "running": problem.runoffs.filter(state=Runoff.State.RUNNING).first(),
                "promotion": (promotion := runoffs.counting(problem, Stage.PROMOTION)),
                "final": (final := runoffs.counting(problem, Stage.FINAL)),
                "outdated": [each for each in (promotion, final) if each and nominations.is_outdated(each)],
                "unlike": first_verdict.stalled(event, FaultKind.PLATFORM)
                .filter(submission__problem=problem)
                .first(),
                "rejudge": problem.rejudges.filter(state=Rejudge.State.OPEN).first(),
            }
            for problem in event.problems.select_related("site")
        ],
    }
    return render(request, "contest/organising/results.html", context)


@organiser_required
def grading_sheet(request: HttpRequest, event: Event) -> HttpResponse:
    return table_response(request, exports.people_table(Audience.of(person_of(request), event)))


@organiser_required
def gradebook_page(request: HttpRequest, event: Event) -> HttpResponse:
    book = _gradebook(request, event)
    included = [column for column in book.columns if column.is_included]
    context = {
        "systems": gradebooks.SYSTEMS,
        "book": book,
        "included": [column.name for column in included],
        "too_high": [column.heading for column in included if column.most > gradebooks.MOODLE_MOST],
    }
    return render(request, "contest/organising/gradebook.html", context)


@organiser_required
def gradebook_file(request: HttpRequest, event: Event) -> HttpResponse:
    return table_response(request, _gradebook(request, event).table)


@organiser_required
def sources(request: HttpRequest, event: Event) -> FileResponse:
    return final_sources.download(Audience.reading(request, event), request.GET.get("problem"))


def _gradebook(request: HttpRequest, event: Event) -> gradebook.Gradebook:
    # The form sends an empty name too, so that ticking nothing differs from not choosing.
    problems = list(filter(None, request.GET.getlist("problem"))) if "problem" in request.GET else None
    try:
        return gradebook.of(Audience.reading(request, event), request.GET.get("system"), problems)
    except Refused as refusal:
        raise Http404(str(refusal)) from refusal
