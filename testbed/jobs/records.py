"""Changes of state of runs, jobs and blocks, with all that follows from each."""

from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from accounts.core import work
from testbed.models import Job, JobQueue, Run
from testbed.models.blocks import Block
from testbed.models.jobs import RunOwner


def note(row: Run | Job | Block, **fields: Any) -> None:
    """Store the fields if any has changed. Most polls find nothing new, and so write nothing."""
    if any(getattr(row, name) != value for name, value in fields.items()):
        row.store(**fields)


def note_running(job: Job, **fields: Any) -> None:
    is_new = job.started_at is None
    note(job, state=Job.State.RUNNING, started_at=job.started_at or timezone.now(), **fields)
    if is_new and job.started_at:
        waiting = Run.objects.filter(pk=job.run_id, is_multi_site=False, state=Run.State.WAITING)
        waiting.update(state=Run.State.RUNNING, started_at=job.started_at)


@transaction.atomic
def request_cancellation(jobs: QuerySet[Job]) -> None:
    unfinished = jobs.filter(state__in=Job.UNFINISHED)
    if unfinished.update(cancel_requested=True):
        work.schedule_now(JobQueue.objects.filter(site__in=unfinished.values("site")))


@transaction.atomic
def finish(row: Job | Block, state: str, seconds: float | None = None, **fields: Any) -> None:
    """End a job or a block, and charge its site's node-hours. `seconds` is how long the site says it ran."""
    now = timezone.now()
    if seconds is None:
        seconds = (now - row.started_at).total_seconds() if row.started_at else 0
    used = min(seconds, row.wall_seconds) * row.node_count
    if row.is_finished or not row.store(state=state, finished_at=now, node_seconds=used, **fields):
        return
    if isinstance(row, Block) or row.block_id is None:  # A block is charged as a whole.
        JobQueue.objects.filter(site=row.site_id).update(node_seconds=F("node_seconds") + used)
    if isinstance(row, Job):
        row.uploads.all().delete()
        _pass_on_ending(row)


def finish_run(run: Run, state: Run.State, message: str = "") -> None:
    if run.store(state=state, message=message, finished_at=timezone.now()):
        # After the commit, since an owner that cancels its run locks the same rows in the other order.
        transaction.on_commit(lambda: _wake_owner(run))
        run.bundle_path.unlink(missing_ok=True)


def _pass_on_ending(job: Job) -> None:
    run = Run.objects.get(pk=job.run_id)
    if run.is_multi_site:  # Its coordinator decides whether the other sites go on.
        work.schedule_now(Run.objects.filter(pk=run.pk, state__in=Run.UNFINISHED))
    elif job.state == Job.State.CANCELLED:
        finish_run(run, Run.State.CANCELLED)
    else:
        finish_run(run, Run.State.DONE if job.report else Run.State.FAILED)


def _wake_owner(run: Run) -> None:
    for model in work.kinds():
        if issubclass(model, RunOwner):
            work.schedule_now(model._default_manager.filter(run=run))
