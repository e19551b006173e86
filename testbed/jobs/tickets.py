"""Jobs that wait on their site for a block's worker. Whoever renames a job's ticket first has the job."""

import uuid
from collections.abc import Sequence
from typing import Any

from django.utils import timezone

from testbed.frontend import answers, client
from testbed.frontend.program import Answer
from testbed.jobs import native, records, schedulers
from testbed.models import Job, Site

MAX_STAGED = 64
BATCH_BYTES = 32 << 20
SLOWEST_UPLOAD_BYTES_PER_SECOND = 200_000


def files_of(job: Job) -> dict[str, Any] | None:
    """What a step needs to make the job's folder. None if the files are gone, which ends the job."""
    try:
        bundle = job.bundle_path.read_bytes()
    except FileNotFoundError:
        records.finish(
            job, Job.State.LOST, message="The job's files are missing from the portal's data folder."
        )
        return None
    from_site = {
        "version": 1,
        "sandbox": not job.site.trusts_entries,
        "extra_paths": job.site.extra_path_list,
        "machine_lock": schedulers.machine_lock(job.site),
    }
    return {"key": job.key.hex, "job": job.spec | from_site, "runner": client.runner_name(), "data": bundle}


def upload_seconds(size: int) -> float:
    return 90 + size / SLOWEST_UPLOAD_BYTES_PER_SECOND


def stage(site: Site, jobs: Sequence[Job]) -> None:
    """Put the jobs on the site, as many as suit one call."""
    steps: dict[Job, client.Step] = {}
    size = 0
    for job in jobs:
        if size < BATCH_BYTES and not job.staged and (files := files_of(job)):
            steps[job] = {"do": "stage", **files}
            size += len(files["data"])
    if not steps:
        return
    rows = Job.objects.filter(pk__in=[job.pk for job in steps])
    rows.update(staged=True, left_on_site=True)  # The next poll checks that.
    put, *found = client.call(site, [client.put_runner(), *steps.values()], seconds=upload_seconds(size))
    native.raise_if_failed(put)
    for job, answer in zip(steps, found, strict=True):
        try:
            native.raise_if_failed(answer)
        except native.DoesNotFit as failure:
            records.finish(job, Job.State.LOST, message=str(failure))


def retract(site: Site, jobs: Sequence[Job]) -> list[Job]:
    """Take staged jobs off the site, and return those that no worker had taken."""
    if not jobs:
        return []
    found = client.call(site, [{"do": "retract", "key": job.key.hex} for job in jobs], seconds=120)
    ours = [job for job, answer in zip(jobs, found, strict=True) if answer.get("retracted")]
    Job.objects.filter(pk__in=[job.pk for job in ours]).update(staged=False, left_on_site=False)
    for job in ours:
        job.staged = job.left_on_site = False
    return ours


def note_taker(job: Job, files: Answer) -> None:
    """Record that a worker has taken the job, if one has."""
    taker = answers.text(files, "taken")
    if job.state != Job.State.QUEUED or not taker:
        return
    try:
        block = job.site.blocks.filter(key=uuid.UUID(taker)).first()
    except ValueError:
        block = None
    now = timezone.now()
    if block is None:
        records.finish(job, Job.State.LOST, message="A block that the portal doesn't know took the job.")
    elif records.update(job, state=Job.State.RUNNING, block=block, submitted_at=now, started_at=now):
        job.state, job.block, job.started_at = Job.State.RUNNING, block, now
