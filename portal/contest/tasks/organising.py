from celery import shared_task

from accounts import work
from portal.contest import validating
from portal.contest.models import Validation


def sweep() -> None:
    work.sweep(Validation)


@shared_task(name=Validation.task_name)
def validate(key: int) -> None:
    with work.claim(Validation, key) as lease:
        if lease:
            validating.advance(lease)
