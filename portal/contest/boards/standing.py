"""What counts for each team in each problem that has points, as one audience may see it.

Each process keeps the last standing, and reads again only what the triggers say has changed since. A frozen
standing is made of the visible entries alone, so nothing in it can depend on a hidden one.
"""

import dataclasses
import functools
import itertools
import operator
import threading
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from django.db.models import CharField, Exists, OuterRef, QuerySet
from django.db.models.functions import Cast

from accounts.models import Team
from portal.contest.boards import caching, triggers
from portal.contest.formats import standing
from portal.contest.formats.points import ZERO, Facts, Scheme
from portal.contest.formats.scoring import Scoring
from portal.contest.formats.standing import Cell, Entry, MarkedReport, Tally, Terms, Work
from portal.contest.models import BoardRevision, Disqualification, PointsScheme, Problem, Submission
from portal.contest.models.reports import ReportRules
from portal.contest.rules import report_points
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.visibility import Audience

MOST_LISTED = 200  # If more teams than this have changed, all are read again.
AS_TEXT = Cast("revision", CharField())  # Making a UUID of each would take longer than the query.


class Row(NamedTuple):
    rank: int
    tied: bool
    name: str  # The team's name or pseudonym. Show this, never the team's key.
    is_sample: bool
    total: Decimal
    team_id: int


@dataclasses.dataclass(frozen=True)
class Standing:
    """Threads share it, so nobody may change it. Only totals and points are for others than their team."""

    problems: list[Problem]  # Those with points, the earliest due first.
    tally: Tally
    rows: list[Row]
    frozen_at: datetime | None
    work: list[Work] = dataclasses.field(repr=False)
    memo: caching.Memo = dataclasses.field(default_factory=caching.Memo, repr=False)

    @property
    def most(self) -> Decimal:
        return self.memo.get("most", lambda: sum((each.terms.most for each in self.work), ZERO))

    @property
    def by_team(self) -> dict[int, Row]:
        return self.memo.get("by team", lambda: {row.team_id: row for row in self.rows})

    def cell(self, problem: Problem, team_id: int) -> Cell | None:
        column = self.tally.columns.get(problem.name)
        return column.cells.get(team_id) if column else None


def has_points(audience: Audience) -> bool:
    """Whether there is a standing. It takes one query, for pages that need no more."""
    own = {"problem": OuterRef("pk")}
    gives = Exists(PointsScheme.objects.filter(**own)) | Exists(
        ReportRules.objects.filter(points__gt=0, **own)
    )
    return Problem.objects.filter(gives, pk__in=[problem.pk for problem in _shown(audience)]).exists()


def of(audience: Audience) -> Standing:
    audience.require_boards()
    kept = _keeper(audience.event.pk, audience.frozen_at, audience.sees_pseudonyms).current(audience)
    # The kept problems are an earlier request's, and may differ in what points don't depend on.
    problems = {problem.pk: problem for problem in audience.tabs}
    return dataclasses.replace(kept, problems=[problems[each.pk] for each in kept.problems])


def own(audience: Audience, team_id: int) -> Tally:
    """A team's points with all its entries, even during a freeze. Its rivals are as the audience sees them.

    Read only that team's cells and total from it.
    """
    seen = of(audience)
    if not seen.frozen_at:
        return seen.tally
    deadlines = Deadlines(audience.event)
    entries = _entries(seen.problems, deadlines, None, [team_id])
    asked = report_points.of(seen.problems, team_id)
    work = [
        Work(
            column.terms,
            entries[problem.pk],
            _marked(problem, asked.get(problem.pk), deadlines, None),
            rivals=column.rivals.of(team_id),
        )
        for problem, column in zip(seen.problems, seen.tally.columns.values(), strict=True)
    ]
    return standing.tally(seen.tally.policy, work, seen.tally.disqualified)


def preview(organiser: Audience, problem: Problem, scheme: Scheme) -> Tally:
    """Everyone's points if the problem had these rules."""
    seen, deadlines = of(organiser), Deadlines(organiser.event)
    work = dict(zip(seen.problems, seen.work, strict=True))
    terms = Terms(problem.name, scheme, Scoring.of(problem.package.manifest))
    if known := work.get(problem):
        work[problem] = known._replace(terms=dataclasses.replace(known.terms, scheme=scheme))
    else:
        work[problem] = Work(terms, _entries([problem], deadlines, None)[problem.pk], {})
    in_order = [work[each] for each in deadlines.in_order(work)]
    return standing.tally(seen.tally.policy, in_order, seen.tally.disqualified, seen.tally)


