"""The organiser's way from live boards to published results."""

from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.exports import csv_response
from accounts.models import Event
from accounts.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.contest import exports, judging, nominations, publishing, runoffs
from portal.contest.audiences import Audience
from portal.contest.models import BoardRules, Rejudge, Runoff, Stage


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
                judging.retry(event, actor)
        return redirect("results", event.slug)
    held = judging.held(event).select_related("submission__problem__event").defer("submission__report")
    context = {
        "rules": BoardRules.of(event),
        "obstacles": publishing.obstacles(event),
        "held": held[:10],
        "held_count": held.count(),
        "problems": [
            {
                "problem": problem,
                "entries": problem.submissions.count(),
                "finalists": problem.finalists.count(),
                "running": problem.runoffs.filter(state=Runoff.State.RUNNING).first(),
                "promotion": (promotion := runoffs.counting(problem, Stage.PROMOTION)),
                "final": (final := runoffs.counting(problem, Stage.FINAL)),
                "outdated": [each for each in (promotion, final) if each and nominations.is_outdated(each)],
                "rejudge": problem.rejudges.filter(state=Rejudge.State.OPEN).first(),
            }
            for problem in event.problems.select_related("site")
        ],
    }
    return render(request, "contest/results.html", context)


@organiser_required
def people_csv(request: HttpRequest, event: Event) -> HttpResponse:
    return csv_response(
        f"{event.slug}-grading.csv", *exports.people_table(Audience.of(person_of(request), event))
    )


@organiser_required
def sources(request: HttpRequest, event: Event) -> FileResponse:
    return FileResponse(
        exports.final_sources(event), as_attachment=True, filename=f"{event.slug}-sources.zip"
    )
