"""Reports on a problem: asking for one, handing it in, and marking it."""

from datetime import datetime
from types import SimpleNamespace
from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import File, Router, UploadedFile
from ninja.errors import HttpError
from pydantic import AwareDatetime

from accounts.core.arrival import received_at
from accounts.errors import Refused
from accounts.people.permissions import person_of, visitor
from portal.api.bodies import Body, checked, filled, optional
from portal.api.common import ANYONE, NO_CONTENT, ORGANISERS, Output, Page, at, find_event, paged
from portal.api.contest.free_routine import CriterionRecord, FreeFileRecord, NewRubric
from portal.api.contest.jury import MarkChangeRecord, MarkRecord, NewScore, OwnConflict
from portal.contest.free import jury, marking, reports, rubrics
from portal.contest.free.forms import OwnConflictForm, ReportForm, ReportRulesForm, ScoreForm
from portal.contest.models import Problem
from portal.contest.models.reports import Report, ReportRules
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.visibility import readable_problem

router = Router(tags=["reports"])


class ReportRequest(Output):
    """What a problem asks for. Its dates are the problem's."""

    points: float
    instructions: str
    released_at: datetime | None
    rubric: list[CriterionRecord]


class NewReportRequest(Body):
    points: float
    instructions: str = optional()


class ReleasedMark(Output):
    name: str
    weight: int
    points: int


class ReleasedChange(Output):
    changed_at: datetime
    summary: str
    reason: str


class ReportResult(Output):
    """`points` are before any cost of lateness. `changes` are those made since the release."""

    points: float
    marks: list[ReleasedMark]
    feedback: str
    changes: list[ReleasedChange]


class ReportRecord(Output):
    id: int = at("report.pk")
    problem: str = at("report.problem.name")
    team_id: int = at("report.team_id")
    team: str = at("report.team.name")
    received_at: datetime = at("report.received_at")
    days_late: int


class OwnReport(ReportRecord):
    """`result` is null until the report is marked and the marks are released."""

    files: list[FreeFileRecord]
    result: ReportResult | None


class ReportToMark(ReportRecord):
    """`state` is marked, missing, outdated, incomplete, or conflict if its marker has since declared one."""

    state: str = at("report.state")
    points: float | None


class ReportsToMark(Page):
    reports: list[ReportToMark]
    left: int


class ReportSheet(ReportToMark):
    """Download `file` from `free/files`."""

    file: FreeFileRecord
    rubric: list[CriterionRecord]
    marker: str | None = at("sheet.juror.name", None)
    marks: list[MarkRecord] = at("sheet.marks", [])
    feedback: str = at("sheet.feedback", "")
    changes: list[MarkChangeRecord] = at("sheet.changes", [])


class NewReportMarks(NewScore):
    """With the `received_at` of the version that you read, the marks are refused if it has been replaced."""

    received_at: AwareDatetime = optional()


@router.get("problems/{name}/report", response=ReportRequest, auth=ANYONE)
def get_report_request(request: HttpRequest, name: str, event: str | None = None) -> dict[str, Any]:
    return _request(request, readable_problem(visitor(request), find_event(event), name))


@router.put("problems/{name}/report", response=ReportRequest, auth=ORGANISERS)
def ask_for_a_report(
    request: HttpRequest, name: str, body: NewReportRequest, event: str | None = None
) -> Any:
    problem = _problem(event, name)
    stored = ReportRules.objects.filter(problem=problem).first()
    form = filled(ReportRulesForm(initial={"instructions": stored.instructions if stored else ""}), body)
    reports.ask(problem, person_of(request), **form.cleaned_data)
    return _request(request, problem)


@router.delete("problems/{name}/report", response=NO_CONTENT, auth=ORGANISERS)
def stop_asking_for_a_report(request: HttpRequest, name: str, event: str | None = None) -> None:
    reports.stop_asking(_problem(event, name), person_of(request))


@router.put("problems/{name}/report/rubric", response=ReportRequest, auth=ORGANISERS)
def replace_report_rubric(request: HttpRequest, name: str, body: NewRubric, event: str | None = None) -> Any:
    problem = _problem(event, name)
    rubrics.replace(problem.event, body.criteria(), person_of(request), problem)
    return _request(request, problem)


@router.post("problems/{name}/report/release", response=ReportRequest, auth=ORGANISERS)
def release_marks(request: HttpRequest, name: str, event: str | None = None) -> dict[str, Any]:
    """Teams see their marks, which count from now on."""
    reports.release(problem := _problem(event, name), person_of(request))
    return _request(request, problem)


