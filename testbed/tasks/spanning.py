from celery import shared_task

from accounts import work
from testbed.models.spanning import SpanningRun
from testbed.spanning import coordination


def sweep() -> None:
    work.sweep(SpanningRun)


@shared_task(name=SpanningRun.task_name)
def advance_spanning_run(key: int) -> None:
    with work.claim(SpanningRun, key) as lease:
        if lease:
            coordination.advance(lease)
