"""Puts points, lateness and reports together into each team's total. `gridchallenge verify` uses it too."""

import dataclasses
import heapq
import math
import operator
from collections import Counter, defaultdict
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
    rivals: Best | None = None  # The other teams' best times, if the entries are one team's.


class Cell(NamedTuple):
    """One team's points in one problem."""

    points: Decimal  # Of the entry that counts and the report, after the cost of lateness.
    entries: tuple[Entry, ...]
    choice: lateness.Choice | None  # None without a judged entry.
    report: MarkedReport | None
    report_cost: lateness.Cost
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


class Rivals(NamedTuple):
    """A team is compared with the others, or its own entry that wins one case could lower its points."""

    of_most: Best
    of_leaders: Mapping[int, Best]  # Of the teams that have a best time themselves.

    def of(self, team: int) -> Best:
        return self.of_leaders.get(team, self.of_most)


@dataclasses.dataclass(frozen=True)
class Column:
    terms: Terms
    entries: Mapping[int, tuple[Entry, ...]]
    rivals: Rivals  # Empty unless a rule compares with the best team.
    cells: dict[int, Cell]  # Of the teams that have a judged entry or a marked report.
    options: dict[int, tuple[Cell, ...]]  # Their cells for ever more late days and points, from no day.

    def award(self, team: int, facts: Facts) -> Award:
        return points.award(self.terms.scheme, self.terms.scoring, facts, self.rivals.of(team))


@dataclasses.dataclass(frozen=True)
class Tally:
    policy: lateness.Policy
    disqualified: frozenset[int]
    columns: dict[str, Column]  # By problem, the earliest due first.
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
    for work in problems:
        terms, entries, reports, _ = work
        old = before[terms.name] if terms.name in before and before[terms.name].terms == terms else None
        rivals = old.rivals if old and old.entries is entries else _rivals(work, disqualified)
        column = result.columns[terms.name] = Column(terms, entries, rivals, {}, {})
        known = old.options if old and old.rivals == rivals else {}
        for team in entries.keys() | reports.keys():
            own, report, options = entries.get(team, ()), reports.get(team), known.get(team)
            if options is None or options[0].entries is not own or options[0].report != report:
                options = _options(column, team, report, policy)
            column.options[team] = options
            cell = column.cells[team] = options[-1]
            result.totals[team] = result.totals.get(team, ZERO) + cell.points
            result.days_left[team] = result.days_left.get(team, policy.days) - cell.days_spent
    for team in [team for team, days in result.days_left.items() if days < 0]:
        _keep_to_budget(result, team)
    return result


def _keep_to_budget(result: Tally, team: int) -> None:
    columns = [each for each in result.columns.values() if len(each.options.get(team, ())) > 1]
    offers = [{cell.days_spent: cell.points for cell in each.options[team]} for each in columns]
    allotted = lateness.allot(result.policy.days, offers)
    for column, days in zip(columns, allotted, strict=True):
        cell = next(cell for cell in column.options[team] if cell.days_spent == days)
        result.totals[team] -= column.cells[team].points - cell.points
        column.cells[team] = cell
    result.days_left[team] = result.policy.days - sum(allotted)


def _rivals(work: Work, disqualified: Container[int]) -> Rivals:
    if work.rivals is not None or not work.terms.scheme.needs_best:
        return Rivals(work.rivals or {}, {})
    times = defaultdict(list)
    for team, own in work.entries.items():
        on_time = (entry.facts for entry in own if not entry.days_late and team not in disqualified)
        for case, seconds in points.best_of(on_time).items():
            times[case].append((seconds, team))
    firsts = {case: heapq.nsmallest(2, found) for case, found in times.items()}

    def besides(team: int | None) -> Best:
        others = {case: [seconds for seconds, whose in two if whose != team] for case, two in firsts.items()}
        return {case: found[0] for case, found in others.items() if found}

    return Rivals(besides(None), {two[0][1]: besides(two[0][1]) for two in firsts.values()})


def _options(
    column: Column, team: int, report: MarkedReport | None, policy: lateness.Policy
) -> tuple[Cell, ...]:
    entries = column.entries.get(team, ())
    candidates = [
        lateness.Candidate(one.id, one.days_late, column.award(team, one.facts).points) for one in entries
    ]
    latest = max([report.days_late if report else 0, *(entry.days_late for entry in entries)])
    found: list[Cell] = []
    for days in range(min(latest, policy.days) + 1):
        # A late day moves the problem's deadline, so it serves the entry and the report at once.
        choice = lateness.choose(policy, candidates, days)
        earned, cost = choice.counted.points if choice else ZERO, lateness.Cost()
        if report and report.points:
            cost = policy.cost(report.days_late, days)
            earned += cost.taken_from(report.points)
        if not found or earned > found[-1].points:
            found.append(Cell(earned, entries, choice, report, cost, days))
    return tuple(found)


def _times(facts: Facts, subjects: Iterable[str | None]) -> list[float]:
    """Each time, and its ratio to the reference's. What failed or is unknown is infinite."""
    found = []
    for subject in subjects:
        verdict, seconds, reference = facts.of(subject)
        time = seconds if verdict == points.ACCEPTED and seconds else math.inf
        found += [time, time / reference if reference else math.inf]
    return found
