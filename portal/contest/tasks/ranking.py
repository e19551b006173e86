from celery import shared_task

from accounts import work
from portal.contest import judging
from portal.contest.models import Judging


def sweep() -> None:
    work.sweep(Judging)


@shared_task(name=Judging.task_name)
def judge(key: int) -> None:
    with work.claim(Judging, key) as lease:
        if lease:
            judging.advance(lease)


@shared_task(name="contest.job_finished")
def job_finished(job: int) -> None:
    work.request(Judging.objects.filter(job=job))
