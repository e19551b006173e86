"""Live files: what a running job appends to the files in its `follow` list, and the files sent to it."""

import base64
import re
from collections.abc import Sequence

from django.db.models import Max

from testbed.frontend import client
from testbed.frontend.program import Answer
from testbed.jobs import glance
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Job, Site
from testbed.models.jobs import FollowedPiece, Parcel

POLL_SECONDS = 1
MAX_LOG_BYTES, MAX_OTHER_BYTES = 1 << 20, 32 << 20
PIECE_BYTES, REPLY_BYTES = 1 << 20, 8 << 20


def is_file_name(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII))


def cap(name: str) -> int:
    return MAX_LOG_BYTES if name.endswith(".log") else MAX_OTHER_BYTES


def read(job: Job, name: str, offset: int = 0) -> bytes:
    """All that has been fetched from `offset` on, also after the job has ended."""
    offset = min(max(offset, 0), 2**31 - 1)
    pieces = FollowedPiece.objects.filter(job=job, name=name, end__gt=offset).order_by("end")
    return b"".join(
        bytes(data)[max(offset - end + len(data), 0) :] for end, data in pieces.values_list("end", "data")
    )


def exchange(site: Site, jobs: Sequence[Job]) -> None:
    """Deliver the jobs' parcels, and fetch their files to the end. Without either, the site isn't called."""
    parcels = list(Parcel.objects.filter(job__in=jobs).select_related("job").order_by("pk"))
    stored = FollowedPiece.objects.filter(job__in=jobs).values_list("job", "name").annotate(Max("end"))
    ends = {(key, name): end for key, name, end in stored}
    wanted = [
        (job, name, offset)
        for job in jobs
        for name in dict.fromkeys(filter(is_file_name, job.spec.get("follow") or []))
        if (offset := ends.get((job.pk, name), 0)) <= cap(name)
    ]
    if (
        wanted and not parcels and ADAPTERS[site.scheduler].shares_front_end
    ):  # Another run may be being timed.
        sizes = {f"runs/{job.key.hex}/{name}": offset for job, name, offset in wanted}
        wanted = wanted if glance.has_grown(site, sizes) else []
    while wanted or parcels:
        most = min(PIECE_BYTES, REPLY_BYTES // max(len(wanted), 1))
        steps: list[client.Step] = [
            {"do": "put", "path": f"runs/{one.job.key.hex}/{one.name}", "data": bytes(one.data)}
            for one in parcels
        ]
        steps += [
            {"do": "tail", "key": job.key.hex, "name": name, "offset": offset, "most": most}
            for job, name, offset in wanted
        ]
        found = client.call(site, steps, seconds=90)
        delivered = [one.pk for one, answer in zip(parcels, found, strict=False) if "error" not in answer]
        Parcel.objects.filter(pk__in=delivered).delete()
        unfinished = []
        for (job, name, offset), answer in zip(wanted, found[len(parcels) :], strict=True):
            data = _decoded(answer)[:most]
            if data and _keep(job, name, offset, data) and len(data) == most:
                unfinished.append((job, name, offset + most))
        wanted, parcels = unfinished, []


def _keep(job: Job, name: str, offset: int, data: bytes) -> bool:
    """Whether there is room for more."""
    fits = offset + len(data) <= cap(name)
    if not fits:
        data = data[: cap(name) - offset] + f"\n[Cut at {cap(name) >> 20} MB.]\n".encode()
    FollowedPiece.objects.create(job=job, name=name, end=offset + len(data), data=data)
    return fits


def _decoded(answer: Answer) -> bytes:
    try:
        return base64.b64decode(answer.get("base64", ""))
    except (TypeError, ValueError):
        return b""