@dataclasses.dataclass(frozen=True)
class _Read:
    """One problem as it was last read."""

    work: Work
    setting: object  # Its row, the event's, and its revisions but that of the entries.
    lateness: Hashable
    revision: str | None  # Of its entries.
    revisions: Mapping[int, str]  # Of each team's entries.


class _Keeper:
    """One event's standing for all readers who see the same."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.latest: tuple[Hashable, Standing] | None = None
        self.read: dict[int, _Read] = {}

    def current(self, audience: Audience) -> Standing:
        latest, shown = self.latest, _shown(audience)
        key = _key(audience, shown, _revisions(shown))
        if latest and latest[0] == key:
            return latest[1]
        with self.lock:  # After a verdict, every reader would otherwise do the same work at once.
            # These are read before the rows, so that the rows are no older, and again after any wait.
            revisions = _revisions(shown)
            key = _key(audience, shown, revisions)
            if self.latest is None or self.latest[0] != key:
                self.latest = key, self._updated(audience, shown, revisions)
            return self.latest[1]

    def _updated(
        self, audience: Audience, shown: list[Problem], revisions: frozenset[tuple[int, str, str]]
    ) -> Standing:
        event, deadlines = audience.event, Deadlines(audience.event)
        by_problem: dict[int, dict[str, str]] = defaultdict(dict)
        for key, source, revision in revisions:
            if source != triggers.TIMES:
                by_problem[key][source] = revision
        of_entries = {each.pk: by_problem[each.pk].pop(triggers.VERDICTS, None) for each in shown}
        settings = {each: (_setting(audience, each), by_problem[each.pk]) for each in shown}

        read = {each.pk: self.read[each.pk] for each in shown if each.pk in self.read}
        altered = [
            each for each in settings if each.pk not in read or read[each.pk].setting != settings[each]
        ]
        for problem, work in zip(
            altered, _without_entries(altered, deadlines, audience.frozen_at), strict=True
        ):
            old, lateness = read.get(problem.pk), (deadlines.key(problem), _has_points(work))
            if old and old.lateness == lateness:
                work = work._replace(entries=old.work.entries)
                read[problem.pk] = dataclasses.replace(old, work=work, setting=settings[problem])
            else:
                read[problem.pk] = _Read(work, settings[problem], lateness, "unread", {})
        problems = deadlines.in_order(each for each in shown if _has_points(read[each.pk].work))
        judged = [each for each in problems if read[each.pk].revision != of_entries[each.pk]]
        read |= _with_new_entries(judged, read, of_entries, deadlines, audience.frozen_at)

        teams = Team.objects.filter(event=event).only("name", "is_sample").in_bulk()
        out = frozenset(Disqualification.objects.filter(team__event=event).values_list("team", flat=True))
        in_order, earlier = [read[each.pk].work for each in problems], self.latest and self.latest[1].tally
        tally = standing.tally(audience.rules.late_policy, in_order, out, earlier)
        rows = [
            Row(place.rank, place.tied, audience.name(team), team.is_sample, tally.totals[team.pk], team.pk)
            for place in tally.places()
            for team in [teams[place.key]]
        ]
        self.read = read
        # Ties go by the name that is shown: any other order would tell something of a pseudonym's team.
        rows.sort(key=lambda row: (row.rank, row.name.casefold(), row.name))
        return Standing(problems, tally, rows, audience.frozen_at, in_order)


@functools.lru_cache(maxsize=6)
def _keeper(event: int, frozen_at: datetime | None, sees_pseudonyms: bool) -> _Keeper:
    return _Keeper()


def _shown(audience: Audience) -> list[Problem]:
    """A hidden problem counts for organisers no more than for others, so that both have the same totals."""
    return [problem for problem in audience.tabs if problem.is_shown]


def _revisions(problems: Iterable[Problem]) -> frozenset[tuple[int, str, str]]:
    rows = _revisions_of(problems).filter(team_id=BoardRevision.WHOLE)
    return frozenset(rows.values_list("problem_id", "source", AS_TEXT))


def _revisions_of(problems: Iterable[Problem]) -> QuerySet[BoardRevision]:
    return BoardRevision.objects.filter(problem_id__in=[problem.pk for problem in problems])


def _key(audience: Audience, shown: list[Problem], revisions: Hashable) -> Hashable:
    problems = tuple((each.pk, each.title, _setting(audience, each)) for each in shown)
    return revisions, problems, audience.rules.late_policy


def _setting(audience: Audience, problem: Problem) -> Hashable:
    """What a problem's points depend on in the rows that every request reads anyway."""
    event = audience.event
    return (
        problem.name,
        problem.package_file,
        problem.due_at,
        problem.late_until,
        event.ends_at,
        event.time_zone,
    )


