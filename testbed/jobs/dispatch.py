"""Moves one site's jobs along: cancel, poll and collect, start, tidy up. It never waits for a job."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Max, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from accounts import work
from testbed import ssh
from testbed.frontend import answers, client
from testbed.frontend.program import Answer
from testbed.jobs import blocks, following, glance, holds, reports, scripts, starting, tickets
from testbed.jobs.adapter import NativeJob, NativeState, NativeStatus, SubmitError
from testbed.jobs.records import finish as _finish
from testbed.jobs.records import note as _note
from testbed.jobs.records import update as _update
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Job, JobQueue, Site
from testbed.models.blocks import Block

# By Adapter.shares_front_end. Polls slow down as a job ages, to spare timed runs and the scheduler.
POLL_SECONDS = {True: (0.5, 5), False: (2, 30)}
RETRY_SECONDS = (5, 60)  # Likewise: a site may ban an address that keeps failing.
# A shared file system can show a result well after the scheduler has forgotten the job.
RESULT_GRACE = {True: timedelta(seconds=2), False: timedelta(seconds=90)}  # By Adapter.shares_front_end.
WORKER_GRACE = timedelta(seconds=120)  # Past a run's wall time, at which a live worker stops it.
BLOCK_POLL_SECONDS = (2, 5)  # A running block's workers live on offers, which each poll renews.


def advance(lease: work.Lease[JobQueue]) -> None:
    site, error = lease.row.site, ""
    for job in site.jobs.filter(state=Job.State.QUEUED, cancel_requested=True, left_on_site=False):
        _finish(job, Job.State.CANCELLED)
    if site.scheduler not in ADAPTERS or not Site.objects.contactable().filter(pk=site.pk).exists():
        return
    try:
        _cancel(site)
        _poll(site)
        try:
            starting.start(site, _start)
        finally:
            _tidy(site)  # Above all when a full disk has stopped a job from starting.
    except (ssh.SshError, SubmitError) as failure:
        error = str(failure)
    JobQueue.objects.filter(pk=lease.row.pk).exclude(error=error).update(error=error)
    if (wait := _next_round(site, has_failed=bool(error))) is not None:
        lease.again_in(wait)


def _next_round(site: Site, *, has_failed: bool) -> float | None:
    jobs = site.jobs.filter(Q(left_on_site=True) | Q(state__in=Job.UNFINISHED))
    block_states = set(site.blocks.filter(left_on_site=True).values_list("state", flat=True))
    on_site, pace = (
        jobs.filter(state__in=Job.ON_SITE),
        POLL_SECONDS[ADAPTERS[site.scheduler].shares_front_end],
    )
    if not (block_states or jobs.exists()):
        return None
    if has_failed:
        return _wait(jobs, *RETRY_SECONDS) if jobs.exists() else RETRY_SECONDS[1]
    if on_site.filter(state=Job.State.RUNNING, spec__has_key="follow").exists():
        return min(_wait(on_site, *pace), following.POLL_SECONDS)
    if Block.State.RUNNING in block_states:
        return _wait(jobs, *BLOCK_POLL_SECONDS)
    if block_states & set(Block.LIVE):
        return _wait(jobs, *pace)
    if on_site.exists():
        return _wait(on_site, *pace)
    if jobs.filter(state=Job.State.QUEUED).exists():
        return RETRY_SECONDS[0]  # Held here, so looking again costs the site nothing.
    return _wait(jobs, *RETRY_SECONDS) if jobs.exists() else RETRY_SECONDS[1]


def _wait(jobs: QuerySet[Job], shortest: float, longest: float) -> float:
    moved_at = Coalesce("finished_at", "started_at", "submitted_at", "queued_at")
    now = timezone.now()
    latest: datetime = jobs.aggregate(latest=Max(moved_at))["latest"] or now
    return min(longest, max(shortest, (now - latest).total_seconds() / 20))


def _start(job: Job) -> None:
    try:
        _submit(job.site, job)
    except SubmitError as refusal:
        if not refusal.permanent:
            raise
        _finish(job, Job.State.REJECTED, message=str(refusal))


def _submit(site: Site, job: Job) -> None:
    adapter, description = ADAPTERS[site.scheduler], scripts.describe(job)
    if not (files := tickets.files_of(job)):
        return
    step = {
        "do": "start",
        "script": scripts.render(site, description),
        "submit": adapter.submit_command(description),
        "find": adapter.find_command(description),
        **files,
    }
    Job.objects.filter(pk=job.pk).update(left_on_site=True)
    seconds = tickets.upload_seconds(len(files["data"]))
    _, answer = client.call(site, [client.put_runner(), step], seconds=seconds)
    if "error" in answer:
        raise SubmitError(answers.text(answer, "error"), permanent=False)
    native_id = "" if answer.get("forgotten") else adapter.parse_submit(answers.output(answer))
    _update(job, state=Job.State.SUBMITTED, native_id=native_id, submitted_at=timezone.now())


def _poll(site: Site) -> None:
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
    native = [NativeJob(row.name, row.native_id) for row in submitted]
    # The scheduler first: a job that ends between the two looks then still has its result seen.
    asking = [{"do": "command", "argv": adapter.status_command(native), "seconds": 30}] if native else []
    found = client.call(site, [*asking, *({"do": "collect", "key": row.key.hex} for row in rows)], seconds=90)
    statuses = adapter.parse_status(answers.output(found.pop(0)), native) if native else []
    return dict(zip(names, statuses, strict=False)), dict(zip(names, found, strict=True))


def _observe_in_block(job: Job, block: Block, files: Answer, grace: timedelta) -> None:
    ended = answers.part(files, "ended")
    seconds, stopped_for = answers.number(ended, "seconds"), ended.get("stopped_for")
    if not ended and block.state in Block.LIVE:  # A result counts once its worker has vouched for it.
        _watch_worker(job, block, files)
    elif job.cancel_requested:
        _finish(job, Job.State.CANCELLED, seconds, message="")
    elif block.interrupted or stopped_for == "interrupted":
        message = "Its block was suspended or stopped, so its times can't be trusted."
        _finish(job, Job.State.LOST, seconds, message=message)
    elif stopped_for == "wall_time":
        _finish(job, Job.State.LOST, seconds, message=f"It reached its wall time of {job.wall_seconds} s.")
    else:
        gone = NativeStatus(NativeState.GONE, "" if ended else f"Its block has gone. {block.message}".strip())
        _observe(job, gone, files | ({"seconds": seconds} if ended else {}), grace)


def _watch_worker(job: Job, block: Block, files: Answer) -> None:
    """One node's worker can die while the others keep the block alive."""
    now, progress = timezone.now(), reports.progress(files)
    if progress.get("stage") == "waiting":  # For the machine's lock, which isn't counted.
        _note(job, progress=progress, started_at=now)
    elif job.started_at and now - job.started_at > timedelta(seconds=job.wall_seconds) + WORKER_GRACE:
        blocks.close(block)
        _finish(job, Job.State.LOST, message="Its worker never reported its end, so its block is replaced.")
    else:
        _note(job, progress=progress)


