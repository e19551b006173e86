"""Puts points, lateness and reports together into each team's total. `gridchallenge verify` uses it too."""

import dataclasses
import math
import operator
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from portal.contest.formats import lateness, points, ranking
from portal.contest.formats.points import ZERO, Award, Best, Facts, Scheme
from portal.contest.formats.scoring import Scoring


class Entry(NamedTuple):
    id: int
    received_at: datetime
    days_late: int
    facts: Facts


class MarkedReport(NamedTuple):
    days_late: int
    points: Decimal  # Before the cost of lateness.


@dataclasses.dataclass(frozen=True)
class Terms:
    """What a problem gives points for."""

    name: str
    scheme: Scheme
    scoring: Scoring
    report_worth: Decimal = ZERO

    @property
    def most(self) -> Decimal:
        return self.scheme.most(self.scoring) + self.report_worth


class Work(NamedTuple):
    """What has been handed in for one problem, by team."""

    terms: Terms
    entries: Mapping[int, tuple[Entry, ...]]  # Each team's `shortlist`.
    reports: Mapping[int, MarkedReport]


class Cell(NamedTuple):
    """One team's points in one problem."""

    points: Decimal  # Of the entry that counts and the report, after the cost of lateness.
    entries: tuple[Entry, ...]
    choice: lateness.Choice | None  # None without a judged entry.
    report: MarkedReport | None
    report_cost: lateness.Cost
    days_before: int  # What the earlier problems left of the budget.
    days_spent: int

    @property
    def counted(self) -> Entry | None:
        return self.entry(self.choice.counted) if self.choice else None

    @property
    def report_points(self) -> Decimal | None:
        return self.report_cost.taken_from(self.report.points) if self.report else None

    @property
    def has_result(self) -> bool:
        """Whether it puts the team in the standing. As on a board, failures alone are shown to nobody."""
        return bool(self.points) or any(entry.facts.verdict == points.ACCEPTED for entry in self.entries)

    def entry(self, priced: lateness.Priced) -> Entry:
        return next(entry for entry in self.entries if entry.id == priced.candidate.entry)


@dataclasses.dataclass(frozen=True)
class Column:
    terms: Terms
    entries: Mapping[int, tuple[Entry, ...]]
    best: Best  # Empty unless a rule compares with the best team.
    cells: dict[int, Cell]  # Of the teams that have a judged entry or a marked report.

    def award(self, facts: Facts) -> Award:
        return points.award(self.terms.scheme, self.terms.scoring, facts, self.best)


@dataclasses.dataclass(frozen=True)
class Tally:
    policy: lateness.Policy
    disqualified: frozenset[int]
    columns: dict[str, Column]  # By problem, in the order in which they draw on late days.
    totals: dict[int, Decimal]
    days_left: dict[int, int]

    def points_of(self, team: int) -> dict[str, Decimal]:
        return {
            name: each.cells[team].points if team in each.cells else ZERO
            for name, each in self.columns.items()
        }

    def places(self) -> list[ranking.Place[int]]:
        """The highest total first. Equal totals share a rank, and their order is for the caller to decide."""
        columns = self.columns.values()
        ranked = [
            team
            for team, total in self.totals.items()
            if team not in self.disqualified
            and (total or any(team in each.cells and each.cells[team].has_result for each in columns))
        ]
        ranked.sort(key=self.totals.__getitem__, reverse=True)
        sharing, ranks = Counter(self.totals[team] for team in ranked), dict[Decimal, int]()
        return [
            ranking.Place(team, ranks.setdefault(self.totals[team], number), sharing[self.totals[team]] > 1)
            for number, team in enumerate(ranked, 1)
        ]


def shortlist(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    """Those of a team's judged entries that could count under some rules, the fastest first.

    No rule gives less for being faster, so an entry is dropped if one that is as late is nowhere slower.
    """
    entries = list(entries)
    subjects = [None, *sorted({case for entry in entries for case in entry.facts.case_facts})]
    kept: list[tuple[list[float], Entry]] = []
    for times, _, entry in sorted((_times(one.facts, subjects), one.received_at, one) for one in entries):
        if not any(
            other.days_late == entry.days_late and all(map(operator.le, faster, times))
            for faster, other in kept
        ):
            kept.append((times, entry))
    return tuple(entry for _, entry in kept)


def tally(
    policy: lateness.Policy,
    problems: Sequence[Work],
    disqualified: frozenset[int],
    earlier: Tally | None = None,
) -> Tally:
    """Give the earliest due problem first. A disqualified team has points, but is never the best team.

    The cells of an `earlier` tally are used again where nothing that they depend on has changed.
    """
    result = Tally(policy, disqualified, {}, {}, {})
    before = (
        earlier.columns
        if earlier and (earlier.policy, earlier.disqualified) == (policy, disqualified)
        else {}
    )
    for terms, entries, reports in problems:
        old = before[terms.name] if terms.name in before and before[terms.name].terms == terms else None
        best = old.best if old and old.entries is entries else _best(terms, entries, disqualified)
        column = result.columns[terms.name] = Column(terms, entries, best, {})
        known = old.cells if old and old.best == best else {}
        for team in entries.keys() | reports.keys():
            own, report = entries.get(team, ()), reports.get(team)
            days = result.days_left.get(team, policy.days)
            cell = known.get(team)
            if cell is None or cell.entries is not own or cell.report != report or cell.days_before != days:
                cell = _cell(column, own, report, policy, days)
            column.cells[team] = cell
            result.totals[team] = result.totals.get(team, ZERO) + cell.points
            result.days_left[team] = days - cell.days_spent
    return result


def _best(terms: Terms, entries: Mapping[int, tuple[Entry, ...]], disqualified: Container[int]) -> Best:
    if not terms.scheme.needs_best:
        return {}
    rivals = (entry for team, own in entries.items() if team not in disqualified for entry in own)
    return points.best_of(entry.facts for entry in rivals if not entry.days_late)


def _cell(
    column: Column,
    entries: tuple[Entry, ...],
    report: MarkedReport | None,
    policy: lateness.Policy,
    days: int,
) -> Cell:
    name, earned, spent, cost = column.terms.name, ZERO, 0, lateness.Cost()
    candidates = [
        lateness.Candidate(name, entry.id, entry.days_late, column.award(entry.facts).points)
        for entry in entries
    ]
    left = policy if days == policy.days else dataclasses.replace(policy, days=days)
    if choice := lateness.choose(left, candidates).choices.get(name):
        earned, spent = choice.counted.points, choice.counted.cost.days
    if report and report.points:
        cost = policy.cost(report.days_late, days)
        earned += cost.taken_from(report.points)
    # A late day moves the problem's deadline, so it serves the entry and the report at once.
    return Cell(earned, entries, choice, report, cost, days, max(spent, cost.days))


def _times(facts: Facts, subjects: Iterable[str | None]) -> list[float]:
    """Each time, and its ratio to the reference's. What failed or is unknown is infinite."""
    found = []
    for subject in subjects:
        verdict, seconds, reference = facts.of(subject)
        time = seconds if verdict == points.ACCEPTED and seconds else math.inf
        found += [time, time / reference if reference else math.inf]
    return found
