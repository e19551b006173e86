"""Polls all of a site's jobs and blocks in one round trip, and records what has become of each.

Every poll reads their files. The scheduler is asked too when the site's budget of queries allows.
"""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone
from pydantic import ValidationError

from testbed.bookings.admission import Bookings, Need
from testbed.connection import client, queries, untrusted
from testbed.formats.job_results import Failure, Progress
from testbed.formats.job_specs import DamagedResult
from testbed.jobs import deferrals, following, native, native_status, quick_poll, records
from testbed.jobs.blocks import lifecycle, tickets
from testbed.models import Job, Site
from testbed.models.blocks import Block
from testbed.onsite.frontend import Answer
from testbed.schedulers.adapter import NativeJob, NativeState, NativeStatus
from testbed.schedulers.registry import ADAPTERS

# A shared file system can show a result well after the scheduler has forgotten the job.
FORK_RESULT_GRACE, BATCH_RESULT_GRACE = timedelta(seconds=2), timedelta(seconds=90)
WORKER_GRACE = timedelta(seconds=120)  # Past a run's wall time, at which a live worker stops it.


def poll(site: Site) -> None:
    live = list(site.blocks.filter(state__in=Block.LIVE))
    own = list(site.jobs.filter(state__in=Job.ON_SITE, staged=False))
    packed = list(site.jobs.filter(state__in=Job.UNFINISHED, staged=True))
    if (
        not live
        and not site.jobs.filter(state__in=Job.ON_SITE).exists()
        and deferrals.why_closed(site, is_test=False)
    ):
        packed = []  # No worker can take them meanwhile.
    submitted = [block for block in live if block.state != Block.State.PLANNED]
    statuses, files = _ask_site(site, [*own, *submitted], packed)
    grace = FORK_RESULT_GRACE if site.is_fork else BATCH_RESULT_GRACE
    for job in packed:
        tickets.note_claim(job, files[job.name])
    # This comes after reading the results, so that a finished job's output is fetched to its end.
    following.exchange(site, [job for job in own + packed if job.state in Job.ON_SITE])
    for job in own:
        status, found = statuses.get(job.name), files[job.name]
        if status is None:
            _observe_files(job, found, grace)
            continue
        unreadable = f"Its folder can't be read: {untrusted.text(found, 'error')}"
        _observe(job, NativeStatus(status.state, unreadable) if "error" in found else status, found, grace)
    for block in submitted:
        lifecycle.observe(block, statuses.get(block.name), files[block.name])
    for job in packed:
        if not job.block_id:
            continue
        block, found = site.blocks.get(pk=job.block_id), files[job.name]
        is_doubted = block in submitted and not (statuses or files[block.name].get("unsuspended"))
        if not ("ended" in found and is_doubted and not block.is_finished):
            _observe_in_block(job, block, found, grace)
    # A job with no ticket was staged only in part, or its folder has been removed.
    tickets.retract(site, [job for job in packed if not job.block_id and not files[job.name].get("ticket")])
    for block in live:
        if block.closing and block.state in Block.LIVE:
            lifecycle.release(block)


def _ask_site(
    site: Site, submitted: Sequence[Job | Block], packed: Sequence[Job]
) -> tuple[dict[str, NativeStatus], dict[str, Answer]]:
    """What the scheduler says of its jobs, if it is asked, and what is in every folder, by name."""
    adapter, rows = ADAPTERS[site.scheduler], [*submitted, *packed]
    names, jobs = [row.name for row in rows], [row for row in submitted if isinstance(row, Job)]
    if not rows:
        return {}, {}
    if site.is_fork and jobs == rows and (found := quick_poll.if_all_running(site, jobs)):
        return dict.fromkeys(names, NativeStatus(NativeState.RUNNING)), dict(zip(names, found, strict=True))
    asks = submitted and queries.take(site, queries.Purpose.JOBS, adapter.query_costs.status)
    listed = [NativeJob(row.name, row.native_id) for row in submitted] if asks else []
    # The scheduler first: a job that ends between the two steps then still has its result seen.
    asking = [{"do": "command", "argv": adapter.status_command(listed), "seconds": 30}] if listed else []
    found = client.call(site, [*asking, *({"do": "collect", "key": row.key.hex} for row in rows)], seconds=90)
    statuses = adapter.parse_status(untrusted.output(found.pop(0)), listed) if listed else []
    return dict(zip(names, statuses, strict=False)), dict(zip(names, found, strict=True))


