"""What a runoff's jobs may ask for, and how long they are likely to take."""

import dataclasses
import math
import random
import statistics
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from portal.contest.formats import cutting, ranking, scoring
from portal.contest.formats.problems.packages import Package
from portal.contest.judging import measuring, placements
from portal.contest.models import Problem, Runoff, RunoffPiece, Submission
from testbed.jobs import coordination, deferrals, site_scheduler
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
        return cutting.cut(whole, costs, self.work_seconds, self.at_once, random.SystemRandom())


@dataclasses.dataclass(frozen=True)
class Outlook:
    seconds: float  # Until the pieces that exist are done.
    further_seconds: float  # What further rounds would add, if they have yet to be planned.


def room(problem: Problem, site: Site | None, wall_seconds: int | None = None) -> Room:
    sites = placements.current(problem) or ([site] if site else [])
    limit = 60 * min((one.longest_job_minutes for one in sites), default=LONGEST_JOB_MINUTES)
    limit = min(limit, wall_seconds or limit)
    if problem.package.manifest.shape.sites > 1:  # Runs across sites take their turns one by one.
        return Room(limit, math.ceil(min(measuring.GATHER_SECONDS, GATHER_SHARE * limit)), 1)
    if site is None or site_scheduler.machine_lock(site):
        return Room(limit, 0, 1)
    shape, slots = problem.package.job_shape, deferrals.most_jobs(site)
    fitting = deferrals.nodes_up(site, shape.gpus) // shape.nodes if site.health.nodes else slots
    return Room(limit, 0, max(1, min(slots, fitting)))


def room_of(runoff: Runoff) -> Room:
    return room(runoff.problem, runoff.site, runoff.wall_seconds)


def costs(package: Package, entries: QuerySet[Submission]) -> cutting.Costs:
    """From what each entry, and the reference beside it, cost the job that gave it its live time."""
    manifest = package.manifest

    def cost(build: float, rounds: Any, spent: Any) -> cutting.Cost:
        count = max(1, len(rounds or ()) // len(manifest.cases))
        if spent:
            return cutting.Cost(build, spent["gates"], spent["rounds"] / count)
        runs = [scoring.process_seconds(one) + RUN_OVERHEAD_SECONDS for one in rounds or ()]
        return cutting.Cost(build, len(manifest.inputs.gate) * RUN_OVERHEAD_SECONDS, sum(runs) / count)

    own, references = {}, []
    parts = (
        f"report__{name}" for name in ("build__seconds", "rounds", "spent", "reference", "reference_spent")
    )
    for key, build, rounds, spent, reference, reference_spent in entries.values_list("pk", *parts).iterator():
        own[key] = cost(BUILD_SECONDS if build is None else build, rounds, spent)
        references.append(cost(0, rounds if reference_spent else reference, reference_spent))
    usual = [statistics.median(column) for column in zip(*references, strict=True)] or [0, 0, 0]
    return cutting.Costs(cutting.Cost(*usual), own)


def entries_of(runoff: Runoff) -> QuerySet[Submission]:
    return Submission.objects.filter(runoff_entries__runoff=runoff)


def likely_contenders(entries: QuerySet[Submission], promoted: int | None) -> tuple[int, ...]:
    """Who would get further rounds if the live times came true."""
    live = {key: ranking.Timed(time or 0, [time or 0]) for key, time in entries.values_list("pk", "seconds")}
    return tuple(ranking.contenders(live, promoted))


def queue_seconds(site: Site | None) -> float:
    """How long the site's scheduler has lately kept a job waiting."""
    jobs = Job.objects.filter(site=site, is_test=False, block=None, submitted_at__isnull=False)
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
    running, waiting = [], []
    for piece in pieces:
        if piece.findings or piece.held:
            continue
        if piece.run and piece.run.started_at:
            is_over = piece.run.is_finished
            running.append(0 if is_over else max(0, pace * piece.likely_seconds - lasted(piece.run)))
        else:
            waiting.append(queue + pace * piece.likely_seconds)
    further: list[float] = []
    if runoff.further_rounds and not any(piece.is_further for piece in pieces):
        keys = likely_contenders(entries_of(runoff), runoff.promoted)
        likely = costs(runoff.problem.package, Submission.objects.filter(pk__in=keys))
        whole = cutting.Piece(keys, range(runoff.rounds, runoff.rounds + runoff.further_rounds))
        further = [queue + pace * one for one in likely.of_series(allowed.cut(whole, likely))]
    at_once = max(allowed.at_once, len(running))
    return Outlook(cutting.elapsed([*running, *waiting], at_once), cutting.elapsed(further, at_once))


def in_words(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 60:
        return "under a minute"
    return f"about {minutes} min" if minutes < 120 else f"about {minutes / 60:.1f} h"
