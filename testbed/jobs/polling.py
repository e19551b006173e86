"""One look at all of a site's jobs and blocks, and what it means for each."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from testbed.frontend import answers, client
from testbed.frontend.program import Answer
from testbed.jobs import blocks, following, glance, holds, native, records, reports, tickets
from testbed.jobs.adapter import NativeJob, NativeState, NativeStatus
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Job, Site
from testbed.models.blocks import Block

# A shared file system can show a result well after the scheduler has forgotten the job.
RESULT_GRACE = {True: timedelta(seconds=2), False: timedelta(seconds=90)}  # By Adapter.shares_front_end.
WORKER_GRACE = timedelta(seconds=120)  # Past a run's wall time, at which a live worker stops it.


def poll(site: Site) -> None:
    adapter, live = ADAPTERS[site.scheduler], list(site.blocks.filter(state__in=Block.LIVE))
    own = list(site.jobs.filter(state__in=Job.ON_SITE, staged=False))
    packed = list(site.jobs.filter(state__in=Job.UNFINISHED, staged=True))
    if (
        not live
        and not site.jobs.filter(state__in=Job.ON_SITE).exists()
        and holds.closure(site, is_test=False)
    ):
        packed = []  # No worker can take them meanwhile.
    submitted = [block for block in live if block.state != Block.State.PLANNED]
    statuses, files = _look(site, [*own, *submitted], packed)
    grace = RESULT_GRACE[adapter.shares_front_end]
    for job in packed:
        tickets.note_taker(job, files[job.name])
    # After the results were read, so that a job that has one is followed to its end.
    following.exchange(site, [job for job in own + packed if job.state in Job.ON_SITE])
    for job in own:
        status, found = statuses[job.name], files[job.name]
        unreadable = f"Its folder can't be read: {answers.text(found, 'error')}"
        _observe(job, NativeStatus(status.state, unreadable) if "error" in found else status, found, grace)
    for block in submitted:
        blocks.observe(block, statuses[block.name], files[block.name])
    for job in packed:
        if job.block_id:
            _observe_in_block(job, site.blocks.get(pk=job.block_id), files[job.name], grace)
    # Their staging was cut short, or their folders have been removed.
    tickets.retract(site, [job for job in packed if not job.block_id and not files[job.name].get("ticket")])
    for block in live:
        if block.closing and block.state in Block.LIVE:
            blocks.release(block)


def _look(
    site: Site, submitted: Sequence[Job | Block], packed: Sequence[Job]
) -> tuple[dict[str, NativeStatus], dict[str, Answer]]:
    """What the scheduler says of its jobs, and what is in every folder, by name."""
    adapter, rows = ADAPTERS[site.scheduler], [*submitted, *packed]
    names, jobs = [row.name for row in rows], [row for row in submitted if isinstance(row, Job)]
    if not rows:
        return {}, {}
    if adapter.shares_front_end and jobs == rows and (found := glance.if_all_running(site, jobs)):
        return dict.fromkeys(names, NativeStatus(NativeState.RUNNING)), dict(zip(names, found, strict=True))
    listed = [NativeJob(row.name, row.native_id) for row in submitted]
    # The scheduler first: a job that ends between the two looks then still has its result seen.
    asking = [{"do": "command", "argv": adapter.status_command(listed), "seconds": 30}] if listed else []
    found = client.call(site, [*asking, *({"do": "collect", "key": row.key.hex} for row in rows)], seconds=90)
    statuses = adapter.parse_status(answers.output(found.pop(0)), listed) if listed else []
    return dict(zip(names, statuses, strict=False)), dict(zip(names, found, strict=True))


def _observe_in_block(job: Job, block: Block, files: Answer, grace: timedelta) -> None:
    ended = answers.part(files, "ended")
    seconds, stopped_for = answers.number(ended, "seconds"), ended.get("stopped_for")
    if not ended and block.state in Block.LIVE:  # A result counts once its worker has vouched for it.
        _watch_worker(job, block, files)
    elif job.cancel_requested:
        records.finish(job, Job.State.CANCELLED, seconds, message="")
    elif block.interrupted or stopped_for == "interrupted":
        message = "Its block was suspended or stopped, so its times can't be trusted."
        records.finish(job, Job.State.LOST, seconds, message=message)
    elif stopped_for == "wall_time":
        records.finish(
            job, Job.State.LOST, seconds, message=f"It reached its wall time of {job.wall_seconds} s."
        )
    else:
        gone = NativeStatus(NativeState.GONE, "" if ended else f"Its block has gone. {block.message}".strip())
        _observe(job, gone, files | ({"seconds": seconds} if ended else {}), grace)


def _watch_worker(job: Job, block: Block, files: Answer) -> None:
    """One node's worker can die while the others keep the block alive."""
    now, progress = timezone.now(), reports.progress(files)
    if progress.get("stage") == "waiting":  # For the machine's lock, which isn't counted.
        records.note(job, progress=progress, started_at=now)
    elif job.started_at and now - job.started_at > timedelta(seconds=job.wall_seconds) + WORKER_GRACE:
        blocks.close(block)
        message = "Its worker never reported its end, so its block is replaced."
        records.finish(job, Job.State.LOST, message=message)
    else:
        records.note(job, progress=progress)


def _observe(job: Job, status: NativeStatus, files: Answer, grace: timedelta) -> None:
    now, seconds = timezone.now(), answers.number(files, "seconds")
    log = reports.log(files)
    if status.state is NativeState.INTERRUPTED or job.interrupted:
        records.note(job, interrupted=True)
        if native.withdraw(job):
            message = f"The job was suspended, so its times can't be trusted. {status.message}"
            records.finish(job, Job.State.LOST, seconds, message=message.strip())
    elif files.get("result_waits"):
        records.note(job, missing_since=None)
    elif reports.is_result(files.get("result"), job.spec):
        result = files["result"]
        message = (
            f"{answers.text(result['fault'], 'message', 1000)} {log}" if result["status"] != "done" else ""
        )
        records.finish(job, Job.State.DONE, seconds, result=result, message=message.strip())
    elif status.state is NativeState.IMPOSSIBLE:
        if native.withdraw(job):
            records.finish(job, Job.State.REJECTED, message=f"The job could never start. {status.message}")
    elif status.state is NativeState.WAITING and _is_in_the_way(job):
        if native.withdraw(job):
            message = f"It needs {job.node_count} nodes, and too few are up. It gave its place to other jobs."
            records.finish(job, Job.State.LOST, message=message)
    elif status.state is NativeState.GONE:
        records.note(job, missing_since=job.missing_since or now, message=status.message or job.message)
        if job.missing_since and now - job.missing_since > grace:
            what = "a result that the portal can't read" if "result" in files else "no result"
            parts = [f"The job ended with {what}.", status.message, log]
            records.finish(job, Job.State.LOST, seconds, message=" ".join(filter(None, parts)))
    elif status.state is NativeState.RUNNING:
        running = {"state": Job.State.RUNNING, "started_at": job.started_at or now}
        records.note(
            job, **running, progress=reports.progress(files), missing_since=None, message=status.message
        )
    else:
        records.note(job, missing_since=None, message=status.message)


def _is_in_the_way(job: Job) -> bool:
    """Whether it waits for nodes that have gone down, in a slot that a smaller job needs."""
    site = job.site
    if job.is_test or not holds.lacks_nodes(site, job.node_count) or holds.free_slots(site) > 0:
        return False
    return site.jobs.filter(state=Job.State.QUEUED, node_count__lte=holds.nodes_up(site)).exists()
