"""The regular routine's boards, as one audience may see them."""

import dataclasses
import functools
from datetime import datetime

from django.db.models import QuerySet

from accounts.errors import Refused
from portal.contest.boards import caching, nominations, reasons
from portal.contest.formats import ranking
from portal.contest.formats.scoring import Scoring
from portal.contest.models import Problem, Result, Runoff, RunoffEntry, Stage, Submission
from portal.contest.rules.visibility import Audience
from testbed.formats.job_results import Verdict

Steps = list[tuple[datetime, float]]
SHOWN = (
    *("verdict", "seconds", "times", "reference_seconds", "is_isolated", "tolerated_load"),
    *("measured_shape", "team__name", "team__is_sample"),
)


@dataclasses.dataclass(frozen=True)
class Row:
    rank: int | None  # None for an entry that failed in a runoff, or is late.
    tied: bool
    name: str  # The team's name or pseudonym. Show this, never the submission's team.
    is_mine: bool
    is_finalist: bool
    submission: Submission
    result: Result
    first: ranking.Timed | None = None  # A contender's times before the further rounds, which `result` has.
    reason: str = ""  # In a runoff: why it ties with the rank above, or doesn't.
    days_late: int = 0


@dataclasses.dataclass(frozen=True)
class Board:
    problem: Problem
    stage: str
    rows: list[Row]
    unranked: list[Row] = dataclasses.field(default_factory=list)  # On a live board, the late results.
    is_provisional: bool = True
    frozen_at: datetime | None = None
    runoff: Runoff | None = None
    stages: tuple[str, ...] = ()  # The stages that the reader may choose from.
    # Shared by all who read this revision of a live board, frozen or not: each key says what it depends on.
    memo: caching.Memo = dataclasses.field(default_factory=caching.Memo, compare=False, repr=False)

    @functools.cached_property
    def scoring(self) -> Scoring:
        if self.runoff and self.runoff.state == Runoff.State.REPLACED:  # It may have had another package.
            return Scoring.read(self.runoff.entries.values_list("report__scoring", flat=True).first())
        return Scoring.of(self.problem.package.manifest)

    @functools.cached_property
    def gpus(self) -> str:
        if not (self.rows and self.problem.package.job_shape.gpus):
            return ""
        if self.runoff:
            return self.runoff.entries.values_list("report__gpu", flat=True).first() or ""
        return str(self.problem.platform.get("GPUs", ""))

    @property
    def is_isolated(self) -> bool:
        return self.memo.get(
            ("isolated", self.frozen_at), lambda: all(row.result.is_isolated for row in self.rows)
        )

    @property
    def tolerated_load(self) -> bool:
        return self.memo.get(
            ("load", self.frozen_at), lambda: any(row.result.tolerated_load for row in self.rows)
        )

    @property
    def other_sites(self) -> list[str]:
        """The sites that agreed with the board's own, and gave some of the times that it shows."""

        def names() -> list[str]:
            agreeing = set(self.problem.agreements.values_list("site__name", flat=True))
            if not agreeing or self.problem.package.manifest.shape.has_peers:
                return []
            results = self.runoff.entries if self.runoff else self.problem.submissions
            shown = results.filter(pk__in=[row.result.pk for row in (*self.rows, *self.unranked)])
            found = shown.values_list("report__site", *(["first_report__site"] if self.runoff else []))
            used = {name for sites in found for joined in sites if joined for name in joined.split(", ")}
            return sorted(used & agreeing - {str(self.runoff.site if self.runoff else self.problem.site)})

        return self.memo.get(("sites", self.frozen_at), names)

    @property
    def contenders(self) -> list[Row]:
        return [row for row in self.rows if row.first]

    @property
    def uses_network(self) -> bool:
        """A run across sites has it only where a node can't keep it to its peers, so the results decide."""
        package = self.problem.package
        return not self.is_isolated if package.manifest.shape.has_peers else package.uses_network

    @property
    def lacks_sandbox(self) -> bool:
        """A run with the network doesn't count as isolated either, though it had a sandbox."""
        if self.is_isolated or not self.uses_network:
            return not self.is_isolated
        results = self.runoff.entries if self.runoff else self.problem.submissions

        def any_is_bare() -> bool:
            shown = [row.result.pk for row in self.rows]
            return results.filter(pk__in=shown, report__isolation="none").exists()

        return self.memo.get(("bare", self.frozen_at), any_is_bare)


def stages(problem: Problem, audience: Audience) -> dict[str, Runoff | None]:
    """The boards that the audience may see, in the order that they come about."""
    done = {runoff.stage: runoff for runoff in problem.runoffs.filter(state=Runoff.State.DONE)}
    seen = {stage: done[stage] for stage in Stage.values if stage in done and audience.sees(done[stage])}
    return {Stage.LIVE.value: None} | seen


def board(problem: Problem, audience: Audience, stage: str | None = None) -> Board:
    """By default the final once it is published, and the live board until then."""
    audience.require_boards()
    available = stages(problem, audience)
    if not stage:
        stage = Stage.FINAL if audience.rules.published_at and Stage.FINAL in available else Stage.LIVE
    if stage not in available:
        raise Refused(f"There is no {stage} board to show. There is: {', '.join(available)}.")
    runoff = available[stage]
    chosen = of_runoff(runoff, audience) if runoff else live(problem, audience)
    return dataclasses.replace(chosen, stages=tuple(available))


