"""Gets a submission its first verdict."""

from django.db import transaction
from django.db.models import QuerySet

from accounts import audit, work
from accounts.models import Event, Person
from portal.contest import entrants, guards, ranking, runs
from portal.contest.models import BoardRules, Judging, Submission


def advance(lease: work.Lease[Judging]) -> None:
    judging, submission = lease.row, lease.row.submission
    if judging.held or submission.verdict:
        return
    if judging.job is None and (site := runs.place(submission.problem)):
        wanted = Judging.objects.filter(pk=judging.pk, held=False)
        runs.start(wanted, site, submission.problem.package, [submission], rounds=ranking.LIVE_ROUNDS)
    if results := runs.collect(lease):
        with transaction.atomic():
            guards.lock(submission.problem)  # A rejudge may have moved the board since the job began.
            waiting = Submission.objects.filter(pk=submission.pk, verdict="", judging__job=judging.job)
            waiting.update(**results[submission.pk])


def held(event: Event) -> QuerySet[Judging]:
    return Judging.objects.filter(
        held=True, submission__team__in=entrants.unerased(event), submission__verdict=""
    )


def unfinished(submissions: QuerySet[Submission]) -> QuerySet[Submission]:
    """Those that will get a verdict without anyone's help."""
    return submissions.filter(verdict="", judging__held=False)


@transaction.atomic
def retry(event: Event, actor: Person, only: Submission | None = None) -> int:
    guards.lock_all(event)
    guards.require_unpublished(event)
    count = runs.release(held(event).filter(submission=only) if only else held(event))
    if count:
        audit.record(actor, "judging.retried", str(only or f"{count} entries"), event=event)
    return count


def progress(submission: Submission, *, brief: bool = False) -> str:
    """What is happening to a submission that has no verdict yet. `brief` saves a list its queries."""
    # The length of the queue would tell how busy the other teams are.
    show_queue = not (brief or BoardRules.of(submission.problem.event).is_frozen)
    return runs.progress(submission.judging, show_queue=show_queue)
