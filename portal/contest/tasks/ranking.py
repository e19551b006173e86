from celery import shared_task

from accounts import work
from portal.contest import judging, rejudging, runoffs
from portal.contest.models import Judging, RejudgedEntry, Runoff


def sweep() -> None:
    work.sweep(Judging)
    work.sweep(RejudgedEntry)
    work.sweep(Runoff)


@shared_task(name=Judging.task_name)
def judge(key: int) -> None:
    with work.claim(Judging, key) as lease:
        if lease:
            judging.advance(lease)


@shared_task(name=RejudgedEntry.task_name)
def rejudge(key: int) -> None:
    with work.claim(RejudgedEntry, key) as lease:
        if lease:
            rejudging.advance(lease)


@shared_task(name=Runoff.task_name)
def run_off(key: int) -> None:
    with work.claim(Runoff, key) as lease:
        if lease:
            runoffs.advance(lease)


@shared_task(name="contest.job_finished")
def job_finished(job: int) -> None:
    work.request(Judging.objects.filter(job=job))
    work.request(RejudgedEntry.objects.filter(job=job))
    work.request(Runoff.objects.filter(job=job))
