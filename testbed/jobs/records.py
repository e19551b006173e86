"""Changes to a job's row. Each holds only if the job is still in the state in which it was read."""

from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from accounts import work
from testbed.models import Job, JobQueue


def finish(job: Job, state: Job.State, seconds: float | None = None, **fields: Any) -> None:
    """`seconds` is how long the job held its nodes, if the site could say."""
    now = timezone.now()
    if seconds is None:
        seconds = (now - job.started_at).total_seconds() if job.started_at else 0
    used = min(seconds, job.wall_seconds) * job.node_count
    with transaction.atomic():
        if update(job, state=state, finished_at=now, node_seconds=used, **fields):
            if job.block_id is None:  # A block is charged as a whole.
                JobQueue.objects.filter(site=job.site_id).update(node_seconds=F("node_seconds") + used)
            job.parcels.all().delete()
            if job.notify:
                work.nudge(job.notify, job.pk)
    job.bundle_path.unlink(missing_ok=True)


def note(job: Job, **fields: Any) -> None:
    if any(getattr(job, name) != value for name, value in fields.items()):
        update(job, **fields)


def update(job: Job, **fields: Any) -> bool:
    return bool(Job.objects.filter(pk=job.pk, state=job.state).update(**fields))
