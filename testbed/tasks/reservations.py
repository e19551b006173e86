from celery import shared_task

from accounts import work
from testbed.models.reservations import SiteCalendar
from testbed.reservations import scheduler


def sweep() -> None:
    work.sweep(SiteCalendar)


@shared_task(name=SiteCalendar.task_name)
def reserve(key: int) -> None:
    with work.claim(SiteCalendar, key) as lease:
        if lease:
            scheduler.run(lease)
