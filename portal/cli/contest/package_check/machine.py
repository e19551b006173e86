"""What the author's machine has, and what the sandbox must show of its software."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from testbed.onsite.runner.distributed import launchers
from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.host import cgroups, gpus
from testbed.onsite.runner.job import MB
from testbed.onsite.runner.sandbox import isolation, toolchain
from testbed.schedulers.shapes import Shape


@dataclass(frozen=True)
class Machine:
    cpus: int
    memory_mb: int
    gpus: int = 0
    has_mpi: bool = False

    @classmethod
    def here(cls, needed: Shape) -> Self:
        """GPUs and MPI are looked for only as far as `needed` has them."""
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return cls(
            cpus=len(os.sched_getaffinity(0)),
            memory_mb=min(memory, cgroups.allowance() or memory) // MB,
            gpus=_count_gpus(needed.gpus),
            has_mpi=needed.type == "mpi" and bool(launchers.of_mpiexec()),
        )


def software_folders() -> list[str]:
    """Where this shell's compilers and libraries are installed. A site's administrator lists them by hand."""
    paths: list[Path] = []
    toolchain.require_shown(paths.append)
    folders = {_installation(path) for named in paths for path in (named, named.resolve())}
    return sorted(
        str(folder)
        for folder in folders
        if not any(folder.is_relative_to(system) for system in isolation.SYSTEM_FOLDERS)
    )


def _installation(path: Path) -> Path:
    """A tool needs more than its own folder, as in ~/.pyenv/shims, but never the whole home folder."""
    if path.is_dir():
        return path
    above = path.parent.parent
    return path.parent if above in (Path.home(), Path("/"), Path("/tmp")) else above


def _count_gpus(most: int) -> int:
    for count in range(most, 0, -1):
        with suppress(SiteFault):
            return len(gpus.choose_gpus(count))
    return 0
