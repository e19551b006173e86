"""What other apps call to have the runner run on a site."""

import tarfile
from collections.abc import Callable
from typing import Any

from django.db import transaction

from accounts import private_files, work
from testbed.models import Job, JobQueue, Site


def prepare(
    site: Site,
    spec: dict[str, Any],
    pack: Callable[[tarfile.TarFile], None],
    *,
    wall_seconds: int,
    notify: str = "",
) -> Job:
    """Store the files that `pack` adds, and return an unsaved job. Slow: use no transaction."""
    job = Job(site=site, spec=spec, wall_seconds=wall_seconds, notify=notify)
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


def jobs_ahead(job: Job) -> int:
    return Job.objects.filter(site=job.site_id, state__in=Job.UNFINISHED, pk__lt=job.pk).count()
