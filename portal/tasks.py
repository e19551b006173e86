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
    """The thorough round: due work, and the chores that no row asks for, such as revoking certificates."""
    for tasks in (account_tasks, testbed_tasks, contest_tasks):
        try:
            tasks.sweep()
        except Exception:
            log.exception("The sweep of %s failed", tasks.__name__)
    pulse.record()
