"""Why a team has the points that it has. The numbers are the standing's own."""

import dataclasses
import itertools
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Count
from django.utils import timezone

from portal.contest.boards import late_notices, standing
from portal.contest.formats import lateness, points_words
from portal.contest.formats.points import ZERO, Award, Facts
from portal.contest.formats.standing import Cell, Column, Entry
from portal.contest.models import Problem, Submission
from portal.contest.rules import report_points
from portal.contest.rules.deadlines import Dates
from portal.contest.rules.visibility import Audience


class Line(NamedTuple):
    rule: str
    case: str | None
    points: Decimal
    most: Decimal
    reason: str
    step: str


@dataclasses.dataclass(frozen=True)
class OfEntry:
    """Before the cost of lateness."""

    points: Decimal
    most: Decimal
    lines: list[Line]
    next_step: str

    @classmethod
    def of(cls, column: Column, award: Award) -> "OfEntry":
        scoring = column.terms.scoring
        lines = [
            Line(
                points_words.rule_in_words(line.rule, scoring),
                line.case,
                line.points,
                line.rule.most,
                points_words.reason(line, scoring),
                points_words.step(line),
            )
            for line in award.lines
        ]
        return cls(award.points, award.most, lines, points_words.next_step(award))

    @property
    def by_rule(self) -> list[tuple[str, list[Line]]]:
        return [(rule, list(own)) for rule, own in itertools.groupby(self.lines, lambda line: line.rule)]


@dataclasses.dataclass(frozen=True)
class OfReport:
    most: Decimal
    is_handed_in: bool
    marks: list[tuple[str, int, int]]  # Each criterion's name, weight and mark, once they are released.
    marked_points: Decimal | None
    days_late: int
    cost: lateness.Cost
    points: Decimal  # After that cost.


@dataclasses.dataclass(frozen=True)
class OfProblem:
    problem: Problem
    dates: Dates
    points: Decimal
    most: Decimal
    rules: list[str]
    counted: Entry | None
    earned: OfEntry | None
    entry_points: Decimal  # After the cost of lateness.
    lateness: str
    days_spent: int
    lacks_days: bool  # More late days would raise its points, but they save more elsewhere.
    waiting: int  # Entries without a verdict.
    follows_best: bool
    report: OfReport | None

    @property
    def lost(self) -> Decimal:
        return self.earned.points - self.entry_points if self.earned else ZERO

    @property
    def takes_entries(self) -> bool:
        return self.problem.is_open and timezone.now() < self.dates.closes_at

    @property
    def is_past_due(self) -> bool:
        return timezone.now() >= self.dates.due_at


@dataclasses.dataclass(frozen=True)
class OfTeam:
    total: Decimal
    most: Decimal
    problems: list[OfProblem]
    policy: lateness.Policy
    days_left: int
    days_for_reports: str

    @property
    def takes_late_entries(self) -> bool:
        return any(one.dates.late_until or one.lateness for one in self.problems)


def of_team(audience: Audience, team_id: int) -> OfTeam:
    """For that team and the staff only: it has the team's entries from during a freeze."""
    tally, deadlines = standing.own(audience, team_id), audience.deadlines
    shown = {problem.name: problem for problem in audience.tabs}
    problems = [shown[name] for name in tally.columns]
    asked = report_points.of(problems, team_id)
    unjudged = Submission.objects.filter(team=team_id, verdict="").order_by()
    waiting = dict(unjudged.values_list("problem").annotate(count=Count("pk")))
    parts = []
    for problem, column in zip(problems, tally.columns.values(), strict=True):
        terms, cell = column.terms, column.cells.get(team_id)
        choice, counted = (cell.choice, cell.counted) if cell and terms.scheme else (None, None)
        rules = terms.scheme.rules if audience.sees_statements else ()
        parts.append(
            OfProblem(
                problem,
                deadlines.dates(problem, team_id),
                points=cell.points if cell else ZERO,
                most=terms.most,
                rules=[points_words.rule_in_words(rule, terms.scoring) for rule in rules],
                counted=counted,
                earned=OfEntry.of(column, column.award(team_id, counted.facts)) if counted else None,
                entry_points=choice.counted.points if choice else ZERO,
                lateness=choice.reason if choice else "",
                days_spent=cell.days_spent if cell else 0,
                lacks_days=cell is not None and cell is not column.options[team_id][-1],
                waiting=waiting.get(problem.pk, 0),
                follows_best=terms.scheme.needs_best,
                report=_of_report(asked[problem.pk], team_id, cell) if problem.pk in asked else None,
            )
        )
    total, most = tally.totals.get(team_id, ZERO), sum((part.most for part in parts), ZERO)
    left = tally.days_left.get(team_id, tally.policy.days)
    return OfTeam(total, most, parts, tally.policy, left, late_notices.for_reports(audience, tally, team_id))


def of_entry(audience: Audience, entry: Submission) -> tuple[OfEntry, Cell] | None:
    """What a judged entry earns, and its team's cell, if the problem has rules."""
    if not (entry.verdict and audience.sees_boards and standing.has_points(audience)):
        return None
    column = standing.own(audience, entry.team_id).columns.get(entry.problem.name)
    cell = column.cells.get(entry.team_id) if column and column.terms.scheme else None
    if not (column and cell and cell.choice):
        return None
    facts = Facts(entry.verdict, entry.seconds, entry.reference_seconds, entry.case_facts)
    return OfEntry.of(column, column.award(entry.team_id, facts)), cell


def _of_report(asked: report_points.Reports, team_id: int, cell: Cell | None) -> OfReport:
    own = asked.teams.get(team_id)
    if not (own and own.marks and cell and cell.report):
        return OfReport(asked.worth, own is not None, [], None, 0, lateness.Cost(), ZERO)
    marks = [(name, weight, mark) for (name, weight), mark in zip(asked.rubric, own.marks, strict=True)]
    late, marked = cell.report
    return OfReport(asked.worth, True, marks, marked, late, cell.report_cost, cell.report_points or ZERO)