def _has_points(work: Work) -> bool:
    return bool(work.terms.scheme or work.terms.report_worth)


def _without_entries(problems: list[Problem], deadlines: Deadlines, before: datetime | None) -> list[Work]:
    if not problems:
        return []
    schemes, asked, found = PointsScheme.of_event(deadlines.event), report_points.of(problems), []
    for problem in problems:
        scheme, written = schemes.get(problem.pk, Scheme()), asked.get(problem.pk)
        scoring = Scoring.of(problem.package.manifest) if scheme or written else Scoring()
        terms = Terms(problem.name, scheme, scoring, written.worth if written else ZERO)
        found.append(Work(terms, {}, _marked(problem, written, deadlines, before)))
    return found


def _marked(
    problem: Problem, written: report_points.Reports | None, deadlines: Deadlines, before: datetime | None
) -> dict[int, MarkedReport]:
    return {
        team: MarkedReport(deadlines.days_late(problem, team, one.received_at), one.points)
        for team, one in (written.teams.items() if written else ())
        if one.points is not None and not (before and one.received_at >= before)
    }


def _with_new_entries(
    problems: list[Problem],
    read: Mapping[int, _Read],
    of_entries: Mapping[int, str | None],
    deadlines: Deadlines,
    before: datetime | None,
) -> dict[int, _Read]:
    """Read the entries of the teams whose revisions have changed, in two queries."""
    now: dict[int, dict[int, str]] = defaultdict(dict)
    rows = _revisions_of(problems).exclude(team_id=BoardRevision.WHOLE)
    for key, team, revision in rows.values_list("problem_id", "team_id", AS_TEXT):
        now[key][team] = revision
    changed = {
        team for each in problems for team, _ in read[each.pk].revisions.items() ^ now[each.pk].items()
    }
    is_all = len(changed) > MOST_LISTED or any(read[each.pk].revision == "unread" for each in problems)
    fresh, found = _entries(problems, deadlines, before, None if is_all else changed), {}
    for key in (problem.pk for problem in problems):
        old = read[key]
        kept = {} if is_all else {team: own for team, own in old.work.entries.items() if team not in changed}
        work = old.work._replace(entries=kept | fresh[key])
        found[key] = dataclasses.replace(old, work=work, revision=of_entries[key], revisions=now[key])
    return found


def _entries(
    problems: list[Problem],
    deadlines: Deadlines,
    before: datetime | None,
    teams: Collection[int] | None = None,
) -> dict[int, dict[int, tuple[Entry, ...]]]:
    """Each team's shortlist, by problem."""
    by_key = {problem.pk: problem for problem in problems}
    rows = Submission.objects.filter(problem__in=by_key).exclude(verdict="")
    rows = rows.filter(received_at__lt=before) if before else rows
    rows = rows if teams is None else rows.filter(team__in=teams)
    values = rows.order_by("problem_id", "team_id").values_list(
        "problem", "team", "pk", "received_at", *Facts._fields
    )
    found: dict[int, dict[int, tuple[Entry, ...]]] = {key: {} for key in by_key}
    for (key, team), own in itertools.groupby(values.iterator(), operator.itemgetter(0, 1)):
        found[key][team] = standing.shortlist(
            Entry(number, at, deadlines.days_late(by_key[key], team, at), Facts(*facts))
            for _, _, number, at, *facts in own
        )
    return found
