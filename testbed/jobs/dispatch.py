"""Moves one site's jobs along: poll and collect, tidy up, start. It never waits for a job."""

import shlex
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts import work
from testbed import ssh
from testbed.frontend import client
from testbed.frontend.program import Answer
from testbed.jobs.adapter import CommandOutput, JobDescription, NativeState, SubmitError
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Job, JobQueue, Site

POLL_SECONDS = 0.5
RETRY_SECONDS = 5
# A shared file system can show a result well after the scheduler has forgotten the job.
RESULT_GRACE = {True: timedelta(seconds=2), False: timedelta(seconds=90)}  # By Adapter.shares_front_end.
SLOWEST_UPLOAD_BYTES_PER_SECOND = 200_000


def advance(lease: work.Lease[JobQueue]) -> None:
    site, error = lease.row.site, ""
    if not Site.objects.contactable().filter(pk=site.pk).exists():
        return
    try:
        _cancel(site)
        _poll(site)
        _start(site)
        _tidy(site)
    except (ssh.SshError, SubmitError) as failure:
        error = str(failure)
    JobQueue.objects.filter(pk=lease.row.pk).exclude(error=error).update(error=error)
    if site.jobs.filter(state__in=Job.ON_SITE).exists():
        lease.again_in(RETRY_SECONDS if error else POLL_SECONDS)
    elif site.jobs.filter(left_on_site=True).exists() or site.jobs.filter(state=Job.State.QUEUED).exists():
        lease.again_in(RETRY_SECONDS)


def describe(job: Job) -> JobDescription:
    site = job.site
    return JobDescription(
        name=f"gc-{job.key.hex}",
        wall_seconds=job.wall_seconds,
        queue=site.queue,
        project=site.project,
        directives=tuple(line.strip() for line in site.directives.splitlines() if line.strip()),
    )


def script(job: Job) -> str:
    site = job.site
    lines = [
        "#!/bin/bash -l",
        *ADAPTERS[site.scheduler].directives(describe(job)),
        "umask 077",
        "mkdir started 2>/dev/null || exit 0  # Submitted or queued twice, it still runs once.",
        'run="$PWD"',
        *(["source /etc/profile >/dev/null 2>&1", client.environment(site)] if site.preamble.strip() else []),
        f'{shlex.quote(site.python)} -I "$run/runner.pyz" run "$run"',
        "exit $?",  # Keeps bash, by which a fork job is found, from replacing itself with the runner.
    ]
    return "\n".join(lines) + "\n"


def _start(site: Site) -> None:
    if not site.health.takes_runs:
        return
    free = max(0, site.slots - site.jobs.filter(state__in=Job.ON_SITE).count())
    for job in site.jobs.filter(state=Job.State.QUEUED, cancel_requested=False)[:free]:
        _submit(site, job)


def _submit(site: Site, job: Job) -> None:
    adapter = ADAPTERS[site.scheduler]
    try:
        bundle = job.bundle_path.read_bytes()
    except FileNotFoundError:
        _finish(job, Job.State.LOST, message="The job's files are missing from the portal's data folder.")
        return
    from_site = {
        "version": 1,
        "sandbox": not site.trusts_entries,
        "extra_paths": site.extra_path_list,
        "machine_lock": site.machine_lock or ("machine.lock" if adapter.shares_front_end else None),
    }
    step = {
        "do": "start",
        "key": job.key.hex,
        "job": job.spec | from_site,
        "script": script(job),
        "submit": adapter.submit_command(describe(job)),
        "runner": client.runner_name(),
        "data": bundle,
    }
    Job.objects.filter(pk=job.pk).update(left_on_site=True)
    seconds = 60 + len(bundle) / SLOWEST_UPLOAD_BYTES_PER_SECOND
    _, answer = client.call(site, [client.put_runner(), step], seconds=seconds)
    try:
        if "error" in answer:
            raise SubmitError(answer["error"], permanent=False)
        native_id = adapter.parse_submit(_output(answer))
    except SubmitError as refusal:
        if not refusal.permanent:
            raise
        _finish(job, Job.State.REJECTED, message=str(refusal))
    else:
        _update(job, state=Job.State.SUBMITTED, native_id=native_id)


def _poll(site: Site) -> None:
    jobs, adapter = list(site.jobs.filter(state__in=Job.ON_SITE)), ADAPTERS[site.scheduler]
    if not jobs:
        return
    native_ids = [job.native_id for job in jobs]
    # The scheduler first: a job that ends between the two looks then still has its result seen.
    steps: list[client.Step] = [{"do": "command", "argv": adapter.status_command(native_ids)}]
    steps += [{"do": "collect", "key": job.key.hex} for job in jobs]
    status, *found = client.call(site, steps, seconds=60)
    states = adapter.parse_status(_output(status), native_ids)
    for job, files in zip(jobs, found, strict=True):
        if "error" not in files:
            _observe(job, states[job.native_id], files, RESULT_GRACE[adapter.shares_front_end])


def _observe(job: Job, native: NativeState, files: Answer, grace: timedelta) -> None:
    now = timezone.now()
    if isinstance(files.get("result"), dict):
        _finish(job, Job.State.DONE, result=files["result"])
    elif native is NativeState.GONE:
        if job.missing_since is None:
            _update(job, missing_since=now)
        elif now - job.missing_since > grace:
            _finish(
                job, Job.State.LOST, message=f"The job ended without a result. {files.get('log', '')}".strip()
            )
    elif native is NativeState.RUNNING:
        progress = files.get("progress", {})
        if (job.state, job.progress, job.missing_since) != (Job.State.RUNNING, progress, None):
            started = job.started_at or now
            _update(job, state=Job.State.RUNNING, progress=progress, started_at=started, missing_since=None)


def _cancel(site: Site) -> None:
    for job in site.jobs.filter(state__in=Job.UNFINISHED, cancel_requested=True):
        if job.native_id:
            argv = ADAPTERS[site.scheduler].cancel_command(job.native_id)
            (answer,) = client.call(site, [{"do": "command", "argv": argv}], seconds=30)
            if answer.get("status") != 0:
                continue  # The poll will see it end, or we try again.
        _finish(job, Job.State.CANCELLED)


def _tidy(site: Site) -> None:
    jobs = list(site.jobs.filter(left_on_site=True).exclude(state__in=Job.UNFINISHED))
    if jobs:
        answers = client.call(site, [{"do": "remove", "key": job.key.hex} for job in jobs], seconds=120)
        removed = [job.pk for job, answer in zip(jobs, answers, strict=True) if "error" not in answer]
        Job.objects.filter(pk__in=removed).update(left_on_site=False)


def _finish(job: Job, state: Job.State, **fields: Any) -> None:
    with transaction.atomic():
        if _update(job, state=state, finished_at=timezone.now(), **fields) and job.notify:
            work.nudge(job.notify, job.pk)
    job.bundle_path.unlink(missing_ok=True)


def _update(job: Job, **fields: Any) -> bool:
    return bool(Job.objects.filter(pk=job.pk, state=job.state).update(**fields))


def _output(answer: Answer) -> CommandOutput:
    return CommandOutput(
        answer.get("status"), answer.get("stdout", ""), answer.get("error") or answer.get("stderr", "")
    )
