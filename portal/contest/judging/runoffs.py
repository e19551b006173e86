"""Promotion and the final: each team's nominated entry, measured afresh in shared rounds, in short jobs."""

import dataclasses
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from portal.contest.boards import nominations
from portal.contest.formats import cutting, ranking
from portal.contest.judging import (
    alerts,
    estimates,
    first_verdict,
    measuring,
    piece_results,
    pieces,
    placements,
)
from portal.contest.models import (
    BoardRules,
    Problem,
    Rejudge,
    Runoff,
    RunoffEntry,
    RunoffPiece,
    Stage,
    Submission,
)
from portal.contest.models.submissions import FaultKind
from portal.contest.rules import locks, phases
from testbed.jobs import deferrals
from testbed.models import Site
from testbed.provisioning import closures

CLOSING_PATIENCE = timedelta(minutes=10)


@dataclasses.dataclass(frozen=True)
class Plan:
    """Its figures include the further rounds that the live times would lead to."""

    entries: list[Submission]
    nodes: int  # Of the largest job.
    room: estimates.Room
    jobs: int
    likely_seconds: float  # Of all its jobs together.
    longest_seconds: int  # What they ask for together.
    elapsed_seconds: float  # From its start to its end.
    why_cannot_start: str
    held: int  # How many entries a site's faults keep out of the runoff.
    likely_node_hours: float
    most_node_hours: float


@dataclasses.dataclass(frozen=True)
class Progress:
    text: str
    pieces: list[RunoffPiece]
    seconds_left: float | None = None  # None while it waits for something whose end nobody knows.

    @property
    def done(self) -> int:
        return sum(bool(piece.findings) for piece in self.pieces)

    @property
    def troubled(self) -> list[RunoffPiece]:
        """The unfinished pieces whose last try failed. The held ones come first."""
        failed = (piece for piece in self.pieces if piece.fault_message and not piece.findings)
        return sorted(failed, key=lambda piece: not piece.held)


def plan(
    problem: Problem, stage: str, *, wall_seconds: int | None = None, promoted: int | None = None
) -> Plan:
    """What a runoff that started now would measure, and what it would cost."""
    field, package = nominations.field(problem, stage), problem.package
    entries = list(field.select_related("team", "problem__event").defer("report"))
    room, costs = estimates.room(problem, problem.site, wall_seconds, field), estimates.costs(package, field)
    first, further = package.manifest.rounds.final, package.manifest.rounds.further
    series = [
        room.cut(cutting.Piece(tuple(costs.entries), range(first)), costs),
        room.cut(
            cutting.Piece(estimates.likely_contenders(field, promoted), range(first, first + further)), costs
        ),
    ]
    likely = [list(zip(parts, costs.of_series(parts), strict=True)) for parts in series]
    longest = [(part, room.wall_seconds(package, part, costs.of(part))) for parts in series for part in parts]
    queue = estimates.queue_seconds(problem.site)
    why = _why_cannot_start(problem, stage) or ("" if entries else "No team has an accepted entry.")
    return Plan(
        entries,
        nodes=max((room.nodes_of(part.entries) for part, _ in longest), default=room.nodes),
        room=room,
        jobs=len(longest),
        likely_seconds=sum(seconds for each in likely for _, seconds in each),
        longest_seconds=sum(seconds for _, seconds in longest),
        elapsed_seconds=sum(
            cutting.elapsed([(queue + seconds, room.demand(part.entries)) for part, seconds in each])
            for each in likely
        ),
        why_cannot_start=why or _why_too_long(entries, costs, room),
        held=nominations.held(problem, stage).count(),
        likely_node_hours=sum(room.nodes_of(part.entries) * one for each in likely for part, one in each)
        / 3600,
        most_node_hours=sum(room.nodes_of(part.entries) * seconds for part, seconds in longest) / 3600,
    )


def closes_by_default(site: Site | None, stage: str) -> bool:
    """A final closes its site, if that needs no person. After a promotion the event goes on."""
    is_automatic = site is not None and not site.is_judge_only and site.mode == Site.Mode.AUTOMATIC
    return is_automatic and stage == Stage.FINAL


