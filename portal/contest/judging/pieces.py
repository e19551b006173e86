"""Plans a runoff's pieces, and has each measured in a run of its own."""

import dataclasses
import functools
import random
from collections.abc import Iterable

from django.db import transaction

from accounts.core import work
from portal.contest.formats import cutting, ranking
from portal.contest.judging import estimates, like_sites, measuring, piece_results
from portal.contest.models import Runoff, RunoffPiece, Submission
from portal.contest.rules import locks
from testbed.formats.job_results import Fault, Report
from testbed.jobs import runs
from testbed.jobs.blocks import block_settings
from testbed.models import Job, Run, Site

USED_UP = 0.9  # A run that fails this late has run out of time. Some schedulers end a job a little early.


def plan(runoff: Runoff, entries: Iterable[int], rounds: range) -> None:
    whole = cutting.Piece(tuple(entries), rounds)
    costs = _costs(runoff, whole)
    parts = estimates.room_of(runoff).cut(whole, costs)
    _create(runoff, parts, costs.of_series(parts))


def advance(lease: work.Lease[RunoffPiece]) -> None:
    """The runoff wakes a piece when it may start."""
    piece, runoff = lease.row, lease.row.runoff
    row = RunoffPiece.objects.filter(pk=piece.pk)
    if runoff.state != Runoff.State.RUNNING:
        measuring.cancel_runs(row)  # It may have started just as the runoff was cancelled.
        return
    if piece.held or piece.findings or (runoff.held and piece.run is None):
        return
    if not piece.likely_seconds:  # An earlier release started it.
        row.update(likely_seconds=_costs(runoff, _share(piece)).of(_share(piece), is_alone=True))
    if piece.run is None:
        _start(lease)
    elif _ran_out_of_time(piece.run):
        if not _split(piece, at_least=piece.run.wall_seconds):
            row.update(likely_seconds=piece.run.wall_seconds)  # The next try asks for more, if it may.
            message = (
                f"It ran out of its {piece.run.wall_seconds} s, and can't be split further. Allow longer jobs"
                f" in the settings of {runoff.site}, or disqualify the team."
            )
            measuring.count_fault(lease, Fault(message=message))
    elif report := measuring.await_report(lease):
        if _may_count(runoff, piece.run.leader, report):
            row.update(findings=piece_results.findings(piece.run, report))
        else:
            message = f"It ran on {piece.run.leader.place}, and is repeated on the board's own site."
            measuring.count_fault(lease, Fault(message=message))
    if not row.filter(held=False, findings__isnull=True).exists():
        work.schedule_now(Runoff.objects.filter(pk=runoff.pk))


def _start(lease: work.Lease[RunoffPiece]) -> None:
    piece, runoff = lease.row, lease.row.runoff
    row, room = RunoffPiece.objects.filter(pk=piece.pk), estimates.room_of(runoff)
    entries = list(estimates.entries_of(runoff).filter(pk__in=piece.entries).defer("report"))
    if not entries:
        row.delete()
        return
    piece.entries = [entry.pk for entry in entries]
    # The site's limit may have been lowered since the piece was planned.
    if _costs(runoff, _share(piece)).of(_share(piece), is_alone=True) > room.work_seconds and _split(piece):
        return
    shares = entries[0].shape.shares
    leader = Site.objects.get(pk=shares[0].key) if shares else runoff.site
    wanted, adapt = (
        row.filter(runoff__state=Runoff.State.RUNNING),
        functools.partial(_request, piece, room, leader),
    )
    measuring.start(wanted, runoff.site, runoff.problem.package, entries, rounds=piece.rounds, adapt=adapt)
    lease.again_in(measuring.RECHECK_SECONDS)


def _request(piece: RunoffPiece, room: estimates.Room, leader: Site, request: runs.Request) -> runs.Request:
    runoff, share = piece.runoff, _share(piece)
    package = runoff.problem.package
    problem = package.manifest.model_dump()
    if piece.rounds_before:
        problem["inputs"]["gate"] = []
    is_alone = sum(other.is_further == piece.is_further for other in runoff.pieces.defer("findings")) == 1
    spec = {
        "problem": problem,
        "seeds": [runoff.seed(index) for index in share.rounds],
        "gate_seed": runoff.seed("gates"),
        "yardstick_seed": "" if is_alone else runoff.seed("yardstick"),
        "rounds_before": piece.rounds_before,
        "remeasure": max(piece.rounds, ranking.FINAL_ROUNDS),
        "gives_feedback": False,
    }
    return dataclasses.replace(
        request,
        spec=request.spec.model_copy(update=spec),
        wall_seconds=room.wall_seconds(package, share, piece.likely_seconds),
        wait_seconds=room.gather_seconds or request.wait_seconds,
        party=runoff.party,
        other_sites=() if piece.fault_kind else room.other_sites,
        # A block would ask for more than the limit. But where nodes come in groups, every job needs one.
        alone=block_settings.of(leader).node_granularity == 1,
    )


@transaction.atomic
def _may_count(runoff: Runoff, job: Job, report: Report) -> bool:
    if job.place == job.site:
        return True
    locks.lock(runoff.problem)
    return like_sites.admits(runoff.problem, job, list(measuring.entry_reports(job, report).values()))


def _ran_out_of_time(run: Run) -> bool:
    return run.state == Run.State.FAILED and estimates.lasted(run) >= USED_UP * run.wall_seconds


@transaction.atomic
def _split(piece: RunoffPiece, at_least: float = 0) -> bool:
    """Put its halves in its place, if it has any. Together they are known to take `at_least` seconds."""
    runoff = piece.runoff
    locks.lock(runoff.problem)
    costs = _costs(runoff, _share(piece))
    whole = cutting.Piece(tuple(costs.entries), _share(piece).rounds)
    if not (parts := cutting.halves(whole, random.SystemRandom())):
        return False
    if RunoffPiece.objects.filter(pk=piece.pk).delete()[0]:
        _create(runoff, parts, [max(likely, at_least / 2) for likely in costs.of_series(parts)])
    return True


def _share(piece: RunoffPiece) -> cutting.Piece:
    return cutting.Piece(tuple(piece.entries), range(piece.rounds_before, piece.rounds_before + piece.rounds))


def _costs(runoff: Runoff, share: cutting.Piece) -> cutting.Costs:
    return estimates.costs(runoff.problem.package, Submission.objects.filter(pk__in=share.entries))


def _create(runoff: Runoff, parts: list[cutting.Piece], seconds: list[float]) -> None:
    RunoffPiece.objects.bulk_create(
        RunoffPiece(
            runoff=runoff,
            entries=list(part.entries),
            rounds_before=part.rounds.start,
            rounds=len(part.rounds),
            likely_seconds=likely,
        )
        for part, likely in zip(parts, seconds, strict=True)
    )
