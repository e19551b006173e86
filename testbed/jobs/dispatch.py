"""Moves one site's jobs along: cancel, poll and collect, start, tidy up. It never waits for a job."""

from datetime import datetime

from django.db.models import Max, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from accounts.core import work
from testbed import ssh
from testbed.connection import client
from testbed.jobs import following, native, polling, quick_poll, records, relays, sharing, starting
from testbed.jobs.blocks import tickets
from testbed.models import Job, JobQueue, Site
from testbed.models.blocks import Block
from testbed.provisioning import quiet
from testbed.schedulers.adapter import SubmitError

# The shortest and longest intervals. Polls slow down as a job ages, to spare timed runs and the scheduler.
FORK_POLL_SECONDS, BATCH_POLL_SECONDS = (0.5, 5), (2, 30)
RETRY_SECONDS = (5, 60)  # A site may ban an address that keeps failing.
BLOCK_POLL_SECONDS = (2, 5)  # A running block's workers leave unless polls keep renewing their offers.
SHORT_SECONDS, AWAIT_SECONDS = 60, 3  # See _await_end.


def advance(lease: work.Lease[JobQueue]) -> None:
    site, error = lease.row.site, ""
    is_in_use = site.adapter is not None and Site.objects.contactable().filter(pk=site.pk).exists()
    sharing.review(site)
    for job in site.jobs.filter(state__in=Job.UNFINISHED, cancel_requested=True):
        if job.state == Job.State.QUEUED and not job.left_on_site:
            records.finish(job, Job.State.CANCELLED)
        elif not is_in_use:  # The site may never return. If it does, tidying withdraws the job.
            message = "Cancelled while its site was out of use."
            records.finish(job, Job.State.CANCELLED, message=message, needs_withdrawal=True)
    if not is_in_use:
        return
    try:
        _cancel(site)
        polling.poll(site)
        relays.start(site)
        quiet.renew(site)
        try:
            starting.start(site)
        finally:
            _tidy(site)  # Even after a failure, since a full disk may be its cause.
        _await_end(site)
    except (ssh.SshError, SubmitError) as failure:
        error = str(failure)
        starting.hand_over(site)
    JobQueue.objects.filter(pk=lease.row.pk).exclude(error=error).update(error=error)
    if (wait := _next_round(site, has_failed=bool(error))) is not None:
        lease.again_in(wait)


def _await_end(site: Site) -> None:
    """A fork site's only node idles from a job's end until the next poll, so short jobs are watched."""
    job = site.jobs.filter(state__in=Job.ON_SITE).defer("spec").first() if site.is_fork else None
    if (
        job
        and 0 < (job.likely_seconds or 0) <= SHORT_SECONDS
        and quick_poll.await_end(site, job, AWAIT_SECONDS)
    ):
        work.schedule_now(JobQueue.objects.filter(site=site))


def _next_round(site: Site, *, has_failed: bool) -> float | None:
    # Two queries, since SQLite would answer their OR by reading every job that the site has ever had.
    jobs = [site.jobs.filter(state__in=Job.UNFINISHED), site.jobs.filter(left_on_site=True)]
    on_site = site.jobs.filter(state__in=Job.ON_SITE)
    block_states = set(site.blocks.filter(left_on_site=True).values_list("state", flat=True))
    moved_at = _last_move(*jobs)
    pace = FORK_POLL_SECONDS if site.is_fork else BATCH_POLL_SECONDS
    retry = _wait(moved_at, *RETRY_SECONDS) if moved_at else RETRY_SECONDS[1]
    if not (block_states or moved_at):  # Parts on other sites may have to be taken back.
        return RETRY_SECONDS[0] if site.jobs.filter(state=Job.State.SHARED).exists() else None
    if has_failed:
        return retry
    if on_site.filter(state=Job.State.RUNNING, spec__has_key="follow").exists():
        return min(_wait(_last_move(on_site), *pace), following.POLL_SECONDS)
    if Block.State.RUNNING in block_states:
        return _wait(moved_at, *BLOCK_POLL_SECONDS)
    if block_states & set(Block.LIVE):
        return _wait(moved_at, *pace)
    if moved_on_site_at := _last_move(on_site):
        return _wait(moved_on_site_at, *pace)
    if site.jobs.filter(state=Job.State.QUEUED).exists():
        return RETRY_SECONDS[0]  # The jobs are deferred, so looking again costs the site nothing.
    return retry


def _last_move(*groups: QuerySet[Job]) -> datetime | None:
    moved_at = Max(Coalesce("finished_at", "started_at", "submitted_at", "queued_at"))
    return max(filter(None, (jobs.aggregate(at=moved_at)["at"] for jobs in groups)), default=None)


def _wait(moved_at: datetime | None, shortest: float, longest: float) -> float:
    age = (timezone.now() - moved_at).total_seconds() if moved_at else 0
    return min(longest, max(shortest, age / 20))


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
        if not job.staged and (not job.left_on_site or native.withdraw(job)):
            records.finish(job, Job.State.CANCELLED, message="")


def _tidy(site: Site) -> None:
    rows: list[Job | Block] = [
        *site.jobs.filter(left_on_site=True).exclude(state__in=Job.UNFINISHED).defer("spec", "result"),
        *site.blocks.filter(left_on_site=True).exclude(state__in=Block.LIVE),
    ]
    if not rows:
        return
    cancelled = [row for row in rows if isinstance(row, Job) and row.needs_withdrawal]
    steps = [*map(native.withdrawal, cancelled), *({"do": "remove", "key": row.key.hex} for row in rows)]
    found = client.call(site, steps, seconds=120)[len(cancelled) :]
    removed = [row.key for row, answer in zip(rows, found, strict=True) if "error" not in answer]
    site.jobs.filter(key__in=removed).update(left_on_site=False)
    site.blocks.filter(key__in=removed).update(left_on_site=False)
