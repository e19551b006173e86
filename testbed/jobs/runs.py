"""What other code calls to run something on one site or on several: start, cancel, progress and fault."""

import contextlib
import dataclasses
import io
import tarfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from accounts import private_files
from accounts.core import work
from accounts.errors import Refused
from testbed.formats import shared_jobs
from testbed.formats.job_results import Fault
from testbed.formats.job_specs import JobSpec
from testbed.jobs import coordination, deferrals, records, turns, waiting
from testbed.models import Job, JobQueue, Run, Site
from testbed.models.jobs import OutputChunk
from testbed.schedulers.shapes import Shape

MAX_SITES = 16
WAIT_SECONDS = 600
ORPHAN_SECONDS = 3600  # Far longer than `start` takes.
Pack = Callable[[tarfile.TarFile], None]


@dataclasses.dataclass(frozen=True)
class Request:
    """What a run asks of each of its sites. The fields are described on Job and Run."""

    spec: JobSpec
    wall_seconds: int
    shape: Shape = dataclasses.field(default_factory=Shape)
    memory_mb: int | None = None
    least_seconds: int | None = None
    party: str = ""
    keeps_place: bool = False
    timed: bool = True
    alone: bool = False
    is_test: bool = False
    exclusive: bool = True
    minimum: int | None = None
    wait_seconds: int = WAIT_SECONDS
    shares: bool = False  # Whether a judging job on one site may share a job with others like it.
    other_sites: Sequence[Site] = ()
    # Each site's nodes, in place of the shape's. Each has one process, and they are peers even on one site.
    nodes: Sequence[int] = ()

    def shapes(self, sites: int) -> list[Shape]:
        return [of_peers(self.shape, count) for count in self.nodes] or [self.shape] * sites


def of_peers(shape: Shape, nodes: int) -> Shape:
    """One process on each of so many nodes, with the CPUs and GPUs of `shape`."""
    return dataclasses.replace(shape, type="multiple" if nodes > 1 else "single", count=nodes, nodes=nodes)


def start(
    sites: Sequence[Site], request: Request, pack: Pack | None = None, *, owner: QuerySet[Any] | None = None
) -> Run | None:
    """Queue a run, whose files `pack` adds to an archive. That can be slow, so use no transaction around it.

    `owner` selects one RunOwner, which is given the run. If it has one already or is no longer selected,
    nothing is queued and None is returned.
    """
    _check(sites, request)
    run = Run(wall_seconds=request.wall_seconds, is_multi_site=len(sites) > 1 or sum(request.nodes) > 1)
    if run.is_multi_site:
        run.minimum, run.wait_seconds = request.minimum, request.wait_seconds
    with (
        private_files.writing(run.bundle_path) as file,
        tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as bundle,
    ):
        if pack:
            pack(bundle)
    with transaction.atomic():
        run.save()
        for site, shape in zip(sites, request.shapes(len(sites)), strict=True):
            _job(run, site, shape, request).save()
        if owner is None or owner.filter(run=None).update(run=run):
            if run.is_multi_site:
                work.schedule_now(Run.objects.filter(pk=run.pk))
            else:  # One site needs no barrier, so its job goes straight into the site's queue.
                work.schedule_now(JobQueue.objects.filter(site=sites[0]))
            return run
        transaction.set_rollback(True)
    run.bundle_path.unlink(missing_ok=True)
    return None


