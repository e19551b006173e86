"""What a runoff's jobs may ask for, and how long they are likely to take."""

import dataclasses
import math
import random
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from portal.contest.formats import cutting, ranking, scoring
from portal.contest.formats.entry_shapes import EntryShape, Share
from portal.contest.formats.problems.packages import Package
from portal.contest.judging import like_sites, measuring, placements
from portal.contest.models import Problem, Runoff, RunoffPiece, Submission
from testbed.jobs import coordination, lanes, site_scheduler
from testbed.models import Job, Run, Site
from testbed.models.sites import LONGEST_JOB_MINUTES

# For an entry whose report doesn't say: what a run costs beside its own time, and a build.
RUN_OVERHEAD_SECONDS, BUILD_SECONDS = 0.5, 2
GATHER_SHARE = 1 / 3  # Of a job across sites: how long its nodes may wait for the others'.
SAMPLES = 20  # How many recent jobs tell how long a site's queue is.


@dataclasses.dataclass(frozen=True)
class Room:
    """What its sites allow one of a runoff's jobs."""

    job_seconds: int
    gather_seconds: int  # 0 on one site.
    at_once: int
    nodes: int = 1  # Of one job, unless its entries have a shape.
    # With a pool: each entry's shape, and what a job on such nodes takes of their sites.
    shapes: Mapping[int, EntryShape] = dataclasses.field(default_factory=dict)
    demands: Mapping[tuple[Share, ...], cutting.Demand] = dataclasses.field(default_factory=dict)
    other_sites: tuple[Site, ...] = ()  # Those that agree with its own, and may run its jobs too.

    @property
    def work_seconds(self) -> int:
        barrier = self.gather_seconds + coordination.BARRIER_SLACK_SECONDS if self.gather_seconds else 0
        return max(1, self.job_seconds - barrier)

    def wall_seconds(self, package: Package, piece: cutting.Piece, likely_seconds: float) -> int:
        """What a piece asks for. Less than the limit if that is enough for every run to reach its own."""
        rounds = len(piece.rounds) + cutting.YARDSTICKS
        longest = measuring.longest_seconds(package, len(piece.entries), rounds)
        # The entries' limits don't bind a slow generator or checker.
        return min(self.work_seconds, max(longest, math.ceil(2 * likely_seconds)))

    def cut(self, whole: cutting.Piece, costs: cutting.Costs) -> list[cutting.Piece]:
        """A job has one shape. The shapes take turns round by round, so that a drift meets them all."""
        chance, groups = random.SystemRandom(), defaultdict(list)
        for key in whole.entries:
            groups[self._shape([key]).digest].append(key)
        parts = []
        for keys in groups.values():
            at_once = round(1 / max(self.demand(keys).values()))
            parts += cutting.cut(
                cutting.Piece(tuple(keys), whole.rounds), costs, self.work_seconds, at_once, chance
            )
        if len(groups) < 2:
            return parts
        return sorted(chance.sample(parts, len(parts)), key=lambda part: part.rounds.start)

    def demand(self, entries: Iterable[int]) -> cutting.Demand:
        return self.demands.get(self._shape(entries).shares) or {0: 1 / self.at_once}

    def nodes_of(self, entries: Iterable[int]) -> int:
        return self._shape(entries).nodes or self.nodes

    def _shape(self, entries: Iterable[int]) -> EntryShape:
        """A piece may still list an entry that has been taken out."""
        return next((self.shapes[key] for key in entries if key in self.shapes), EntryShape())


@dataclasses.dataclass(frozen=True)
class Outlook:
    seconds: float  # Until the pieces that exist are done.
    further_seconds: float  # What further rounds would add, if they have yet to be planned.


def room(
    problem: Problem,
    site: Site | None,
    wall_seconds: int | None = None,
    entries: QuerySet[Submission] | None = None,
) -> Room:
    sites = placements.current(problem) or ([site] if site else [])
    limit = 60 * min((one.longest_job_minutes for one in sites), default=LONGEST_JOB_MINUTES)
    limit = min(limit, wall_seconds or limit)
    settings, shape = problem.package.manifest.shape, problem.package.job_shape
    if not settings.has_peers:
        return Room(limit, 0, _at_once(site, shape.nodes, shape.gpus) if site else 1, shape.nodes)
    gather_seconds = math.ceil(min(measuring.GATHER_SECONDS, GATHER_SHARE * limit))
    if not settings.pool or entries is None:  # Runs across the same sites take their turns one by one.
        return Room(limit, gather_seconds, 1, shape.nodes * (1 if settings.pool else settings.sites))
    # A change of the pool that would move an entry rejudges it, so it gets the shape of its live time.
    shapes = {key: EntryShape.read(one) for key, one in entries.values_list("pk", "measured_shape")}
    by_key = {one.pk: one for one in sites}

    def demand(shares: tuple[Share, ...]) -> cutting.Demand:
        if len(shares) == 1 and (own := by_key.get(shares[0].key)):
            return {own.pk: 1 / _at_once(own, shares[0].nodes, shape.gpus)}
        return {share.key: 1 for share in shares}

    demands = {shares: demand(shares) for shares in {one.shares for one in shapes.values()}}
    at_once = max((round(1 / share) for one in demands.values() for share in one.values()), default=1)
    return Room(limit, gather_seconds, at_once, 1, shapes, demands)


