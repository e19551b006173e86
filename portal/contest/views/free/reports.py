"""A problem's report: the team's page, and the organiser's."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from accounts.core.arrival import received_at
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.contest.formats.marks import MAX_POINTS
from portal.contest.formats.points import plain
from portal.contest.free import marking, reports, rubrics
from portal.contest.free.forms import ReportForm, ReportRulesForm
from portal.contest.models.reports import ReportRules
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.visibility import Audience, readable_problem
from portal.contest.views.free.organiser import RubricEditor

ACTIONS = {
    "release": (reports.release, "The marks are released."),
    "withdraw": (reports.withdraw, "The marks are hidden again, and count for nobody."),
    "stop": (reports.stop_asking, "The problem no longer asks for a report."),
}


@login_required
def own(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    person = person_of(request)
    problem = readable_problem(person, event, name)
    rules, deadlines = reports.rules_of(problem), Deadlines(event)
    form = ReportForm(request.POST, request.FILES) if request.method == "POST" else ReportForm()
    if form.is_valid():
        with refusals(form):
            reports.hand_in(person, problem, received_at=received_at(request), **form.cleaned_data)
            messages.success(request, "Your report is handed in.")
            return redirect(rules)
    report = reports.of(person, problem)
    if not (report and reports.would_be_later(report, timezone.now())):
        del form.fields["accept_lateness"]
    context = {
        "problem": problem,
        "rules": rules,
        "shares": rubrics.shares(rubrics.of(event, problem)),
        "dates": deadlines.dates(problem, Audience.reading(request, event).team_id),
        "form": form,
        "why_refused": reports.why_cannot_hand_in(person, problem),
        "max_points": MAX_POINTS,
    }
    if report:
        context |= {
            "files": report.files.order_by("-pk"),
            "days_late": deadlines.days_late(problem, report.team_id, report.received_at),
            "result": reports.result(report),
        }
    return render(request, "contest/reports/own.html", context)


@organiser_required
def setup(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem, actor = get_object_or_404(event.problems, name=name), person_of(request)
    rules, saving = ReportRules.objects.filter(problem=problem).first(), request.POST.get("save", "")
    initial = {"points": plain(rules.points), "instructions": rules.instructions} if rules else {}
    form = ReportRulesForm(request.POST if saving == "rules" else None, initial=initial)
    editor = RubricEditor(request, event, problem)
    if form.is_valid():
        with refusals(form):
            reports.ask(problem, actor, **form.cleaned_data)
            messages.success(request, "What the report asks for is saved.")
            return redirect(request.path)
    if saving in ACTIONS:
        act, news = ACTIONS[saving]
        with refusals(request, success=news):
            act(problem, actor)
        return redirect(request.path)
    if editor.save():
        return redirect(request.path)
    context = {
        "problem": problem,
        "rules": rules,
        "form": form,
        "editor": editor,
        "progress": next(iter(marking.progress(marking.of(event).filter(problem=problem))), None),
    }
    return render(request, "contest/reports/setup.html", context)
