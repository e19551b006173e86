"""Set a job up on its nodes: the machine's lock, a work folder, an executor, and node 0 in the lead."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from . import crew, files, node, parts, probe
from .execution import Executor
from .faults import ProblemFault, SiteFault
from .job import Job
from .launching import Launcher

WORK_PREFIX = "gridchallenge-runner-"
ABANDONED_SECONDS = 7 * 24 * 3600  # Far longer than any job.


def position() -> tuple[int, int]:
    """This node's number, from 0, and how many nodes the job has."""
    index, count = (os.environ.get(f"GRIDCHALLENGE_NODE_{name}", "") for name in ("INDEX", "COUNT"))
    return (int(index), int(count)) if index.isdecimal() and count.isdecimal() else (0, 1)


def leads() -> bool:
    return position()[0] == 0


def lead(task: Job, result: dict[str, Any], work: Callable[[Launcher], None]) -> None:
    """Call this on every node. Node 0 does `work`, and the others their parts of the runs that it starts."""
    (index, count), shape = position(), task.shape
    if index:
        with crew.joined(task.folder, index) as link:
            parts.follow(link, workplace(task))
        return
    if count < shape.nodes:
        raise SiteFault(f"The job needs {shape.nodes} nodes, and was started on {count}.")
    with crew.gathered(task.folder, count) as others, workplace(task) as executor:
        if shape.type == "mpi" and shape.nodes > 1 and not shape.network:
            raise ProblemFault("MPI on several nodes needs the network, which this job doesn't allow.")
        parts.await_setup(others)
        result["cpus"] = len(executor.cpus)
        if shape.nodes > 1:
            result["node"] = ", ".join([result["node"], *(link.name for link in others[: shape.nodes - 1])])
        if shape.network and task.sandbox:
            result["isolation"] = "network"
        launcher = Launcher(executor, shape, others)
        if shape.type == "mpi":
            probe.call_roll(launcher)
        work(launcher)


@contextmanager
def workplace(task: Job) -> Iterator[Executor]:
    """Node 0 holds the lock for the whole job, whose nodes may all name the same file."""
    with node.held(task.machine_lock if leads() else None), work_folder(task.folder) as work:
        yield Executor(
            work,
            sandbox=task.sandbox,
            extra_paths=task.extra_paths,
            private=[task.folder, task.folder.parent, *([task.cache_dir] if task.cache_dir else [])],
            cpus=task.problem.cpus if task.problem else 0,
        )


@contextmanager
def work_folder(last_resort: Path) -> Iterator[Path]:
    """On the node's own disk if programs can run there, so that no timed run waits for a file server."""
    places = [Path(tempfile.gettempdir()), Path("/var/tmp"), last_resort]
    usable = [place for place in places if os.access(place, os.W_OK) and files.allows_programs(place)]
    if not usable:
        raise SiteFault("No temporary folder allows programs to run. Set TMPDIR in the site's preamble.")
    _remove_abandoned(usable[0])
    work = Path(tempfile.mkdtemp(prefix=WORK_PREFIX, dir=usable[0])).resolve()
    try:
        yield work
    finally:
        files.remove(work)


def _remove_abandoned(place: Path) -> None:
    """A runner that was killed outright leaves its folder."""
    for folder in place.glob(f"{WORK_PREFIX}*"):
        with suppress(OSError):
            found = folder.lstat()
            is_ours = found.st_uid == os.getuid() and not folder.is_symlink()
            if is_ours and time.time() - found.st_mtime > ABANDONED_SECONDS:
                files.remove(folder)
