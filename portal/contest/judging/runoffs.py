"""Promotion and the final: each team's nominated entry, measured afresh in interleaved rounds of one run."""

import dataclasses
import statistics
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from portal.contest.boards import nominations
from portal.contest.formats import ranking, scoring
from portal.contest.judging import first_verdict, measuring, placements
from portal.contest.models import BoardRules, Phase, Problem, Rejudge, Runoff, RunoffEntry, Stage, Submission
from portal.contest.rules import locks, phases
from testbed.models import Site
from testbed.provisioning import closures

CLOSING_PATIENCE = timedelta(minutes=10)
# For the estimate only: what a run costs beside its own time (sandbox, input, checker), and a build.
RUN_OVERHEAD_SECONDS, BUILD_SECONDS = 0.5, 2


@dataclasses.dataclass(frozen=True)
class Plan:
    entries: list[Submission]
    nodes: int
    likely_seconds: float
    longest_seconds: int
    why_cannot_start: str
    held: int  # How many entries a site's faults keep out of the runoff.

    @property
    def likely_node_hours(self) -> float:
        return self.nodes * self.likely_seconds / 3600

    @property
    def most_node_hours(self) -> float:
        return self.nodes * self.longest_seconds / 3600


def plan(problem: Problem, stage: str) -> Plan:
    """What a runoff that started now would measure, and what it would cost."""
    entries = list(nominations.field(problem, stage).select_related("team", "problem__event").defer("report"))
    package = problem.package
    runs_each = len(package.manifest.inputs.gate) + ranking.FINAL_ROUNDS * len(package.manifest.cases)
    reference = max((entry.reference_seconds or 0 for entry in entries), default=0)
    times = [reference, *(entry.seconds or 0 for entry in entries)]
    ratio = _run_time_ratio(entries[0]) if entries else 1
    likely = sum(BUILD_SECONDS + runs_each * (ratio * seconds + RUN_OVERHEAD_SECONDS) for seconds in times)
    longest = measuring.longest_seconds(package, len(entries), ranking.FINAL_ROUNDS)
    why = _why_cannot_start(problem, stage) or ("" if entries else "No team has an accepted entry.")
    nodes, held = package.job_shape.nodes * package.manifest.shape.sites, nominations.held(problem, stage)
    return Plan(entries, nodes, min(likely, longest), longest, why, held.count())


def _run_time_ratio(entry: Submission) -> float:
    """How long its average run took, over its time. A mean of cases or a harness's figure can be far less."""
    if entry.scoring.is_plain or not entry.seconds:
        return 1
    return statistics.fmean(map(scoring.process_seconds, entry.rounds)) / entry.seconds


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
) -> Runoff:
    locks.lock(problem)
    planned, site = plan(problem, stage), measuring.choose_site(problem)
    if planned.why_cannot_start or site is None:
        raise Refused(planned.why_cannot_start or "The event has no healthy site.")
    if planned.held and not without_held:
        raise Refused("Some entries are held through no fault of theirs. Release them, or go without them.")
    if close_site is None:
        close_site = closes_by_default(site, stage)
    if close_site and site.is_judge_only:
        raise Refused(f"The portal doesn't manage the accounts on {site}, so it can't close it.")
    runoff = problem.runoffs.create(
        stage=stage, site=site, closes_site=close_site, wall_seconds=wall_seconds or planned.longest_seconds
    )
    RunoffEntry.objects.bulk_create(RunoffEntry(runoff=runoff, submission=entry) for entry in planned.entries)
    _record(runoff, actor, "started", f", without {planned.held} held" if planned.held else "")
    work.schedule_now(Runoff.objects.filter(pk=runoff.pk))
    return runoff


def advance(lease: work.Lease[Runoff]) -> None:
    runoff = lease.row
    running = Runoff.objects.filter(pk=runoff.pk, state=Runoff.State.RUNNING)
    if runoff.state == Runoff.State.RUNNING and not runoff.held:
        if runoff.run is None and runoff.closes_site and not _is_closed(runoff):
            lease.again_in(1)
            return
        if runoff.run is None:
            # This way, an entry that keeps breaking the run can be taken out by disqualifying its team.
            runoff.entries.exclude(submission__team__disqualification=None).delete()
            entries = list(Submission.objects.filter(runoff_entries__runoff=runoff).defer("report"))
            package, rounds = runoff.problem.package, ranking.FINAL_ROUNDS
            measuring.start(
                running, runoff.site, package, entries, rounds=rounds, wall_seconds=runoff.wall_seconds
            )
        if (results := measuring.collect(lease)) is not None:
            with transaction.atomic():
                locks.lock(runoff.problem)
                if running.exists():
                    for key, fields in results.items():
                        runoff.entries.filter(submission=key).update(**fields)
                    earlier = runoff.problem.runoffs.filter(stage=runoff.stage, state=Runoff.State.DONE)
                    earlier.update(state=Runoff.State.REPLACED)
                    running.update(state=Runoff.State.DONE, finished_at=timezone.now())
                    _record(runoff, None, "finished")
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
    measuring.cancel_runs(rows)
    _reopen(runoff)
    _record(runoff, actor, "cancelled")


@transaction.atomic
def retry(runoff: Runoff, actor: Person) -> None:
    if measuring.release(Runoff.objects.filter(pk=runoff.pk, state=Runoff.State.RUNNING)):
        _record(runoff, actor, "retried")


def counting(problem: Problem, stage: str) -> Runoff | None:
    return problem.runoffs.filter(stage=stage, state=Runoff.State.DONE).first()


def progress(runoff: Runoff) -> str:
    if runoff.held:
        return "It can't go on without you."
    if runoff.run is None and runoff.closes_site and not runoff.fault_kind:
        return f"Closing {runoff.site} to participants."
    return measuring.progress(runoff)


def _why_cannot_start(problem: Problem, stage: str) -> str:
    event = problem.event
    if BoardRules.of(event).published_at:
        return "The results are published. Withdraw them first."
    if problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
        return "A measurement of this problem is already running."
    if problem.rejudges.filter(state=Rejudge.State.OPEN).exists():
        return "This problem has an open rejudge. Apply or discard it first."
    schedule = list(event.phases.all())
    for phase in schedule:
        deadline = phases.last_deadline(phase, problem)
        if deadline > timezone.now() and (stage == Stage.FINAL or phase.kind == Phase.Kind.PRELIMINARY):
            return f"The {str(phase).lower()} takes entries until {phases.format_time(deadline, event)}."
    if stage == Stage.FINAL and len(schedule) > 1 and not problem.finalists.exists():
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
        runoff.fault_log = ""
        runoff.fault_message = (
            f"{late} has not confirmed that it is closed. See its page, or start without closing it."
        )
        runoff.save(update_fields=["held", "fault_message", "fault_log"])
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