@transaction.atomic
def start(
    problem: Problem,
    stage: str,
    actor: Person,
    *,
    close_site: bool | None = None,
    wall_seconds: int | None = None,
    without_held: bool = False,
    promoted: int | None = None,
) -> Runoff:
    """`wall_seconds` can make its jobs shorter than the site's limit, and never longer."""
    if promoted is not None and stage != Stage.PROMOTION:
        raise Refused("Nobody goes on from a final, so leave out how many are promoted.")
    locks.lock(problem)
    site, rounds = measuring.choose_site(problem), problem.package.manifest.rounds
    planned = plan(problem, stage, wall_seconds=wall_seconds, promoted=promoted)
    if planned.why_cannot_start or site is None:
        raise Refused(planned.why_cannot_start or "The event has no healthy site.")
    if planned.held and not without_held:
        raise Refused("Some entries are held through no fault of theirs. Release them, or go without them.")
    if close_site is None:
        close_site = closes_by_default(site, stage)
    if close_site and site.is_judge_only:
        raise Refused(f"The portal doesn't manage the accounts on {site}, so it can't close it.")
    is_shorter = planned.room.job_seconds < estimates.room(problem, site).job_seconds
    runoff = problem.runoffs.create(
        stage=stage,
        site=site,
        closes_site=close_site,
        wall_seconds=wall_seconds if is_shorter else None,
        rounds=rounds.final,
        further_rounds=rounds.further,
        promoted=promoted,
    )
    RunoffEntry.objects.bulk_create(RunoffEntry(runoff=runoff, submission=entry) for entry in planned.entries)
    _record(runoff, actor, "started", f", without {planned.held} held" if planned.held else "")
    work.schedule_now(Runoff.objects.filter(pk=runoff.pk))
    return runoff


def advance(lease: work.Lease[Runoff]) -> None:
    runoff = lease.row
    running = Runoff.objects.filter(pk=runoff.pk, state=Runoff.State.RUNNING)
    with transaction.atomic():
        locks.lock(runoff.problem)
        waiting = _move_on(runoff) if running.filter(held=False).exists() else []
    if waiting:
        idle = [piece.pk for piece in waiting if piece.due_at is None]
        if idle and runoff.closes_site and not _is_closed(runoff):
            lease.again_in(1)
        else:
            # Each queued run keeps a copy of its entries, so no more are queued than can start.
            room, line = estimates.room_of(runoff), sorted(waiting, key=lambda piece: piece.due_at is None)
            starts = cutting.starts((1, room.demand(piece.entries)) for piece in line)
            free = {piece.pk for piece, start in zip(line, starts, strict=True) if not start}
            work.schedule_now(runoff.pieces.filter(pk__in=free.intersection(idle)))
            lease.again_in(measuring.RECHECK_SECONDS)
    if not running.filter(held=False).exists():
        _reopen(runoff)


@transaction.atomic
def cancel(runoff: Runoff, actor: Person) -> None:
    locks.lock(runoff.problem)
    rows = Runoff.objects.filter(pk=runoff.pk)
    if not rows.filter(state=Runoff.State.RUNNING).update(
        state=Runoff.State.CANCELLED, finished_at=timezone.now()
    ):
        raise Refused("This measurement is already over.")
    measuring.cancel_runs(runoff.pieces.all())
    _reopen(runoff)
    _record(runoff, actor, "cancelled")


@transaction.atomic
def retry(runoff: Runoff, actor: Person) -> None:
    """The runoff wakes the held pieces itself, since it may have to close its site again first."""
    locks.lock(runoff.problem)
    running = Runoff.objects.filter(pk=runoff.pk, state=Runoff.State.RUNNING)
    released = RunoffPiece.objects.filter(runoff__in=running, held=True).update(
        **measuring.FRESH_TRIES, due_at=None
    )
    if running.filter(held=True).update(held=False, fault_message="") or released:
        work.schedule_now(running)
        _record(runoff, actor, "retried")


def counting(problem: Problem, stage: str) -> Runoff | None:
    return problem.runoffs.filter(stage=stage, state=Runoff.State.DONE).first()


