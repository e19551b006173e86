"""What other apps call to run something on several sites at once."""

import dataclasses
import tarfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django.db import transaction

from accounts import private_files, work
from accounts.errors import Refused
from testbed.jobs import following, queue, support
from testbed.models import Job, Site
from testbed.models.spanning import SpanningPart, SpanningRun
from testbed.runner.practice import OUTPUT, TASKS

MAX_SITES = 16
WAIT_SECONDS = 600
BUILD_SECONDS = 120
Pack = Callable[[tarfile.TarFile], None]


@dataclasses.dataclass(frozen=True)
class Program:
    """How to build and run the sources in `entries/program/`."""

    seconds: float
    memory_mb: int = 1024
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)
    flags: Mapping[str, list[str]] = dataclasses.field(default_factory=dict)
    input: Mapping[str, str] | None = None  # A public input from `kit/`, as for a practice run on one site.


def start(
    sites: Sequence[Site],
    program: Program,
    pack: Pack,
    *,
    nodes: int = 1,
    minimum: int | None = None,
    wait_seconds: int = WAIT_SECONDS,
    party: str = "",
    notify: str = "",
) -> SpanningRun:
    """Run one process on each of `nodes` nodes at every site, or as-is at `minimum` sites or more."""
    spec = {"program": dataclasses.asdict(program) | {"build_seconds": BUILD_SECONDS}}
    run = SpanningRun(spec=spec, nodes=nodes, minimum=minimum, wait_seconds=wait_seconds)
    run.party, run.notify, run.wall_seconds = party, notify, int(program.seconds) + BUILD_SECONDS + 120
    for site in sites if nodes > 1 else ():
        support.require(site, run.shape)
    prepare(run, sites, pack)
    enqueue(run, sites)
    return run


def prepare(run: SpanningRun, sites: Sequence[Site], pack: Pack) -> None:
    """Check an unsaved run, and store the files that `pack` adds. Slow: use no transaction."""
    if len({site.pk for site in sites}) < len(sites):
        raise Refused("Name each site once.")
    if not 2 <= len(sites) <= MAX_SITES:
        raise Refused(f"A run across sites takes 2 to {MAX_SITES} of them, not {len(sites)}.")
    if run.minimum is not None and not 1 <= run.minimum <= len(sites):
        raise Refused(f"The minimum must be 1 to {len(sites)} sites, not {run.minimum}.")
    if run.nodes < 1 or run.wait_seconds < 1:
        raise Refused("A run needs at least one node at each site, and one second to wait for them.")
    with private_files.writing(run.bundle_path) as file, tarfile.open(fileobj=file, mode="w") as bundle:
        pack(bundle)


@transaction.atomic
def enqueue(run: SpanningRun, sites: Sequence[Site]) -> None:
    run.save()
    for site in sites:
        run.parts.create(site=site)
    work.request(SpanningRun.objects.filter(pk=run.pk))


@transaction.atomic
def cancel(run: SpanningRun) -> None:
    rows = SpanningRun.objects.filter(pk=run.pk, state__in=SpanningRun.UNFINISHED)
    rows.update(cancel_requested=True)
    work.request(rows)


@transaction.atomic
def forget(run: SpanningRun) -> list[Job]:
    """Cancel it and drop what its owner gave. The caller purges the jobs that this returns."""
    cancel(run)
    SpanningRun.objects.filter(pk=run.pk).update(spec={})
    run.bundle_path.unlink(missing_ok=True)
    return list(Job.objects.filter(pk__in=run.parts.values("job")))


def remove_orphaned_bundles() -> None:
    """Delete the files of runs that were prepared and never queued."""
    keys = SpanningRun.objects.filter(state=SpanningRun.State.WAITING).values_list("key", flat=True)
    queue.remove_orphans(SpanningRun().bundle_path.parent, {SpanningRun(key=key).bundle_path for key in keys})


def progress(run: SpanningRun) -> str:
    """What is happening, in words for anyone."""
    if run.state not in SpanningRun.ON_SITES:
        return run.message or f"{run.get_state_display()}."
    parts = [f"{part.site}: {part.get_state_display().lower()}" for part in run.parts.select_related("site")]
    return f"{run.get_state_display()} ({'; '.join(parts)})."


def output(part: SpanningPart, offset: int = 0) -> bytes:
    return following.read(part.job, OUTPUT, offset) if part.job else b""


def tasks(part: SpanningPart, offset: int = 0) -> bytes:
    """The task-graph lines that this site's ranks wrote."""
    return following.read(part.job, TASKS, offset) if part.job else b""


def succeeded(run: SpanningRun) -> bool:
    """Whether the program was built, and ended well at every site that stayed to the end."""
    done = run.parts.filter(state=SpanningPart.State.DONE).select_related("job")
    results: list[dict[str, Any]] = [part.job.result or {} for part in done if part.job]
    return run.state == SpanningRun.State.DONE and all(one.get("succeeded") is True for one in results)
