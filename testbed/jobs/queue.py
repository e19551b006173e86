"""What other apps call to have the runner run on a site."""

import contextlib
import tarfile
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from django.db import transaction

from accounts import private_files, work
from testbed.jobs import following, holds, waiting
from testbed.jobs.shapes import Shape
from testbed.models import Job, JobQueue, Site
from testbed.models.jobs import Parcel

ORPHAN_SECONDS = 3600  # Far longer than from `prepare` to `enqueue`.
MAX_PARCEL_BYTES = 1 << 20


def prepare(
    site: Site,
    spec: dict[str, Any],
    pack: Callable[[tarfile.TarFile], None],
    *,
    wall_seconds: int,
    notify: str = "",
    shape: Shape | None = None,
    party: str = "",
    reservation: str = "",
    alone: bool = False,
    timed: bool = True,
) -> Job:
    """Store the files that `pack` adds, and return an unsaved job. Slow: use no transaction."""
    memory_mb = (spec.get("problem") or {}).get("limits", {}).get("memory_mb")
    job = Job(site=site, spec=spec, wall_seconds=wall_seconds, memory_mb=memory_mb, notify=notify)
    shape = shape or Shape()
    job.job_type, job.count, job.node_count = shape.type, shape.count, shape.nodes
    job.party, job.reservation, job.alone, job.timed = party, reservation, alone, timed
    with (
        private_files.writing(job.bundle_path) as file,
        tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as bundle,
    ):
        pack(bundle)
    return job


@transaction.atomic
def enqueue(job: Job) -> None:
    job.save()
    work.request(JobQueue.objects.filter(site=job.site))


@transaction.atomic
def cancel(job: Job) -> None:
    Job.objects.filter(pk=job.pk, state__in=Job.UNFINISHED).update(cancel_requested=True)
    work.request(JobQueue.objects.filter(site=job.site))


@transaction.atomic
def send(job: Job, name: str, data: bytes) -> None:
    """Have a small file written, whole, into the job's folder at the next poll after it is on its site."""
    if not following.is_file_name(name) or len(data) > MAX_PARCEL_BYTES:
        raise ValueError(f"{name!r} must be a plain file name, with at most {MAX_PARCEL_BYTES} bytes")
    if Job.objects.filter(pk=job.pk, state__in=Job.UNFINISHED).exists():
        Parcel.objects.create(job=job, name=name, data=data)
        work.request(JobQueue.objects.filter(site=job.site))


def outlook(job: Job) -> waiting.Outlook:
    return waiting.outlook(job)


def why_waiting(job: Job) -> str:
    """Why a job hasn't started, in words for anyone. Empty if it has, or if it is about to."""
    if job.state == Job.State.QUEUED:
        return holds.reason(job)
    if job.state == Job.State.SUBMITTED and job.message:
        return f"Waiting in the batch queue of {job.site}."
    return ""


def remove_orphaned_bundles() -> None:
    """Delete the files of jobs that were prepared and never queued, or that ended during a crash."""
    keys = Job.objects.filter(state__in=Job.UNFINISHED).values_list("key", flat=True)
    remove_orphans(Job().bundle_path.parent, {Job(key=key).bundle_path for key in keys})


def remove_orphans(folder: Path, wanted: Collection[Path]) -> None:
    for path in folder.glob("*"):
        with contextlib.suppress(FileNotFoundError):
            if path not in wanted and time.time() - path.stat().st_mtime > ORPHAN_SECONDS:
                path.unlink()
