"""A hard memory limit for each run, where the site has delegated a cgroup to the judge account."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..faults import SiteFault
from ..job import MB

VARIABLE = "GRIDCHALLENGE_CGROUP"
MOUNT = Path("/sys/fs/cgroup")
LEAF = "gridchallenge-runner"  # Where the processes go that were in a delegated cgroup of version 2.


class Group:
    """One run's cgroup, of version 1 or 2."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.unified = (folder / "cgroup.controllers").exists()

    def limit(self, memory: int) -> None:
        (self.folder / ("memory.max" if self.unified else "memory.limit_in_bytes")).write_text(str(memory))
        swap = self.folder / ("memory.swap.max" if self.unified else "memory.memsw.limit_in_bytes")
        if swap.exists():
            swap.write_text("0" if self.unified else str(memory))

    def join(self) -> None:
        (self.folder / "cgroup.procs").write_text(str(os.getpid()))

    def peak(self) -> int | None:
        path = self.folder / ("memory.peak" if self.unified else "memory.max_usage_in_bytes")
        return int(path.read_text()) if path.exists() else None  # memory.peak came with Linux 5.19.

    def ran_out(self) -> bool:
        text = (self.folder / ("memory.events" if self.unified else "memory.oom_control")).read_text()
        events = {name: int(count) for name, count in map(str.split, text.splitlines())}
        # Kills count whichever limit caused them. Only version 2 also says whether this one was reached.
        if events.get("oom_kill") and events.get("oom") == 0:
            raise SiteFault("The job or its node ran out of memory, and a run within its limit was killed.")
        return bool(events.get("oom_kill"))


@contextmanager
def limited(parent: Path, memory: int) -> Iterator[Group]:
    folder = parent / f"run-{os.urandom(8).hex()}"
    folder.mkdir()
    try:
        group = Group(folder)
        group.limit(memory)
        yield group
    finally:
        for _ in range(100):  # Killed processes take a moment to leave.
            with suppress(OSError):
                folder.rmdir()
                break
            time.sleep(0.02)


def delegated() -> Path | None:
    """The cgroup under which runs can be limited: the one that the site names, or else the account's own."""
    named = os.environ.get(VARIABLE)
    if named:
        try:
            return _prepared(Path(named))
        except OSError as error:
            raise SiteFault(f"{VARIABLE} names {named}, where memory can't be limited: {error}.") from error
    own = _own()
    if own and own.name == LEAF:
        own = own.parent
    with suppress(OSError):
        # Root owns every cgroup, so owning one says nothing about having been given it.
        if own and own.stat().st_uid == os.getuid() != 0:
            return _prepared(own)
    return None


def require_memory(needed: int) -> None:
    allowed = allowance()
    if allowed is not None and allowed < needed:
        raise SiteFault(
            f"The run may use {needed // MB} MB of memory, and the job was given {allowed // MB} MB."
            " Ask the scheduler for more in the site's directives."
        )


def allowance() -> int | None:
    """The tightest memory limit on the runner's own cgroup and its parents, such as a scheduler's."""
    own = _own()
    limits = []
    for folder in [own, *own.parents] if own else []:
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((folder / name).read_text()))
    return min(limits, default=None)


def _own() -> Path | None:
    try:
        lines = Path("/proc/self/cgroup").read_text().splitlines()
    except OSError:
        return None
    paths = {names: path.lstrip("/") for _, names, path in (line.split(":", 2) for line in lines)}
    if "memory" in paths:
        return MOUNT / "memory" / paths["memory"]
    return MOUNT / paths[""] if "" in paths else None


def _prepared(parent: Path) -> Path:
    if not (parent / "cgroup.procs").exists():
        raise OSError("it is not a cgroup")
    control = parent / "cgroup.subtree_control"
    if control.exists() and "memory" not in control.read_text().split():
        if "memory" not in (parent / "cgroup.controllers").read_text().split():
            raise OSError("its parent doesn't give it the memory controller")
        if not os.access(control, os.W_OK):  # Slurm gives a task's user the folder, but none of its files.
            raise OSError(f"this account can't write its {control.name}")
        _vacate(parent)
        control.write_text("+memory")
    with limited(parent, 1 << 30) as group:
        child = os.fork()
        if not child:
            try:
                group.join()
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(child, 0)[1]:
            advice = " (in version 2, jobs have to start in it or below it)" if group.unified else ""
            raise OSError(f"this account can't move its processes there{advice}")
    return parent


def _vacate(folder: Path) -> None:
    """In version 2, a cgroup that limits its children may hold no process, not even the job's shell."""
    members = (folder / "cgroup.procs").read_text().split()
    # Below the top of a delegated tree, such as a desktop's, somebody else is in charge of the others.
    if {*members} - {str(os.getpid())} and folder.parent.stat().st_uid == os.getuid():
        raise OSError("other processes are in it")
    for pid in members:
        (folder / LEAF).mkdir(exist_ok=True)
        with suppress(ProcessLookupError):
            (folder / LEAF / "cgroup.procs").write_text(pid)
