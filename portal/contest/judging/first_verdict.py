"""Gets a submission its first verdict."""

from django.db import transaction
from django.db.models import QuerySet

from accounts.core import audit, work
from accounts.models import Event, Person
from portal.contest.judging import live_times, measuring
from portal.contest.models import BoardRules, Judging, Submission
from portal.contest.models.submissions import FaultKind
from portal.contest.rules import entrants, locks


def advance(lease: work.Lease[Judging]) -> None:
    judging, submission = lease.row, lease.row.submission
    if judging.held or submission.verdict:
        return
    if judging.run is None and (site := measuring.choose_site(submission.problem)):
        wanted = Judging.objects.filter(pk=judging.pk, held=False)
        measuring.start(wanted, site, submission.problem.package, [submission], rounds=judging.round_count)
    if results := measuring.collect(lease):
        with transaction.atomic():
            problem = submission.problem
            locks.lock(problem)  # A rejudge may have moved the board since the run began.
            waiting = Submission.objects.filter(pk=submission.pk, verdict="", judging__run=judging.run)
            board = live_times.of_problem(problem, submission)
            if waiting.exists() and live_times.admit(lease, results[submission.pk], board):
                waiting.update(**results[submission.pk])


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


def progress(submission: Submission, *, brief: bool = False) -> str:
    """What is happening to a submission that has no verdict yet. `brief` leaves out the queue, for lists."""
    # The length of the queue would tell how busy the other teams are.
    show_queue = not (brief or BoardRules.of(submission.problem.event).is_frozen)
    said = measuring.progress(submission.judging, show_queue=show_queue)
    if submission.judging.first_seconds is None:
        return said
    return f"It may be your team's best by a narrow margin, so it is being measured again. {said}"
