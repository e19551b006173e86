import logging

from celery import shared_task

from accounts import tasks as account_tasks
from accounts import work
from portal.contest import tasks as contest_tasks
from portal.operations import pulse
from portal.workflows import erasure  # noqa: F401 (it defines a task)
from testbed import tasks as testbed_tasks

log = logging.getLogger(__name__)


@shared_task(name="portal.prompt")
def prompt() -> None:
    """Prompt all work that is due. This is why any other message may be lost."""
    work.sweep_all()
    pulse.record()


@shared_task(name="portal.sweep")
def sweep() -> None:
    """The chores that no row asks for, such as revoking certificates, and then the work that is due.

    Each chore is one query unless it has something to do, and needs no network.
    """
    for chore in (*account_tasks.CHORES, *testbed_tasks.CHORES, *contest_tasks.CHORES):
        try:
            chore()
        except Exception:
            log.exception("The chore %s failed", chore.__name__)
    work.sweep_all()
    pulse.record()
