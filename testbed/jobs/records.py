"""Changes of state of runs, jobs and blocks, with all that follows from each."""

from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from accounts.core import work
from testbed.formats import shared_jobs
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
        keys = [job.run_id, *(job.parts.values_list("run", flat=True) if job.part_count else ())]
        waiting = Run.objects.filter(pk__in=keys, is_multi_site=False, state=Run.State.WAITING)
        waiting.update(state=Run.State.RUNNING, started_at=job.started_at)


def lock(jobs: QuerySet[Job], *also: int) -> QuerySet[Job]:
    """Lock the jobs, and then the queues of their sites and of `also`. Return the jobs that were locked.

    Whoever changes several of these rows takes them in this one order, so that nobody deadlocks.
    """
    found = dict(jobs.select_for_update(no_key=True).order_by("pk").values_list("pk", "site"))
    queues = JobQueue.objects.filter(site__in={*found.values(), *also}).order_by("site_id")
    list(queues.select_for_update(no_key=True).values_list("pk"))
    return Job.objects.filter(pk__in=list(found))


@transaction.atomic
def request_cancellation(jobs: QuerySet[Job]) -> None:
    unfinished = lock(jobs.filter(state__in=(*Job.UNFINISHED, Job.State.SHARED)))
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
    if isinstance(row, Job) and row.part_count:  # Their own site's queue may be taking them back.
        lock(row.parts.filter(state=Job.State.SHARED), row.site_id)
    if isinstance(row, Block) or not (row.block_id or row.shared_id):  # Those are charged as a whole.
        JobQueue.objects.filter(site=row.site_id).update(node_seconds=F("node_seconds") + used)
    if isinstance(row, Job):
        row.uploads.all().delete()
        if row.part_count:
            _end_parts(row)
        elif row.share_key and not row.shared_id and (report := row.report):
            common, own = shared_jobs.costs(report, used / row.node_count)
            row.store(common_seconds=common, own_seconds=sum(own.values()))
        _pass_on_ending(row)


@transaction.atomic
def requeue(parts: QuerySet[Job], **fields: Any) -> None:
    """Take parts out of their shared job. They lose nothing but time, and are first in line."""
    rows = lock(parts.filter(state=Job.State.SHARED))
    work.schedule_now(JobQueue.objects.filter(site__in=rows.values("site")))
    runs = list(rows.values_list("run", flat=True))
    rows.update(state=Job.State.QUEUED, shared=None, keeps_place=True, **fields)
    Run.objects.filter(pk__in=runs, state=Run.State.RUNNING).update(state=Run.State.WAITING, started_at=None)


def finish_run(run: Run, state: Run.State, message: str = "") -> None:
    if run.store(state=state, message=message, finished_at=timezone.now()):
        # After the commit, since an owner that cancels its run locks the same rows in the other order.
        transaction.on_commit(lambda: _wake_owner(run))
        run.bundle_path.unlink(missing_ok=True)


def _end_parts(shared: Job) -> None:
    """Each part gets its own entries' results. A failure costs a try only to a part that it names."""
    parts = shared.parts.filter(state=Job.State.SHARED)
    for part in parts.filter(cancel_requested=True):
        finish(part, Job.State.CANCELLED)
    work.schedule_now(JobQueue.objects.filter(site__in=parts.exclude(site=shared.site_id).values("site")))
    if report := shared.report:
        common, own = shared_jobs.costs(report, shared.node_seconds / shared.node_count)
        for part in parts:
            if shared.spec.get("patience") and (
                slow := report.postponed.keys() & shared_jobs.labels(part.spec)
            ):
                requeue(parts.filter(pk=part.pk), own_seconds=sum(report.postponed[label] for label in slow))
                continue
            spec, result = shared_jobs.share(part.spec, shared.spec, shared.result or {})
            seconds = sum(own[label] for label in shared_jobs.labels(spec))
            costs = {"common_seconds": common, "own_seconds": seconds}
            seconds += common / shared.part_count
            finish(part, Job.State.DONE, seconds, spec=spec, result=result, **costs)
    elif parts.exclude(site=shared.site_id).exists():  # Their own site tells whose fault it is.
        requeue(parts, other_sites=[])
    else:
        fault = shared.fault
        blamed = next((part for part in parts if fault.entry in shared_jobs.labels(part.spec)), None)
        if fault.kind == "disturbed":  # One part reports it, so that the organisers hear.
            blamed = blamed or parts.first()
        if blamed:
            finish(blamed, shared.state, 0, result=shared.result, message=shared.message)
        # Otherwise any of them may be the cause, which each finds out alone.
        requeue(parts, **({} if blamed else {"share_key": "", "other_sites": []}))
    if shared.result:  # It is kept only with the parts, where erasing a team finds its logs.
        fault_left = {"fault": shared.result["fault"] | {"log": ""}} if not report else {}
        shared.store(result=shared.result | {"entries": {}} | fault_left)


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