def live(problem: Problem, audience: Audience) -> Board:
    """Each team's best on-time entry, fastest first, and its best late one. Equal times share a rank."""
    deadlines, finalists = audience.deadlines, _finalists(problem, audience)
    memo = caching.memo(problem).get(("dates", deadlines.key(problem)), caching.Memo)

    def best(entries: QuerySet[Submission]) -> QuerySet[Submission]:
        fastest = nominations.fastest(entries, audience.event).select_related("team")
        return fastest.only("problem", "received_at", *SHOWN)

    def ranked() -> list[tuple[ranking.Place[int], Submission]]:
        entries = {entry.pk: entry for entry in best(_counted(problem, audience))}
        places = ranking.by_time({key: entry.seconds or 0 for key, entry in entries.items()})
        return [(place, entries[place.key]) for place in places]

    def by_team() -> dict[int, Row]:
        return {
            entry.team_id: _row(place, entry, entry, audience, finalists, is_shared=True)
            for place, entry in memo.get(("ranked", audience.frozen_at), ranked)
        }

    def late() -> dict[int, Row]:
        if not problem.has_deadline:
            return {}
        entries = best(_visible(problem, audience).exclude(deadlines.on_time(problem)))
        return {
            entry.team_id: dataclasses.replace(
                _row(None, entry, entry, audience, set(), is_shared=True),
                days_late=deadlines.days_late(problem, entry.team_id, entry.received_at),
            )
            for entry in sorted(entries, key=lambda entry: entry.seconds or 0)
        }

    def marked(rows: dict[int, Row]) -> list[Row]:
        if audience.team_id in rows:
            rows = rows | {audience.team_id: dataclasses.replace(rows[audience.team_id], is_mine=True)}
        return list(rows.values())

    key = (audience.frozen_at, audience.sees_pseudonyms)
    rows, unranked = memo.get(("rows", *key, frozenset(finalists)), by_team), memo.get(("late", *key), late)
    return Board(problem, Stage.LIVE, marked(rows), marked(unranked), frozen_at=audience.frozen_at, memo=memo)


def of_runoff(runoff: Runoff, audience: Audience) -> Board:
    """Ranks are worked out on each reading, so a disqualified team takes nobody's place."""
    standing = runoff.entries.filter(submission__team__disqualification=None).exclude(verdict="")
    light = standing.select_related("submission__team").defer("report", "first_report", "submission__report")
    entries = {entry.pk: entry for entry in light}
    accepted = {key: entry for key, entry in entries.items() if entry.verdict == Verdict.ACCEPTED}
    further = {key: entry.timed for key, entry in accepted.items() if entry.is_contender}
    places = ranking.interleaved(
        {key: entry.first_timed for key, entry in accepted.items()}, further, runoff.rules
    )
    ranked = [(place.rank, accepted[place.key]) for place in places]
    said = reasons.of(runoff, [(rank, audience.name(entry.submission.team), entry) for rank, entry in ranked])
    finalists = _finalists(runoff.problem, audience)

    def row(place: ranking.Place[int] | None, entry: RunoffEntry, reason: str) -> Row:
        plain = _row(place, entry.submission, entry, audience, finalists)
        return dataclasses.replace(
            plain, first=entry.first_timed if entry.is_contender else None, reason=reason
        )

    return Board(
        runoff.problem,
        runoff.stage,
        rows=[row(place, accepted[place.key], reason) for place, reason in zip(places, said, strict=True)],
        unranked=[
            row(None, entry, reasons.FAILED_FURTHER if entry.is_contender else "")
            for key, entry in entries.items()
            if key not in accepted
        ],
        is_provisional=not (audience.rules.published_at or (finalists and runoff.stage == Stage.PROMOTION)),
        runoff=runoff,
    )


def history(board: Board, audience: Audience, leaders: int = 5) -> list[tuple[str, Steps]]:
    """For the leading teams, and the reader's own: when each improved on its best time, and to what."""

    def of(rows: list[Row]) -> list[tuple[str, Steps]]:
        teams = tuple(row.submission.team_id for row in rows)
        key = ("history", audience.frozen_at, teams)
        steps = board.memo.get(key, lambda: _improvements(_counted(board.problem, audience), teams))
        return [(row.name, steps[row.submission.team_id]) for row in rows]

    return of(board.rows[:leaders]) + of([row for row in board.rows[leaders:] if row.is_mine])


def _improvements(entries: QuerySet[Submission], teams: tuple[int, ...]) -> dict[int, Steps]:
    steps: dict[int, Steps] = {team: [] for team in teams}
    timed = entries.filter(team__in=teams).exclude(seconds=None).order_by()
    for at, team, seconds in sorted(timed.values_list("received_at", "team", "seconds")):
        if seconds is not None and (not steps[team] or seconds < steps[team][-1][1]):
            steps[team].append((at, seconds))
    return steps


def _counted(problem: Problem, audience: Audience) -> QuerySet[Submission]:
    return _visible(problem, audience).filter(audience.deadlines.on_time(problem))


def _visible(problem: Problem, audience: Audience) -> QuerySet[Submission]:
    entries = problem.submissions.all()
    return entries.filter(received_at__lt=audience.frozen_at) if audience.frozen_at else entries


def _finalists(problem: Problem, audience: Audience) -> set[int]:
    finalists = problem.finalists.all()
    if audience.frozen_at:  # Who was promoted since then gives away what the freeze hides.
        finalists = finalists.filter(promoted_at__lt=audience.frozen_at)
    return set(finalists.values_list("team", flat=True))


def _row(
    place: ranking.Place[int] | None,
    submission: Submission,
    result: Result,
    audience: Audience,
    finalists: set[int],
    *,
    is_shared: bool = False,
) -> Row:
    return Row(
        rank=place.rank if place else None,
        tied=bool(place and place.tied),
        name=audience.name(submission.team),
        is_mine=not is_shared and submission.team_id == audience.team_id,
        is_finalist=submission.team_id in finalists,
        submission=submission,
        result=result,
    )
