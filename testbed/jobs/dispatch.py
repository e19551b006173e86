"""Moves one site's jobs along: cancel, poll and collect, start, tidy up. It never waits for a job."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Max, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from accounts import work
from testbed import ssh
from testbed.frontend import answers, client
from testbed.frontend.program import Answer
from testbed.jobs import following, glance, holds, reports, schedulers, scripts, waiting
from testbed.jobs.adapter import NativeJob, NativeState, NativeStatus, SubmitError
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Job, JobQueue, Site

# By Adapter.shares_front_end. Polls slow down as a job ages, to spare timed runs and the scheduler.
POLL_SECONDS = {True: (0.5, 5), False: (2, 30)}
RETRY_SECONDS = (5, 60)  # Likewise: a site may ban an address that keeps failing.
# A shared file system can show a result well after the scheduler has forgotten the job.
RESULT_GRACE = {True: timedelta(seconds=2), False: timedelta(seconds=90)}  # By Adapter.shares_front_end.
SLOWEST_UPLOAD_BYTES_PER_SECOND = 200_000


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
            _start(site)
        finally:
            _tidy(site)  # Above all when a full disk has stopped a job from starting.
    except (ssh.SshError, SubmitError) as failure:
        error = str(failure)
    JobQueue.objects.filter(pk=lease.row.pk).exclude(error=error).update(error=error)
    jobs = site.jobs.filter(Q(left_on_site=True) | Q(state__in=Job.UNFINISHED))
    if not error and (on_site := jobs.filter(state__in=Job.ON_SITE)).exists():
        wait = _wait(on_site, *POLL_SECONDS[ADAPTERS[site.scheduler].shares_front_end])
        is_watched = on_site.filter(state=Job.State.RUNNING, spec__has_key="follow").exists()
        lease.again_in(min(wait, following.POLL_SECONDS) if is_watched else wait)
    elif not error and jobs.filter(state=Job.State.QUEUED).exists():
        lease.again_in(RETRY_SECONDS[0])  # Held here, so looking again costs the site nothing.
    elif jobs.exists():
        lease.again_in(_wait(jobs, *RETRY_SECONDS))


def _wait(jobs: QuerySet[Job], shortest: float, longest: float) -> float:
    moved_at = Coalesce("finished_at", "started_at", "submitted_at", "queued_at")
    now = timezone.now()
    latest: datetime = jobs.aggregate(latest=Max(moved_at))["latest"] or now
    return min(longest, max(shortest, (now - latest).total_seconds() / 20))


def _start(site: Site) -> None:
    for is_test in (False, True):  # A test job can pass entries that are waiting for its verdict.
        for _ in range(holds.most_jobs(site)):
            if not (job := _next_job(site, is_test=is_test)):
                break
            try:
                _submit(site, job)
            except SubmitError as refusal:
                if not refusal.permanent:
                    raise
                _finish(job, Job.State.REJECTED, message=str(refusal))


def _next_job(site: Site, *, is_test: bool) -> Job | None:
    queued = site.jobs.filter(state=Job.State.QUEUED, cancel_requested=False, is_test=is_test)
    if not queued.exists() or holds.of_site(site, is_test=is_test):
        return None
    affordable = queued.filter(wall_seconds__lte=min(holds.seconds_left(site), 2**31 - 1))
    # A job that may already be there comes first, so that it is counted.
    allowed = set(affordable.values_list("pk", flat=True))
    turn = next((job.pk for job in waiting.in_turn(site) if job.pk in allowed), None)
    return affordable.filter(left_on_site=True).first() or affordable.filter(pk=turn or 0).first()


def _submit(site: Site, job: Job) -> None:
    adapter, description = ADAPTERS[site.scheduler], scripts.describe(job)
    try:
        bundle = job.bundle_path.read_bytes()
    except FileNotFoundError:
        _finish(job, Job.State.LOST, message="The job's files are missing from the portal's data folder.")
        return
    from_site = {
        "version": 1,
        "sandbox": not site.trusts_entries,
        "extra_paths": site.extra_path_list,
        "machine_lock": schedulers.machine_lock(site),
    }
    step = {
        "do": "start",
        "key": job.key.hex,
        "job": job.spec | from_site,
        "script": scripts.script(job),
        "submit": adapter.submit_command(description),
        "find": adapter.find_command(description),
        "runner": client.runner_name(),
        "data": bundle,
    }
    Job.objects.filter(pk=job.pk).update(left_on_site=True)
    seconds = 90 + len(bundle) / SLOWEST_UPLOAD_BYTES_PER_SECOND
    _, answer = client.call(site, [client.put_runner(), step], seconds=seconds)
    if "error" in answer:
        raise SubmitError(answers.text(answer, "error"), permanent=False)
    native_id = "" if answer.get("forgotten") else adapter.parse_submit(answers.output(answer))
    _update(job, state=Job.State.SUBMITTED, native_id=native_id, submitted_at=timezone.now())


def _poll(site: Site) -> None:
    jobs, adapter = list(site.jobs.filter(state__in=Job.ON_SITE)), ADAPTERS[site.scheduler]
    if not jobs:
        return
    if adapter.shares_front_end and (found := glance.if_all_running(site, jobs)):
        statuses = [NativeStatus(NativeState.RUNNING)] * len(jobs)
    else:
        native = [NativeJob(job.name, job.native_id) for job in jobs]
        # The scheduler first: a job that ends between the two looks then still has its result seen.
        steps: list[client.Step] = [{"do": "command", "argv": adapter.status_command(native), "seconds": 30}]
        steps += [{"do": "collect", "key": job.key.hex} for job in jobs]
        listing, *found = client.call(site, steps, seconds=90)
        statuses = adapter.parse_status(answers.output(listing), native)
    following.exchange(site, jobs)  # After the results were read, so a job that has one is read to its end.
    for job, status, files in zip(jobs, statuses, found, strict=True):
        unreadable = f"Its folder can't be read: {answers.text(files, 'error')}"
        seen = NativeStatus(status.state, unreadable) if "error" in files else status
        _observe(job, seen, files, RESULT_GRACE[adapter.shares_front_end])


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


def _cancel(site: Site) -> None:
    if site.health.takes_runs and site.jobs.filter(state=Job.State.QUEUED, is_test=False).exists():
        # An entry shouldn't sit through the site's queue twice because a test job has its slot.
        site.jobs.filter(is_test=True, state=Job.State.SUBMITTED).exclude(message="").update(
            cancel_requested=True
        )
    for job in site.jobs.filter(state__in=Job.UNFINISHED, cancel_requested=True):
        if not job.left_on_site or _withdraw(job):
            _finish(job, Job.State.CANCELLED, message="")


def _withdraw(job: Job) -> bool:
    """Whether the scheduler took the job back. If not, the next round tries again."""
    argv = ADAPTERS[job.site.scheduler].cancel_command(NativeJob(job.name, job.native_id))
    (answer,) = client.call(job.site, [{"do": "command", "argv": argv, "seconds": 30}], seconds=60)
    return answer.get("status") == 0


def _tidy(site: Site) -> None:
    jobs = list(site.jobs.filter(left_on_site=True).exclude(state__in=Job.UNFINISHED).defer("spec", "result"))
    if jobs:
        found = client.call(site, [{"do": "remove", "key": job.key.hex} for job in jobs], seconds=120)
        removed = [job.pk for job, answer in zip(jobs, found, strict=True) if "error" not in answer]
        Job.objects.filter(pk__in=removed).update(left_on_site=False)


def _finish(job: Job, state: Job.State, seconds: float | None = None, **fields: Any) -> None:
    """`seconds` is how long the job held its node, if the site could say."""
    now = timezone.now()
    if seconds is None:
        seconds = (now - job.started_at).total_seconds() if job.started_at else 0
    used = min(seconds, job.wall_seconds)
    with transaction.atomic():
        if _update(job, state=state, finished_at=now, node_seconds=used, **fields):
            JobQueue.objects.filter(site=job.site_id).update(node_seconds=F("node_seconds") + used)
            job.parcels.all().delete()
            if job.notify:
                work.nudge(job.notify, job.pk)
    job.bundle_path.unlink(missing_ok=True)


def _note(job: Job, **fields: Any) -> None:
    if any(getattr(job, name) != value for name, value in fields.items()):
        _update(job, **fields)


def _update(job: Job, **fields: Any) -> bool:
    return bool(Job.objects.filter(pk=job.pk, state=job.state).update(**fields))
