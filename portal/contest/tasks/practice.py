from celery import shared_task

from accounts import work
from portal.contest import practice_jobs
from portal.contest.models.practice import PracticeRun


def sweep() -> None:
    work.sweep(PracticeRun)


@shared_task(name=PracticeRun.task_name)
def advance(key: int) -> None:
    with work.claim(PracticeRun, key) as lease:
        if lease:
            practice_jobs.advance(lease)


@shared_task(name="contest.practice_job_finished")
def job_finished(job: int) -> None:
    work.request(PracticeRun.objects.filter(job=job))


@shared_task(name="contest.practice_spanning_finished")
def spanning_finished(key: int) -> None:
    work.request(PracticeRun.objects.filter(spanning=key))