def room_of(runoff: Runoff) -> Room:
    own = room(runoff.problem, runoff.site, runoff.wall_seconds, entries_of(runoff))
    if runoff.closes_site:  # The other sites stay open to participants.
        return own
    others = {site: room(runoff.problem, site) for site in like_sites.of(runoff.problem)}
    others = {site: there for site, there in others.items() if there.job_seconds >= own.job_seconds}
    at_once = own.at_once + sum(there.at_once for there in others.values())
    return dataclasses.replace(own, at_once=at_once, other_sites=tuple(others))


def _at_once(site: Site, nodes: int, gpus: int) -> int:
    job = Job(node_count=nodes, gpus=gpus, alone=True)
    return 1 if site_scheduler.machine_lock(site) else lanes.of(site, job).count


def costs(package: Package, entries: QuerySet[Submission]) -> cutting.Costs:
    """From what each entry, and the reference beside it, cost the job that gave it its live time."""
    manifest = package.manifest

    def cost(build: float, rounds: Any, spent: Any) -> cutting.Cost:
        count = max(1, len(rounds or ()) // len(manifest.cases))
        if spent:
            return cutting.Cost(build, spent["gates"], spent["rounds"] / count)
        runs = [scoring.process_seconds(one) + RUN_OVERHEAD_SECONDS for one in rounds or ()]
        return cutting.Cost(build, len(manifest.inputs.gate) * RUN_OVERHEAD_SECONDS, sum(runs) / count)

    own, references = {}, {}
    parts = (
        f"report__{name}" for name in ("build__seconds", "rounds", "spent", "reference", "reference_spent")
    )
    for key, build, rounds, spent, reference, reference_spent in entries.values_list("pk", *parts).iterator():
        own[key] = cost(BUILD_SECONDS if build is None else build, rounds, spent)
        references[key] = cost(0, rounds if reference_spent else reference, reference_spent)
    if manifest.shape.pool and manifest.inputs.fragments:  # More nodes make them sooner. A yardstick is one.
        return cutting.Costs(cutting.Cost(0, 0, 0), own, references)
    usual = [statistics.median(column) for column in zip(*references.values(), strict=True)] or [0, 0, 0]
    return cutting.Costs(cutting.Cost(*usual), own)


def entries_of(runoff: Runoff) -> QuerySet[Submission]:
    return Submission.objects.filter(runoff_entries__runoff=runoff)


def likely_contenders(entries: QuerySet[Submission], promoted: int | None) -> tuple[int, ...]:
    """Who would get further rounds if the live times came true."""
    live = {key: ranking.Timed(time or 0, [time or 0]) for key, time in entries.values_list("pk", "seconds")}
    return tuple(ranking.contenders(live, promoted))


def queue_seconds(site: Site | None) -> float:
    """How long the site's scheduler has lately kept a job waiting."""
    jobs = Job.objects.filter(site=site, is_test=False, block=None, shared=None, submitted_at__isnull=False)
    recent = jobs.order_by("-submitted_at").values_list("submitted_at", "started_at")[:SAMPLES]
    waits = [(started - sent).total_seconds() for sent, started in recent if sent and started]
    return statistics.median(waits or [0])


def lasted(run: Run) -> float:
    """How long a run has worked, without its waits."""
    if run.is_finished and not run.is_multi_site:
        job = run.leader
        return job.node_seconds / job.node_count
    return ((run.finished_at or timezone.now()) - run.started_at).total_seconds() if run.started_at else 0


def outlook(runoff: Runoff, pieces: list[RunoffPiece]) -> Outlook:
    """The pieces that are done show how far off the estimates are."""
    done = [(piece.findings["seconds"], piece.likely_seconds) for piece in pieces if piece.findings]
    took, expected = sum(one for one, _ in done), sum(one for _, one in done)
    pace = took / expected if took and expected else 1
    allowed, queue = room_of(runoff), queue_seconds(runoff.site)
    started = sum(bool(piece.run and piece.run.started_at and not piece.findings) for piece in pieces)
    allowed = dataclasses.replace(allowed, at_once=max(allowed.at_once, started))
    running, waiting = [], []
    for piece in pieces:
        if piece.findings or piece.held:
            continue
        demand = allowed.demand(piece.entries)
        if piece.run and piece.run.started_at:
            is_over = piece.run.is_finished
            running.append(
                (0 if is_over else max(0, pace * piece.likely_seconds - lasted(piece.run)), demand)
            )
        else:
            waiting.append((queue + pace * piece.likely_seconds, demand))
    further: list[cutting.Job] = []
    if runoff.further_rounds and not any(piece.is_further for piece in pieces):
        keys = likely_contenders(entries_of(runoff), runoff.promoted)
        likely = costs(runoff.problem.package, Submission.objects.filter(pk__in=keys))
        whole = cutting.Piece(keys, range(runoff.rounds, runoff.rounds + runoff.further_rounds))
        parts = allowed.cut(whole, likely)
        further = [
            (queue + pace * seconds, allowed.demand(part.entries))
            for part, seconds in zip(parts, likely.of_series(parts), strict=True)
        ]
    return Outlook(cutting.elapsed([*running, *waiting]), cutting.elapsed(further))


def in_words(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 60:
        return "under a minute"
    return f"about {minutes} min" if minutes < 120 else f"about {minutes / 60:.1f} h"