def progress(runoff: Runoff) -> Progress:
    every = list(runoff.pieces.select_related("run"))
    waiting = [piece for piece in every if not (piece.findings or piece.held)]
    if runoff.state != Runoff.State.RUNNING:
        return Progress("", every)
    if runoff.held:
        is_unlike = any(piece.held and piece.fault_kind == FaultKind.PLATFORM for piece in every)
        return Progress(f"It can't go on without you. {alerts.RUNOFF_PLATFORM * is_unlike}".strip(), every)
    if not any(piece.run or piece.due_at for piece in waiting):
        is_closing = runoff.closes_site and not (runoff.closure and closures.is_in_effect(runoff.closure))
        if is_closing or not every:
            return Progress(f"Closing {runoff.site} to participants." if is_closing else "Starting.", every)
    series = [piece for piece in every if piece.is_further] or every
    name = "Further rounds" if series[0].is_further else "Rounds for all"
    running = [piece for piece in waiting if piece.run and piece.run.started_at]
    done, held = (sum(bool(getattr(piece, flag)) for piece in series) for flag in ("findings", "held"))
    counts = [f"{done} of {len(series)} done", f"{len(running)} running", *([f"{held} held"] if held else [])]
    said = [f"{name}, in jobs: {', '.join(counts)}."]
    if waiting and len(running) < 2:
        said.append(measuring.progress((running or waiting)[0]))
    if held or not (running or (waiting and not deferrals.why_closed(runoff.site, is_test=False))):
        return Progress(" ".join(said), every)
    left = estimates.outlook(runoff, every)
    further = ", with the further rounds that the live times suggest" if left.further_seconds else ""
    seconds = left.seconds + left.further_seconds
    return Progress(
        " ".join([*said, f"Likely to end in {estimates.in_words(seconds)}{further}."]), every, seconds
    )


def _move_on(runoff: Runoff) -> list[RunoffPiece]:
    """Plan, review, hold or finish, as its pieces allow. Return those that can be worked on."""
    unfinished = runoff.pieces.filter(findings__isnull=True)
    # This way, an entry that keeps breaking a piece can be taken out by disqualifying its team.
    if unfinished.exclude(fault_message="").exists():
        _drop_disqualified(runoff)
    if not unfinished.exists():
        _conclude_series(runoff)
    waiting = list(unfinished.filter(held=False))
    if not waiting and unfinished.exists():
        Runoff.objects.filter(pk=runoff.pk).update(held=True)
    return waiting


def _series(runoff: Runoff) -> tuple[list[RunoffPiece], list[RunoffPiece]]:
    """The pieces of the rounds for all, and those of the further rounds."""
    every = list(runoff.pieces.all())
    return [one for one in every if not one.is_further], [one for one in every if one.is_further]


def _conclude_series(runoff: Runoff) -> None:
    _drop_disqualified(runoff)
    first, further = _series(runoff)
    keys = list(runoff.entries.values_list("submission", flat=True))
    if keys and not first:
        pieces.plan(runoff, keys, range(runoff.rounds))
    elif piece_results.review(further or first, first if further else [], runoff.problem.platform):
        results = piece_results.joined(first)
        if not further and (contenders := _contenders(runoff, results)):
            pieces.plan(runoff, contenders, range(runoff.rounds, runoff.rounds + runoff.further_rounds))
        else:
            _finish(runoff, results, piece_results.joined(further))


def _contenders(runoff: Runoff, results: dict[int, piece_results.Json]) -> list[int]:
    own = {key: results[key] for key in runoff.entries.values_list("submission", flat=True)}
    timed = {key: ranking.Timed(one["seconds"], one["times"]) for key, one in own.items() if one["times"]}
    return ranking.contenders(timed, runoff.promoted) if runoff.further_rounds else []


def _drop_disqualified(runoff: Runoff) -> None:
    """If that changes who the contenders are, the further rounds begin again."""
    if not runoff.entries.exclude(submission__team__disqualification=None).delete()[0]:
        return
    first, further = _series(runoff)
    measured = {key for piece in further for key in piece.entries}
    if further and measured != set(_contenders(runoff, piece_results.joined(first))):
        stale = runoff.pieces.filter(rounds_before__gte=runoff.rounds)
        measuring.cancel_runs(stale)
        stale.delete()