@router.post("problems/{name}/report/withdraw", response=ReportRequest, auth=ORGANISERS)
def withdraw_marks(request: HttpRequest, name: str, event: str | None = None) -> dict[str, Any]:
    reports.withdraw(problem := _problem(event, name), person_of(request))
    return _request(request, problem)


@router.get("me/reports/{name}", response=OwnReport)
def get_my_report(request: HttpRequest, name: str, event: str | None = None) -> SimpleNamespace:
    person = person_of(request)
    if report := reports.of(person, readable_problem(person, find_event(event), name)):
        return _own(report)
    raise HttpError(404, "Your team has handed in no report on this problem.")


@router.post("me/reports/{name}", response=OwnReport)
def hand_in_a_report(
    request: HttpRequest,
    name: str,
    file: File[UploadedFile],
    event: str | None = None,
    accept_lateness: bool = False,
) -> SimpleNamespace:
    """It replaces the team's earlier one. If that would make the report later, it needs `accept_lateness`."""
    person = person_of(request)
    problem = readable_problem(person, find_event(event), name)
    form = checked(ReportForm({"accept_lateness": accept_lateness}, request.FILES))
    return _own(reports.hand_in(person, problem, received_at=received_at(request), **form.cleaned_data))


@router.get("marking", response=ReportsToMark)
def list_reports(
    request: HttpRequest, event: str | None = None, problem: str | None = None, page: int = 1
) -> dict[str, Any]:
    """For markers. Those left to mark come first, and teams with which you have a conflict are left out."""
    person, found = person_of(request), find_event(event)
    rows, deadlines = marking.open_to(person, found), Deadlines(found)
    if problem:
        rows = rows.filter(problem=readable_problem(person, found, problem))
    reply = paged("reports", rows.prefetch_related("score__marks", "problem__criteria"), page)
    listed = [_record(one, deadlines, points=marking.points(one)) for one in reply["reports"]]
    return reply | {"reports": listed, "left": marking.left(rows).count()}


@router.get("marking/{int:number}", response=ReportSheet)
def get_report(request: HttpRequest, number: int, event: str | None = None) -> SimpleNamespace:
    report = marking.find(person_of(request), find_event(event), number)
    return _record(
        report,
        Deadlines(report.problem.event),
        points=marking.points(report),
        file=report.files.get(is_current=True),
        rubric=rubrics.of(report.problem.event, report.problem),
        sheet=marking.sheet_of(report),
    )


@router.put("marking/{int:number}/marks", response=ReportSheet)
def mark_report(request: HttpRequest, number: int, body: NewReportMarks, event: str | None = None) -> Any:
    """One mark for each criterion. Changing a mark needs a `reason`. Feedback that is left out stays."""
    marker, found = person_of(request), find_event(event)
    report = marking.find(marker, found, number)
    # JSON's times end at the millisecond.
    if body.received_at and abs((body.received_at - report.received_at).total_seconds()) >= 0.001:
        raise Refused(marking.NEW_VERSION)
    form = ScoreForm(criteria=rubrics.of(found, report.problem), given=marking.sheet_of(report))
    marking.mark(marker, report, *body.fill(form).sheet())
    return get_report(request, number, event)


@router.post("marking/{int:number}/conflict", response=NO_CONTENT)
def declare_a_markers_conflict(
    request: HttpRequest, number: int, body: OwnConflict, event: str | None = None
) -> None:
    marker = person_of(request)
    team = marking.find(marker, find_event(event), number).team
    jury.declare_conflict(marker, team, filled(OwnConflictForm(), body).cleaned_data["reason"], marker)


def _problem(slug: str | None, name: str) -> Problem:
    return get_object_or_404(find_event(slug).problems, name=name)


def _request(request: HttpRequest, problem: Problem) -> dict[str, Any]:
    sees_all = getattr(request.user, "is_organiser", False)
    rubric = problem.criteria.all() if sees_all else rubrics.of(problem.event, problem)
    return vars(reports.rules_of(problem)) | {"rubric": rubric}


def _record(report: Report, deadlines: Deadlines, **details: Any) -> SimpleNamespace:
    days_late = deadlines.days_late(report.problem, report.team_id, report.received_at)
    return SimpleNamespace(report=report, days_late=days_late, **details)


def _own(report: Report) -> SimpleNamespace:
    deadlines = Deadlines(report.problem.event)
    return _record(report, deadlines, files=report.files.all(), result=reports.result(report))
