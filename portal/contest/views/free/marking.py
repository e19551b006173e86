"""A marker's pages."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from accounts.core.forms import stale
from accounts.errors import Refused
from accounts.models import Event
from accounts.people.permissions import person_of
from accounts.views.common import cleaned, page_of, refusals
from portal.contest.formats.marks import MAX_POINTS
from portal.contest.free import jury, marking, rubrics
from portal.contest.free.forms import OwnConflictForm, ScoreForm
from portal.contest.models.reports import Report
from portal.contest.rules.deadlines import Deadlines


@login_required
def report_list(request: HttpRequest, event: Event) -> HttpResponse:
    rows, deadlines = marking.open_to(person_of(request), event), Deadlines(event)
    problems = marking.progress(rows)
    chosen = next((each for each in problems if each["name"] == request.GET.get("problem")), None)
    if chosen:
        rows = rows.filter(problem__name=chosen["name"])
    page = page_of(request, rows.prefetch_related("score__marks", "problem__criteria"))
    context = {
        "problems": problems,
        "chosen": chosen,
        "left": chosen["left"] if chosen else sum(each["left"] for each in problems),
        "page": page,
        "rows": [
            (one, marking.points(one), deadlines.days_late(one.problem, one.team_id, one.received_at))
            for one in page
        ],
    }
    return render(request, "contest/reports/marking.html", context)


@login_required
def mark(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    marker = person_of(request)
    report = marking.find(marker, event, number)
    problem, sheet, deadlines = report.problem, marking.sheet_of(report), Deadlines(event)
    form = ScoreForm(request.POST or None, criteria=rubrics.of(event, problem), given=sheet, is_report=True)
    if form.is_valid():
        with refusals(form):
            if stale.is_stale(request, report.received_at):
                raise Refused(marking.NEW_VERSION)
            marking.mark(marker, report, *form.sheet())
            messages.success(request, f"The marks of {report.team} are saved.")
            return _back_to_list(report)
    context = {
        "report": report,
        "rules": problem.report_rules,
        "file": report.files.get(is_current=True),
        "days_late": deadlines.days_late(problem, report.team_id, report.received_at),
        "closes_at": deadlines.dates(problem, report.team_id).closes_at,
        "sheet": sheet,
        "points": marking.points(report),
        "changes": sheet.changes.select_related("marker") if sheet else [],
        "form": form,
        "conflict_form": OwnConflictForm(auto_id="conflict_%s"),
        "max_points": MAX_POINTS,
    }
    return render(request, "contest/reports/mark.html", context)


@login_required
@require_POST
def declare_conflict(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    marker = person_of(request)
    report = marking.find(marker, event, number)
    with refusals(request, success=f"Your conflict with {report.team} is recorded."):
        jury.declare_conflict(marker, report.team, cleaned(OwnConflictForm(request.POST))["reason"], marker)
        return _back_to_list(report)
    return redirect(report)


def _back_to_list(report: Report) -> HttpResponse:
    return redirect(f"{reverse('marking', args=[report.problem.event.slug])}?problem={report.problem.name}")
