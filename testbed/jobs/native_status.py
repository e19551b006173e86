"""What is known of a job or a block between two answers of its scheduler."""

from testbed.connection import queries
from testbed.models import Job, JobQueue, Site
from testbed.models.blocks import Block
from testbed.onsite.frontend import Answer
from testbed.schedulers.adapter import NativeState, NativeStatus, SubmitError
from testbed.schedulers.registry import ADAPTERS


def from_files(row: Job | Block, files: Answer) -> NativeStatus:
    """Files can show that it has started. Only the scheduler can tell that it has died, or can't start."""
    if files.get("started") is not True:
        return NativeStatus(NativeState.UNKNOWN, row.message)
    return NativeStatus(NativeState.RUNNING, row.message if row.started_at else "")


def take_turn_to_find(site: Site) -> None:
    """A repeated submission first asks the scheduler for the job. Raises SubmitError if that must wait."""
    if not queries.take(site, queries.Purpose.FINDING, ADAPTERS[site.scheduler].query_costs.status):
        earlier = JobQueue.objects.get(site=site).error
        raise SubmitError(earlier or "A submission was cut short, and will be repeated.", permanent=False)
