from celery import shared_task

from accounts import work
from portal.contest import judging, practice_jobs, rejudging, reservations, runoffs, validating
from portal.contest.models import Judging, RejudgedEntry, Runoff, Validation
from portal.contest.models.practice import PracticeRun

CHORES = (reservations.release_forfeited,)
MEASUREMENTS = (Judging, RejudgedEntry, Runoff)

judge = work.task(Judging, judging.advance)
rejudge = work.task(RejudgedEntry, rejudging.advance)
run_off = work.task(Runoff, runoffs.advance)
validate = work.task(Validation, validating.advance)
advance_practice = work.task(PracticeRun, practice_jobs.advance)


@shared_task(name="contest.job_finished")
def job_finished(job: int) -> None:
    for model in MEASUREMENTS:
        work.request(model.objects.filter(job=job))


@shared_task(name="contest.spanning_run_finished")
def spanning_run_finished(run: int) -> None:
    for model in MEASUREMENTS:
        work.request(model.objects.filter(spanning_run=run))


@shared_task(name="contest.practice_job_finished")
def practice_job_finished(job: int) -> None:
    work.request(PracticeRun.objects.filter(job=job))


@shared_task(name="contest.practice_spanning_finished")
def practice_spanning_finished(run: int) -> None:
    work.request(PracticeRun.objects.filter(spanning=run))