def add_files(bundle: tarfile.TarFile, folder: str, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        member = tarfile.TarInfo(f"{folder}/{name}")
        member.size = len(content)
        bundle.addfile(member, io.BytesIO(content))


@transaction.atomic
def cancel(run: Run) -> None:
    """The run ends once its sites have been asked to stop."""
    records.request_cancellation(run.jobs.all())
    row = Run.objects.filter(pk=run.pk, state__in=Run.UNFINISHED)
    row.update(cancel_requested=True)
    work.schedule_now(row.filter(is_multi_site=True))


@transaction.atomic
def erase(run: Run) -> None:
    """Cancel the run, and delete its code, arguments, output and results."""
    cancel(run)
    OutputChunk.objects.filter(job__run=run).delete()
    run.jobs.update(spec={}, result=None, message="")
    run.bundle_path.unlink(missing_ok=True)


def progress(run: Run, *, show_queue: bool = True) -> str:
    """Where an unfinished run is, in words for anyone. `show_queue` includes what shows others' activity."""
    job = run.leader
    if run.is_multi_site and not (job.state == Job.State.QUEUED and run.jobs.count() == 1):
        if run.state != Run.State.WAITING or run.is_stalled:
            return coordination.progress(run)
        if not show_queue:
            return "Queued for its sites."
        return f"{coordination.progress(run)} {outlook(run).text}".strip()
    job = job.shared or job
    if job.state != Job.State.QUEUED:
        return deferrals.why_waiting(job) or f"Starting on {job.site}."
    if not show_queue:
        return deferrals.why_closed(job.site, is_test=job.is_test) or f"Queued for {job.site}."
    parts = [f"Queued for {job.site}.", waiting.outlook(job).text, deferrals.why_deferred(job)]
    return " ".join(filter(None, parts))


def outlook(run: Run) -> waiting.Outlook:
    """It shows others' activity."""
    return turns.outlook(run) if run.jobs.count() > 1 else waiting.outlook(run.leader)


def fault(run: Run) -> Fault:
    """Why a finished run has no report. It may name paths and accounts, so only organisers see it."""
    if not run.is_multi_site:
        return run.leader.fault
    lost = {job: job.fault for job in run.jobs.exclude(loss="").select_related("site")}
    kinds = {fault.kind for fault in lost.values()}
    log = [f"{job.site}: {job.message} {fault.log}".strip() for job, fault in lost.items()]
    log += [
        f"{job.site} had no relay: {job.relay['error']}" for job in run.jobs.all() if "error" in job.relay
    ]
    return Fault(
        kind=next((kind for kind in ("problem", "disturbed") if kind in kinds), "site"),
        message=run.message or run.get_state_display(),
        log="\n".join(log),
    )


def remove_orphaned_bundles() -> None:
    """Delete the files of runs that a crash kept from being queued, or from being tidied up."""
    wanted = {run.bundle_path for run in Run.objects.filter(state__in=Run.UNFINISHED).only("key")}
    for path in Run().bundle_path.parent.glob("*"):
        with contextlib.suppress(FileNotFoundError):
            if path not in wanted and time.time() - path.stat().st_mtime > ORPHAN_SECONDS:
                path.unlink()


def _check(sites: Sequence[Site], request: Request) -> None:
    if len({site.pk for site in sites}) < len(sites):
        raise Refused("Name each site once.")
    if not 1 <= len(sites) <= MAX_SITES:
        raise Refused(f"A run takes 1 to {MAX_SITES} sites, not {len(sites)}.")
    if request.minimum is not None and not 1 <= request.minimum <= len(sites):
        raise Refused(f"The minimum must be 1 to {len(sites)} sites, not {request.minimum}.")
    if min(shape.nodes for shape in request.shapes(1)) < 1 or request.wait_seconds < 1:
        raise Refused("A run needs at least one node at each site, and one second to wait for them.")


def _job(run: Run, site: Site, shape: Shape, request: Request) -> Job:
    job = Job(
        run=run,
        site=site,
        state=Job.State.PLANNED if run.is_multi_site else Job.State.QUEUED,
        spec=request.spec.stored(),
        wall_seconds=request.wall_seconds,
        least_seconds=request.least_seconds,
        memory_mb=request.memory_mb,
        job_type=shape.type,
        count=shape.count,
        node_count=shape.nodes,
        gpus=shape.gpus,
        party=request.party,
        keeps_place=request.keeps_place,
        alone=request.alone or run.is_multi_site,
        timed=request.timed,
        is_test=request.is_test,
        exclusive=request.exclusive,
        other_sites=[other.pk for other in request.other_sites],
    )
    if request.shares:
        job.share_key = shared_jobs.key(job.spec, site.pk, *(getattr(job, name) for name in Job.NEEDS))
    return job
