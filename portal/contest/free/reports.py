"""Asking for a report on a problem, receiving it, and releasing its marks."""

import dataclasses
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import Http404
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Person, Team
from portal.contest.free import entries, rubrics
from portal.contest.models import BoardRules, FreeFile, JuryScore, Problem, storage
from portal.contest.models.free_routine import MarkChange
from portal.contest.models.reports import Report, ReportRules
from portal.contest.rules import allowances, entrants, locks, report_points
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.phases import format_time


@dataclasses.dataclass(frozen=True)
class Result:
    """What a team may know of its marks. It names no marker."""

    points: Decimal
    marks: list[dict[str, Any]]
    feedback: str
    changes: list[dict[str, Any]]  # Since the release.


def rules_of(problem: Problem) -> ReportRules:
    if rules := ReportRules.objects.filter(problem=problem).first():
        return rules
    raise Http404(f"“{problem}” asks for no report.")


@transaction.atomic
def ask(problem: Problem, actor: Person, *, points: Decimal, instructions: str) -> ReportRules:
    """Ask for a report, or change what is asked."""
    lock(problem)
    rules, is_new = ReportRules.objects.get_or_create(problem=problem, defaults={"points": points})
    if rules.released_at and points != rules.points:
        raise Refused("The marks are released. Withdraw them before you change what the report is worth.")
    rules.points, rules.instructions = points, instructions
    rules.save()
    if is_new:
        rubrics.set_default(problem.event, problem)
    audit.record(actor, "report.asked_for", f"{problem.name}, {points} points", event=problem.event)
    return rules


@transaction.atomic
def stop_asking(problem: Problem, actor: Person) -> None:
    lock(problem)
    if problem.reports.exists():
        raise Refused("Reports have been handed in, so they stay. To leave them out, give them 0 points.")
    rules_of(problem).delete()
    problem.criteria.all().delete()
    audit.record(actor, "report.no_longer_asked_for", problem.name, event=problem.event)


@transaction.atomic
def release(problem: Problem, actor: Person) -> None:
    """From now on a team sees its marks as soon as they are saved, and they count."""
    lock(problem)
    rules = rules_of(problem)
    if not rules.released_at:
        rules.released_at = timezone.now()
        rules.save()
        audit.record(actor, "report.marks_released", problem.name, event=problem.event)
        earned = report_points.of([problem])[problem.pk].teams
        announce(problem, [team for team, own in earned.items() if own.points is not None], "is marked")


@transaction.atomic
def withdraw(problem: Problem, actor: Person) -> None:
    lock(problem)
    rules = rules_of(problem)
    if rules.released_at:
        rules.released_at = None
        rules.save()
        audit.record(actor, "report.marks_withdrawn", problem.name, event=problem.event)


def announce(problem: Problem, teams: list[int], news: str) -> None:
    text = "The marks and the feedback are under Report, on the problem's page."
    entrants.notify(problem.event, teams, f"Your report on “{problem}” {news}", text)


def lock(problem: Problem) -> None:
    locks.lock(problem)
    locks.require_unpublished(problem.event)


def of(person: Person, problem: Problem) -> Report | None:
    return problem.reports.filter(team__registrations__person=person).first()


def result(report: Report) -> Result | None:
    """None until the report is marked and the marks are released."""
    asked = report_points.of([report.problem], report.team_id)[report.problem_id]
    earned = asked.teams[report.team_id]
    if earned.points is None or earned.marks is None:
        return None
    changes = MarkChange.objects.filter(
        score__report=report, changed_at__gte=rules_of(report.problem).released_at or timezone.now()
    )
    return Result(
        earned.points,
        [
            {"name": name, "weight": weight, "points": mark}
            for (name, weight), mark in zip(asked.rubric, earned.marks, strict=True)
        ],
        JuryScore.objects.get(report=report).feedback,
        [dict(each) for each in changes.values("changed_at", "summary", "reason")],
    )


def why_cannot_hand_in(person: Person, problem: Problem) -> str:
    try:
        _require_open(problem, entrants.approved_team(person, problem.event), timezone.now())
    except Refused as refusal:
        return str(refusal)
    return ""


def would_be_later(report: Report, at: datetime) -> bool:
    """Whether a new version would be more days late than the one that it replaces."""
    deadlines = Deadlines(report.problem.event)
    old, new = (deadlines.days_late(report.problem, report.team_id, one) for one in (report.received_at, at))
    return new > old


def hand_in(
    person: Person,
    problem: Problem,
    file: "UploadedFile[Any]",
    *,
    accept_lateness: bool = False,
    received_at: datetime | None = None,
) -> Report:
    """The new file replaces the team's earlier one, which is kept. The same bytes again change nothing."""
    received_at, team = received_at or timezone.now(), entrants.approved_team(person, problem.event)
    _require_open(problem, team, received_at)
    content = storage.Incoming.of(file)
    new = entries.new_file(FreeFile.Kind.REPORT, file.name or "", content, received_at)
    allowances.require_for_report(team, content)  # Before the file takes any disk.
    content.store()
    with transaction.atomic():
        locks.lock(problem)
        _require_open(problem, team, received_at)
        entrants.freeze_members(team, person)
        allowances.require_for_report(team, content)
        report, _ = problem.reports.get_or_create(team=team, defaults={"received_at": received_at})
        current = report.files.filter(is_current=True)
        if current.filter(sha256=content.sha256).exists():
            return report
        if would_be_later(report, received_at) and not accept_lateness:
            raise Refused(
                "This version would make your report later than it is, which may cost points or late days. "
                "Nothing was saved. To replace it even so, accept the lateness."
            )
        current.update(is_current=False)
        new.report, report.received_at = report, received_at
        new.save()
        report.save()
    return report


def _require_open(problem: Problem, team: Team, at: datetime) -> None:
    event, dates = problem.event, Deadlines(problem.event).dates(problem, team.pk)
    asked = report_points.of([problem], team.pk).get(problem.pk)
    if asked is None:
        raise Refused(f"“{problem}” asks for no report.")
    if BoardRules.of(event).published_at:
        raise Refused("The results are published, so no more reports are taken.")
    if not problem.is_open:
        raise Refused("This problem isn't open.")
    if at < dates.opens_at:
        raise Refused(f"Reports are taken from {format_time(dates.opens_at, event)}.")
    if at >= dates.closes_at:
        raise Refused(f"Reports closed on {format_time(dates.closes_at, event)}.")
    if team.pk in asked.teams and asked.teams[team.pk].points is not None:
        raise Refused("Your report is marked, so it can't be replaced.")
