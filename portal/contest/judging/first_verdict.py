"""Gets a submission its first verdict."""

import dataclasses

from django.db import transaction
from django.db.models import QuerySet

from accounts.core import audit, work
from accounts.models import Event, Person
from portal.contest.judging import like_sites, live_times, measuring, preparing
from portal.contest.models import BoardRules, Judging, Submission
from portal.contest.models.submissions import FaultKind
from portal.contest.rules import entrants, locks
from testbed.jobs import runs
from testbed.models import Site


def advance(lease: work.Lease[Judging]) -> None:
    judging, submission = lease.row, lease.row.submission
    if judging.held or submission.verdict:
        return
    if judging.run is None:
        _start(judging, like_sites.of(submission.problem))
    if not (results := measuring.collect(lease)):
        return
    fields, problem = results[submission.pk], submission.problem
    with transaction.atomic():
        locks.lock(problem)  # A rejudge may have moved the board since the run began.
        unjudged = Submission.objects.filter(pk=submission.pk, verdict="", judging__run=judging.run)
        if not (unjudged.exists() and judging.run):
            return
        if like_sites.admits(problem, judging.run.leader, [fields["report"]]):
            if live_times.admit(lease, fields, live_times.of_problem(problem, submission)):
                unjudged.update(**fields)
                preparing.request(problem, fields["reference_seconds"])
            return
        Judging.objects.filter(pk=judging.pk).update(run=None)
    _start(judging, [], keeps_place=True)  # On the board's own site, and at no cost in tries.
    lease.again_in(measuring.RECHECK_SECONDS)


def _start(judging: Judging, other_sites: list[Site], *, keeps_place: bool = False) -> None:
    submission, problem = judging.submission, judging.submission.problem
    # An entry that has met a fault may be its cause, so it keeps away from others.
    shares = not (problem.package.manifest.shape.has_peers or judging.faults or judging.disturbances)

    def adapt(request: runs.Request) -> runs.Request:
        return dataclasses.replace(
            preparing.use(problem, request),
            shares=shares,
            other_sites=other_sites if shares else (),
            keeps_place=keeps_place or request.keeps_place,
        )

    if site := measuring.choose_site(problem):
        wanted = Judging.objects.filter(pk=judging.pk, held=False)
        measuring.start(wanted, site, problem.package, [submission], rounds=judging.round_count, adapt=adapt)


def held(event: Event) -> QuerySet[Judging]:
    return Judging.objects.filter(
        held=True, submission__team__in=entrants.teams_with_files(event), submission__verdict=""
    )


def stalled(event: Event, kind: FaultKind) -> QuerySet[Judging]:
    """The judgings whose last try ended in this kind of fault, held or not."""
    return Judging.objects.filter(fault_kind=kind, submission__problem__event=event, submission__verdict="")


def unfinished(submissions: QuerySet[Submission]) -> QuerySet[Submission]:
    """The submissions that will get a verdict without anyone's help."""
    return submissions.filter(verdict="", judging__held=False)


@transaction.atomic
def retry(event: Event, actor: Person, only: Submission | None = None) -> int:
    locks.lock_all(event)
    locks.require_unpublished(event)
    count = measuring.release(held(event).filter(submission=only) if only else held(event))
    if count:
        audit.record(actor, "judging.retried", str(only or f"{count} entries"), event=event)
    return count


def seconds_left(submission: Submission) -> float | None:
    """How long it is likely to wait for its verdict. None if nobody can tell, and in a freeze."""
    run = None if submission.verdict else submission.judging.run
    if run is None or BoardRules.of(submission.problem.event).is_frozen:
        return None
    return runs.outlook(run).end_seconds


def progress(submission: Submission, *, brief: bool = False) -> str:
    """What is happening to a submission that has no verdict yet. `brief` leaves out the queue, for lists."""
    # The length of the queue would tell how busy the other teams are.
    show_queue = not (brief or BoardRules.of(submission.problem.event).is_frozen)
    said = measuring.progress(submission.judging, show_queue=show_queue)
    if submission.judging.first_seconds is None:
        return said
    return f"It may be your team's best by a narrow margin, so it is being measured again. {said}"
