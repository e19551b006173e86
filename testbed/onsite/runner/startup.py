"""Set a job up on each of its nodes: the machine's lock, a work folder, an executor, and links to peers.

Every node calls `on_one_site` or `on_several_sites`, which also describe the node in `result`.
"""

from __future__ import annotations

import fcntl
import os
import platform
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from . import probe
from .distributed import shared_folder, worker
from .distributed.barrier import Peers
from .distributed.launcher import Launcher
from .distributed.multi_site import MultiSiteRun
from .faults import Fault, SiteFault
from .host import cgroups, files, machine, quiet
from .host.gpus import describe_gpus
from .job import Job
from .judging import exposure
from .practice import Practice
from .sandbox.executor import GRACE_SECONDS, Executor

WORK_PREFIX = "gridchallenge-runner-"
ABANDONED_SECONDS = 7 * 24 * 3600  # Far longer than any job.
LOCKING_SECONDS = 60  # Far longer than a runner takes to lock its new folder.
NO_PEERS = (
    "A run across sites needs the whole network here: this node has no network namespaces, and can't give a"
    " run a loopback of its own in their place. The problem can allow it with shape.network = true."
)


def position() -> tuple[int, int]:
    """This node's number, from 0, and how many nodes the job has."""
    index, count = (os.environ.get(f"GRIDCHALLENGE_NODE_{name}", "") for name in ("INDEX", "COUNT"))
    return (int(index), int(count)) if index.isdecimal() and count.isdecimal() else (0, 1)


def is_first_node() -> bool:
    return position()[0] == 0


def on_one_site(job: Job, result: dict[str, Any], work: Callable[[Launcher], None]) -> None:
    """Node 0 does `work`, and sends the other nodes their parts of the runs that it starts."""
    (index, count), shape = position(), job.shape
    if index:
        with shared_folder.link_to_leader(job.folder, index) as link:
            worker.follow(link, _workspace(job))
        return
    if count < shape.nodes:
        raise SiteFault(f"The job needs {shape.nodes} nodes, and was started on {count}.")
    lock = machine.locked(job.machine_lock)  # Only node 0 locks, as all the nodes may name the same file.
    with shared_folder.links_to_workers(job.folder, count) as others, lock, _workspace(job) as executor:
        set_up = [link.receive(2 * GRACE_SECONDS).fields for link in others][: shape.nodes - 1]
        _describe(result, executor, [fields.get("gpu", "") for fields in set_up])
        if shape.nodes > 1:
            result["node"] = ", ".join([result["node"], *(link.name for link in others[: shape.nodes - 1])])
            result["other_cpus"] = ", ".join(sorted({fields["cpus"] for fields in set_up}))
        if shape.network and job.sandbox:
            result["isolation"] = "network"
        launcher = Launcher(executor, shape, others, mpi_launcher=job.mpi_launcher)
        if shape.type == "mpi":
            launcher = probe.with_mpi_checked(launcher)
        work(launcher)


def on_several_sites(job: Job, result: dict[str, Any], work: Callable[[Launcher], None]) -> None:
    """Every node does `work`, and a fault on one is passed to the nodes that it has links to."""
    assert job.plan
    with ExitStack() as stack:
        peers = Peers(job, job.plan, position()[0], stack)
        try:
            peers.lock_machine()
            executor = stack.enter_context(_workspace(job))
            _describe(result, executor)
            peers.is_confined = job.sandbox and executor.isolation.has_loopback
            if job.sandbox and not (peers.is_confined or _allows_network(job)):
                raise SiteFault(NO_PEERS)
            work(Launcher(executor, job.shape, sites=MultiSiteRun(peers)))
            if job.sandbox and not all(member["is_confined"] for member in peers.members):
                result["isolation"] = "network"
            result["routes"] = peers.routes
        except Fault as fault:
            for link in peers.links.values():
                link.send_fault(fault)
            raise


def _allows_network(job: Job) -> bool:
    request = job.data if job.is_practice else job.data.get("problem", {})
    return request.get("shape", {}).get("network") is True


def _describe(result: dict[str, Any], executor: Executor, gpus_of_others: Sequence[str] = ()) -> None:
    result["cpus"], result["sandbox_kind"] = len(executor.cpus), executor.isolation.kind
    if executor.gpus:
        result["gpu"] = "; ".join(sorted({describe_gpus(executor.gpus), *filter(None, gpus_of_others)}))


@contextmanager
def _workspace(job: Job) -> Iterator[Executor]:
    if job.problem:
        cgroups.require_memory(job.problem.most_memory)
        exposure.require_hidden(job, job.problem)
    elif job.is_practice:
        practice = Practice.of(job)
        cgroups.require_memory(practice.limits.memory)
        exposure.require_hidden(job, practice.problem)
    # A multi-site run asks for quiet only after its barrier.
    pause = quiet.pause_requested() if job.problem and not (job.plan or job.is_trial) else nullcontext()
    with pause, work_folder(job.folder, job.extra_paths) as work:
        private = [job.folder, job.folder.parent, *([job.cache_dir] if job.cache_dir else [])]
        yield Executor(
            work,
            sandbox=job.sandbox,
            extra_paths=job.extra_paths,
            private=private,
            cpus=job.shape.cpus,
            gpus=job.shape.gpus,
            variables=job.variables,
        )


@contextmanager
def work_folder(last_resort: Path, shown: Sequence[str] = ()) -> Iterator[Path]:
    """A folder on the node's own disk if programs can run there, so no timed run waits for a file server.

    It is in none of the `shown` folders, where other jobs' sandboxes would see its entries and fragments.
    """
    public = {Path(path).expanduser().resolve() for path in shown}
    local = [Path(tempfile.gettempdir()).resolve(), Path("/var/tmp").resolve()]
    places = [*(place for place in local if public.isdisjoint([place, *place.parents])), last_resort]
    usable = [place for place in places if os.access(place, os.W_OK) and files.allows_programs(place)]
    if not usable:
        raise SiteFault("No temporary folder allows programs to run. Set TMPDIR in the site's preamble.")
    _remove_abandoned(usable[0])
    work = Path(tempfile.mkdtemp(prefix=f"{WORK_PREFIX}{_node_name()}-", dir=usable[0])).resolve()
    with _locked(work):
        try:
            yield work
        finally:
            files.remove(work)


def _remove_abandoned(place: Path) -> None:
    """A runner that was killed outright leaves its folder. A lock speaks only for this node's runners."""
    for folder in place.glob(f"{WORK_PREFIX}*"):
        with suppress(OSError):
            found = folder.lstat()
            age = time.time() - found.st_mtime
            if found.st_uid != os.getuid() or folder.is_symlink() or age < LOCKING_SECONDS:
                continue
            is_from_here = folder.name.rpartition("-")[0] == WORK_PREFIX + _node_name()
            with _locked(folder) as is_free:
                if age > ABANDONED_SECONDS or (is_from_here and is_free):
                    files.remove(folder)


def _node_name() -> str:
    return platform.node().replace("/", "")


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Gives whether the lock was had. Some file systems have none."""
    descriptor, is_had = os.open(folder, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_had = True
        yield is_had
    finally:
        os.close(descriptor)
