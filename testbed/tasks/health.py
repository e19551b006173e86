from celery import shared_task

from accounts import work
from testbed import ssh
from testbed.health import monitor
from testbed.jobs import dispatch
from testbed.models import Health, JobQueue


def sweep() -> None:
    work.sweep(Health)
    work.sweep(JobQueue)
    ssh.close_idle()


@shared_task(name=Health.task_name)
def check_health(key: int) -> None:
    with work.claim(Health, key) as lease:
        if lease:
            monitor.check(lease)


@shared_task(name=JobQueue.task_name)
def advance_jobs(key: int) -> None:
    with work.claim(JobQueue, key) as lease:
        if lease:
            dispatch.advance(lease)
