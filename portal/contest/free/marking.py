"""Marking reports. A report has one set of marks, which any marker may change with a reason."""

from decimal import Decimal
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.shortcuts import get_object_or_404

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person
from portal.contest.formats.marks import Marks, share_of
from portal.contest.free import jury, reports, rubrics, sheets
from portal.contest.models import Criterion, JuryConflict, JuryScore, Mark
from portal.contest.models.reports import Report

MARKED = "marked"
NEW_VERSION = "Nothing was saved: the team has handed in a new version. Read that, and save again."


def of(event: Event) -> QuerySet[Any]:
    """The reports of teams that aren't disqualified, each with its `state`. Those left to mark come first."""
    given = Mark.objects.filter(criterion=OuterRef("pk"), score__report=OuterRef(OuterRef("pk")))
    lacking = Criterion.objects.filter(~Exists(given), problem=OuterRef("problem"), weight__gt=0)
    conflict = JuryConflict.objects.filter(team=OuterRef("team"), juror=OuterRef("score__juror"))
    state = Case(
        When(score=None, then=Value("missing")),
        When(~Q(score__entry_version=F("received_at")), then=Value("outdated")),
        When(Exists(lacking), then=Value("incomplete")),
        When(Exists(conflict), then=Value("conflict")),
        default=Value(MARKED),
    )
    rows = Report.objects.filter(problem__event=event, team__disqualification=None).annotate(state=state)
    ordered = rows.order_by(Case(When(state=MARKED, then=1), default=0), "problem_id", "received_at", "pk")
    return ordered.select_related("team", "problem__event", "problem__report_rules", "score__juror")


def open_to(marker: Person, event: Event) -> QuerySet[Any]:
    if not jury.is_marker(marker, event):
        raise PermissionDenied(
            "Reports are marked by organisers, assistants, and jurors who don't take part."
        )
    return of(event).exclude(team__in=jury.barred_teams(marker, event))


def find(marker: Person, event: Event, number: int) -> Report:
    report: Report = get_object_or_404(open_to(marker, event), pk=number)
    return report


def left(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.exclude(state=MARKED)


def progress(rows: QuerySet[Any]) -> list[dict[str, Any]]:
    """For each problem that has reports: its `name` and `title`, and how many there are and are `left`."""
    problems = rows.order_by("problem_id").values(name=F("problem__name"), title=F("problem__title"))
    return list(problems.annotate(count=Count("pk"), left=Count("pk", filter=~Q(state=MARKED))))


def sheet_of(report: Report) -> JuryScore | None:
    return getattr(report, "score", None)


def points(report: Report) -> Decimal | None:
    """By the marks as they stand, released or not. Prefetch `score__marks` and `problem__criteria`."""
    sheet = sheet_of(report)
    if sheet is None or sheet.entry_version != report.received_at:
        return None
    weights = {each.pk: each.weight for each in report.problem.criteria.all() if each.weight}
    return share_of(report.problem.report_rules.points, sheets.marks_of(sheet), weights)


@transaction.atomic
def mark(marker: Person, report: Report, marks: Marks, feedback: str, reason: str = "") -> None:
    """`report` is as the marker saw it."""
    problem, event = report.problem, report.problem.event
    reports.lock(problem)
    if not open_to(marker, event).filter(pk=report.pk, received_at=report.received_at).exists():
        raise Refused(NEW_VERSION)
    sheet = JuryScore.objects.filter(report=report).first() or JuryScore(report=report)
    is_first = sheet.entry_version != report.received_at
    sheet.feedback, sheet.entry_version = feedback, report.received_at
    change = sheets.save(sheet, marker, rubrics.of(event, problem), marks, reason)
    detail = f"{report}, {problem.name}, team {report.team_id}"
    if change:
        audit.record(marker, "report.mark_changed", f"{detail}. {change}", event=event)
    else:
        audit.record(marker, "report.marked", detail, event=event)
    rules = reports.rules_of(problem)
    if rules.released_at:
        rules.save()  # For the cached standing.
        if is_first or change:
            reports.announce(problem, [report.team_id], "is marked" if is_first else "has new marks")