def _observe(job: Job, status: NativeStatus, files: Answer, grace: timedelta) -> None:
    now, seconds = timezone.now(), answers.number(files, "seconds")
    log = " ".join(answers.text(files, "log", 2000).split()[-60:])
    if status.state is NativeState.INTERRUPTED or job.interrupted:
        _note(job, interrupted=True)
        if _withdraw(job):
            message = f"The job was suspended, so its times can't be trusted. {status.message}"
            _finish(job, Job.State.LOST, seconds, message=message.strip())
    elif reports.is_result(files.get("result"), job.spec):
        result = files["result"]
        message = (
            f"{answers.text(result['fault'], 'message', 1000)} {log}" if result["status"] != "done" else ""
        )
        _finish(job, Job.State.DONE, seconds, result=result, message=message.strip())
    elif status.state is NativeState.IMPOSSIBLE:
        if _withdraw(job):
            _finish(job, Job.State.REJECTED, message=f"The job could never start. {status.message}")
    elif status.state is NativeState.WAITING and _is_in_the_way(job):
        if _withdraw(job):
            message = f"It needs {job.node_count} nodes, and too few are up. It gave its place to other jobs."
            _finish(job, Job.State.LOST, message=message)
    elif status.state is NativeState.GONE:
        _note(job, missing_since=job.missing_since or now, message=status.message or job.message)
        if job.missing_since and now - job.missing_since > grace:
            what = "a result that the portal can't read" if "result" in files else "no result"
            parts = [f"The job ended with {what}.", status.message, log]
            _finish(job, Job.State.LOST, seconds, message=" ".join(filter(None, parts)))
    elif status.state is NativeState.RUNNING:
        running = {"state": Job.State.RUNNING, "started_at": job.started_at or now}
        _note(job, **running, progress=reports.progress(files), missing_since=None, message=status.message)
    else:
        _note(job, missing_since=None, message=status.message)


def _is_in_the_way(job: Job) -> bool:
    """Whether it waits for nodes that have gone down, in a slot that a smaller job needs."""
    site = job.site
    if job.is_test or not holds.lacks_nodes(site, job.node_count) or holds.free_slots(site) > 0:
        return False
    return site.jobs.filter(state=Job.State.QUEUED, node_count__lte=holds.nodes_up(site)).exists()


def _cancel(site: Site) -> None:
    if site.health.takes_runs and site.jobs.filter(state=Job.State.QUEUED, is_test=False).exists():
        # An entry shouldn't sit through the site's queue twice because a test job has its slot.
        site.jobs.filter(is_test=True, state=Job.State.SUBMITTED).exclude(message="").update(
            cancel_requested=True
        )
    cancelled = list(site.jobs.filter(state__in=Job.UNFINISHED, cancel_requested=True))
    tickets.retract(site, [job for job in cancelled if job.staged and not job.block_id])
    if taken := [job for job in cancelled if job.staged]:  # Their workers stop them, and say when they have.
        steps = [{"do": "put", "path": f"runs/{job.key.hex}/cancel", "data": b""} for job in taken]
        client.call(site, steps, seconds=60)
    for job in cancelled:
        if not job.staged and (not job.left_on_site or _withdraw(job)):
            _finish(job, Job.State.CANCELLED, message="")


def _withdraw(job: Job) -> bool:
    return blocks.withdraw(job.site, NativeJob(job.name, job.native_id))


def _tidy(site: Site) -> None:
    rows: list[Job | Block] = [
        *site.jobs.filter(left_on_site=True).exclude(state__in=Job.UNFINISHED).defer("spec", "result"),
        *site.blocks.filter(left_on_site=True).exclude(state__in=Block.LIVE),
    ]
    if rows:
        found = client.call(site, [{"do": "remove", "key": row.key.hex} for row in rows], seconds=120)
        removed = [row.key for row, answer in zip(rows, found, strict=True) if "error" not in answer]
        site.jobs.filter(key__in=removed).update(left_on_site=False)
        site.blocks.filter(key__in=removed).update(left_on_site=False)
