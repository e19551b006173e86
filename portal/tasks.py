"""The two tasks that beat sends."""

import logging

from celery import shared_task

from accounts import tasks as account_tasks
from accounts.core import work
from portal.contest import tasks as contest_tasks
from portal.server.operations import heartbeat
from portal.web.posting import locked_files
from portal.workflows import erasure
from testbed import tasks as testbed_tasks

log = logging.getLogger(__name__)

PERIODIC_TASKS = (
    *account_tasks.PERIODIC_TASKS,
    *testbed_tasks.PERIODIC_TASKS,
    *contest_tasks.PERIODIC_TASKS,
    locked_files.sweep,
    erasure.forget_account_names,  # Last, since it may compact the database, which is slow.
)


@shared_task(name="portal.dispatch_due")
def dispatch_due() -> None:
    """Send a task for all work that is due. This is why any other message may be lost."""
    work.dispatch_all_due()
    heartbeat.record()


@shared_task(name="portal.run_periodic_tasks")
def run_periodic_tasks() -> None:
    """Do the maintenance that has no row in the work queue, such as revoking certificates.

    Each periodic task must be cheap when it has nothing to do, and must not use the network.
    """
    for task in PERIODIC_TASKS:
        try:
            task()
        except Exception:
            log.exception("The periodic task %s failed", task.__name__)
    dispatch_due()