def _finish(
    runoff: Runoff, first: dict[int, piece_results.Json], further: dict[int, piece_results.Json]
) -> None:
    for key, fields in first.items():
        if key in further:
            fields = further[key] | {f"first_{name}": fields[name] for name in ("seconds", "times", "report")}
            fields["is_isolated"] &= first[key]["is_isolated"]
            fields["tolerated_load"] |= first[key]["tolerated_load"]
        runoff.entries.filter(submission=key).update(**fields)
    runoff.problem.runoffs.filter(stage=runoff.stage, state=Runoff.State.DONE).update(
        state=Runoff.State.REPLACED
    )
    Runoff.objects.filter(pk=runoff.pk).update(state=Runoff.State.DONE, finished_at=timezone.now())
    _record(runoff, None, "finished")


def _why_too_long(entries: list[Submission], costs: cutting.Costs, room: estimates.Room) -> str:
    least = {entry: costs.of(cutting.Piece((entry.pk,), range(1))) for entry in entries}
    slowest = max(least, key=least.__getitem__)
    if least[slowest] <= room.work_seconds:
        return ""
    return (
        f"{slowest} of {slowest.team} fits in no job: its build, its untimed inputs and one round take about"
        f" {least[slowest]:,.0f} s with the reference, and a job of {room.job_seconds // 60} min has"
        f" {room.work_seconds:,} s for them. Allow longer jobs in the site's settings."
    )


def _why_cannot_start(problem: Problem, stage: str) -> str:
    event = problem.event
    if BoardRules.of(event).published_at:
        return "The results are published. Withdraw them first."
    if problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
        return "A measurement of this problem is already running."
    if problem.rejudges.filter(state=Rejudge.State.OPEN).exists():
        return "This problem has an open rejudge. Apply or discard it first."
    if why := phases.why_field_is_open(problem, for_promotion=stage == Stage.PROMOTION):
        return why
    if stage == Stage.FINAL and event.phases.count() > 1 and not problem.finalists.exists():
        return "Measure the promotion and choose the finalists first."
    if waiting := first_verdict.unfinished(problem.submissions.all()).count():
        return f"Some entries are still being judged: {waiting} to go."
    return ""


def _is_closed(runoff: Runoff) -> bool:
    with transaction.atomic():
        locks.lock(runoff.problem)
        runoff.refresh_from_db(fields=["state", "closure", "closing_since"])
        if runoff.state != Runoff.State.RUNNING:
            return False
        if runoff.closure is None or runoff.closing_since is None:
            runoff.closure, runoff.closing_since = closures.close(runoff.site, str(runoff)), timezone.now()
            runoff.save(update_fields=["closure", "closing_since"])
            others = [site for site in placements.current(runoff.problem) if site != runoff.site]
            runoff.other_closures.set(
                [closures.close(site, str(runoff)) for site in others if not site.is_judge_only]
            )
    asked = [runoff.closure, *runoff.other_closures.all()]
    if not (late := next((one.site for one in asked if not closures.is_in_effect(one)), None)):
        return True
    if timezone.now() - runoff.closing_since > CLOSING_PATIENCE:
        runoff.held = True
        runoff.fault_message = (
            f"{late} has not confirmed that it is closed. See its page, or start without closing it."
        )
        runoff.save(update_fields=["held", "fault_message"])
    return False


@transaction.atomic
def _reopen(runoff: Runoff) -> None:
    runoff.refresh_from_db(fields=["closure"])
    if runoff.closure:
        for closure in [runoff.closure, *runoff.other_closures.all()]:
            closures.reopen(closure)
        Runoff.objects.filter(pk=runoff.pk).update(closure=None, closing_since=None)


def _record(runoff: Runoff, actor: Person | None, verb: str, note: str = "") -> None:
    detail = f"{runoff.problem.name}: {runoff.stage} {runoff.pk} on {runoff.site}{note}"
    audit.record(actor, f"runoff.{verb}", detail, event=runoff.problem.event)
