"""Live files: what a running job appends to the files in its `follow` list, and the files sent to it."""

import base64
import re
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Max

from accounts.core import work
from testbed.connection import client
from testbed.jobs import quick_poll
from testbed.models import Job, JobQueue, Site
from testbed.models.jobs import OutputChunk, PendingUpload
from testbed.onsite.frontend import Answer

POLL_SECONDS = 1
MAX_LOG_BYTES, MAX_OTHER_BYTES = 1 << 20, 32 << 20
MAX_UPLOAD_BYTES = 1 << 20
CHUNK_BYTES, REPLY_BYTES = 1 << 20, 8 << 20


def is_file_name(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII))


def cap(name: str) -> int:
    return MAX_LOG_BYTES if name.endswith(".log") else MAX_OTHER_BYTES


def read(job: Job, name: str, offset: int = 0) -> bytes:
    """All that has been fetched from `offset` on, also after the job has ended."""
    offset = min(max(offset, 0), 2**31 - 1)
    chunks = OutputChunk.objects.filter(job=job, name=name, end__gt=offset).order_by("end")
    return b"".join(
        bytes(data)[max(offset - end + len(data), 0) :] for end, data in chunks.values_list("end", "data")
    )


@transaction.atomic
def send(job: Job, name: str, data: bytes) -> None:
    """Have a small file written, whole, into the job's folder at the next poll after it is on its site."""
    if not is_file_name(name) or len(data) > MAX_UPLOAD_BYTES:
        raise ValueError(f"{name!r} must be a plain file name, with at most {MAX_UPLOAD_BYTES} bytes")
    if Job.objects.filter(pk=job.pk, state__in=Job.UNFINISHED).exists():
        job.uploads.create(name=name, data=data)
        work.schedule_now(JobQueue.objects.filter(site=job.site_id))


def exchange(site: Site, jobs: Sequence[Job]) -> None:
    """Deliver the jobs' uploads, and fetch their files to the end. Without either, the site isn't called."""
    uploads = list(PendingUpload.objects.filter(job__in=jobs).select_related("job").order_by("pk"))
    stored = OutputChunk.objects.filter(job__in=jobs).values_list("job", "name").annotate(Max("end"))
    ends = {(key, name): end for key, name, end in stored}
    wanted = [
        (job, name, offset)
        for job in jobs
        for name in dict.fromkeys(filter(is_file_name, job.request.follow))
        if (offset := ends.get((job.pk, name), 0)) <= cap(name)
    ]
    # A run may be being timed on the front end, so ask in the cheapest way whether there is anything new.
    if wanted and not uploads and site.is_fork:
        sizes = {f"runs/{job.key.hex}/{name}": offset for job, name, offset in wanted}
        wanted = wanted if quick_poll.has_grown(site, sizes) else []
    while wanted or uploads:
        most = min(CHUNK_BYTES, REPLY_BYTES // max(len(wanted), 1))
        steps: list[client.Step] = [
            {"do": "put", "path": f"runs/{one.job.key.hex}/{one.name}", "data": bytes(one.data)}
            for one in uploads
        ]
        steps += [
            {"do": "tail", "key": job.key.hex, "name": name, "offset": offset, "most": most}
            for job, name, offset in wanted
        ]
        found = client.call(site, steps, seconds=90)
        delivered = [one.pk for one, answer in zip(uploads, found, strict=False) if "error" not in answer]
        PendingUpload.objects.filter(pk__in=delivered).delete()
        unfinished = []
        for (job, name, offset), answer in zip(wanted, found[len(uploads) :], strict=True):
            data = _decoded(answer)[:most]
            if data and _keep(job, name, offset, data) and len(data) == most:
                unfinished.append((job, name, offset + most))
        wanted, uploads = unfinished, []


def _keep(job: Job, name: str, offset: int, data: bytes) -> bool:
    """Store a chunk, and return whether the file is still under its cap."""
    fits = offset + len(data) <= cap(name)
    if not fits:
        data = data[: cap(name) - offset] + f"\n[Cut at {cap(name) >> 20} MB.]\n".encode()
    OutputChunk.objects.create(job=job, name=name, end=offset + len(data), data=data)
    return fits


def _decoded(answer: Answer) -> bytes:
    try:
        return base64.b64decode(answer.get("base64", ""))
    except (TypeError, ValueError):
        return b""
