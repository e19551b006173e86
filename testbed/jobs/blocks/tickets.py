"""Jobs that wait on their site for a block's worker. Whoever renames a job's ticket first has the job."""

import uuid
from collections.abc import Sequence

from django.utils import timezone

from testbed.connection import client, untrusted
from testbed.jobs import native, records
from testbed.models import Job, Site
from testbed.onsite.frontend import Answer

MAX_STAGED = 64
BATCH_BYTES = 32 << 20


def stage(site: Site, jobs: Sequence[Job]) -> None:
    """Put the jobs on the site, as many as fit in one call."""
    steps: dict[Job, client.Step] = {}
    size = 0
    for job in jobs:
        if size < BATCH_BYTES and not job.staged and (files := native.files_of(job)):
            steps[job] = {"do": "stage", **files}
            size += len(files["data"])
    if not steps:
        return
    rows = Job.objects.filter(pk__in=[job.pk for job in steps])
    rows.update(staged=True, left_on_site=True)  # The next poll checks that they did arrive.
    put, *found = client.call(
        site, [client.put_runner(), *steps.values()], seconds=native.upload_seconds(size)
    )
    native.raise_if_failed(put)
    for job, answer in zip(steps, found, strict=True):
        try:
            native.raise_if_failed(answer)
        except native.DoesNotFit as failure:
            records.finish(job, Job.State.LOST, message=str(failure))


def retract(site: Site, jobs: Sequence[Job]) -> None:
    """Take staged jobs off the site, unless a worker has claimed them."""
    if not jobs:
        return
    found = client.call(site, [{"do": "retract", "key": job.key.hex} for job in jobs], seconds=120)
    unclaimed = [job for job, answer in zip(jobs, found, strict=True) if answer.get("retracted")]
    for job in unclaimed:
        job.store(staged=False, left_on_site=False)


def note_claim(job: Job, files: Answer) -> None:
    """Record that a worker has taken the job, if one has."""
    claimant = untrusted.text(files, "taken")
    if job.state != Job.State.QUEUED or not claimant:
        return
    try:
        block = job.site.blocks.filter(key=uuid.UUID(claimant)).first()
    except ValueError:
        block = None
    if block is None:
        records.finish(job, Job.State.LOST, message="A block that the portal doesn't know took the job.")
    else:
        records.note_running(job, block=block, submitted_at=timezone.now())