def _observe_files(job: Job, files: Answer, grace: timedelta) -> None:
    """A result waits for the scheduler's next answer, unless the job shows that it was never suspended."""
    if not (files.get("unsuspended") or job.missing_since):
        files = {name: value for name, value in files.items() if name != "result"}
    is_gone = job.missing_since is not None
    if is_gone and "result" not in files:
        return  # It is lost only if the scheduler says so again.
    status = NativeStatus(NativeState.GONE, job.message) if is_gone else native_status.from_files(job, files)
    _observe(job, status, files, grace)


def _observe_in_block(job: Job, block: Block, files: Answer, grace: timedelta) -> None:
    ended = untrusted.part(files, "ended")
    seconds, stopped_for = untrusted.number(ended, "seconds"), ended.get("stopped_for")
    if not ended and block.state in Block.LIVE:  # A result counts only once the worker reports the end.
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
    now = timezone.now()
    records.note(job, progress=_progress(files))
    if job.stage.stage == "waiting":  # Waiting for the machine's lock doesn't use up wall time.
        job.store(started_at=now)
    elif job.started_at and now - job.started_at > timedelta(seconds=job.wall_seconds) + WORKER_GRACE:
        lifecycle.close(block)
        message = "Its worker never reported its end, so its block is replaced."
        records.finish(job, Job.State.LOST, message=message)


def _observe(job: Job, status: NativeStatus, files: Answer, grace: timedelta) -> None:
    now, seconds = timezone.now(), untrusted.number(files, "seconds")
    log, result, damage = untrusted.log(files), None, ""
    if "result" in files:
        try:
            result = job.request.read_result(files["result"])
        except DamagedResult as error:
            damage = untrusted.one_line(str(error))
    if result and files.get("suspended"):  # The scheduler doesn't show a very short suspension.
        status = NativeStatus(NativeState.INTERRUPTED, "It was later resumed.")
    if status.state is NativeState.INTERRUPTED or job.interrupted:
        records.note(job, interrupted=True)
        if native.withdraw(job):
            message = f"The job was suspended, so its times can't be trusted. {status.message}"
            records.finish(job, Job.State.LOST, seconds, message=message.strip())
    elif files.get("result_waits"):
        records.note(job, missing_since=None)
    elif result:
        said = (
            f"{untrusted.one_line(result.fault.message, 1000)} {log}" if isinstance(result, Failure) else ""
        )
        records.finish(job, Job.State.DONE, seconds, result=files["result"], message=said.strip())
    elif status.state is NativeState.IMPOSSIBLE:
        if native.withdraw(job):
            records.finish(job, Job.State.REJECTED, message=f"The job could never start. {status.message}")
    elif status.state is NativeState.WAITING and (why := _why_in_the_way(job)):
        if native.withdraw(job):
            records.finish(job, Job.State.LOST, message=f"{why} It gave its place to other jobs.")
    elif status.state is NativeState.GONE:
        records.note(job, missing_since=job.missing_since or now, message=status.message or job.message)
        if job.missing_since and now - job.missing_since > grace:
            what = f"a result that the portal can't read ({damage})" if damage else "no result"
            parts = [f"The job ended with {what}.", status.message, log]
            records.finish(job, Job.State.LOST, seconds, message=" ".join(filter(None, parts)))
    elif status.state is NativeState.RUNNING:
        progress = _progress(files)
        if job.likely_seconds and job.stage.stage == "waiting" != progress.get("stage"):
            job.store(started_at=now)  # Its wait for the machine's lock is no part of its likely time.
        records.note_running(job, progress=progress, missing_since=None, message=status.message)
    else:
        records.note(job, missing_since=None, message=status.message)


def _progress(files: Answer) -> dict[str, object]:
    try:
        return Progress.model_validate(files.get("progress")).model_dump()
    except ValidationError:  # The runner has written none yet.
        return {}


def _why_in_the_way(job: Job) -> str:
    """Empty unless the job waits for down or booked nodes, in a slot that a job which could run needs."""
    site = job.site
    if job.is_test or deferrals.free_slots(site) > 0:
        return ""
    queued = site.jobs.filter(state=Job.State.QUEUED, cancel_requested=False).defer("spec")
    if deferrals.why_too_few_nodes(job) and queued.filter(node_count__lte=deferrals.nodes_up(site)).exists():
        return f"It needs {job.node_count} nodes, and too few are up."
    booked = Bookings(site)
    needs = map(Need.of, queued.exclude(party=job.party)) if booked.reservations else ()
    if any(booked.is_booked_for(need) and not booked.why_deferred(need) for need in needs):
        return booked.why_deferred(Need.of(job))
    return ""
