"""The ways to start MPI's ranks, one to a module, and the choice among them."""

from __future__ import annotations

import functools
import re
import shutil
import subprocess

from ...faults import SiteFault
from ...job import MB, MPI_LAUNCHERS, Limits
from ...sandbox.executor import GRACE_SECONDS, Executor
from . import srun_pmix
from .hydra import Hydra, IntelHydra
from .interface import MpiLauncher, gist
from .mpiexec import MPIEXEC, Mpiexec
from .openmpi import OpenMpi

HYDRA, OPENMPI, SRUN_PMIX = MPI_LAUNCHERS
OPEN_MPI_VERSION = re.compile(rb"\((?:Open MPI|OpenRTE)\) (\d+)\S*")


def of_mpiexec() -> str:
    """The launcher that the mpiexec on the PATH belongs to, or an empty string."""
    said = _introduction()
    return OPENMPI if OPEN_MPI_VERSION.search(said) else HYDRA if re.search(rb"HYDRA|Intel", said) else ""


def candidates() -> list[str]:
    """The launchers that may work in this job, the likeliest first."""
    own = of_mpiexec()
    srun = [SRUN_PMIX] if own and srun_pmix.is_offered() else []
    # Open MPI always speaks PMIx, and Hydra's MPIs only if they were built to.
    return [*srun, own] if own == OPENMPI else [own, *srun] if own else []


def recognise() -> str:
    """The launcher to propose for a site, or an empty string if it has no MPI that we know."""
    return next(iter(candidates()), "")


def alternatives(name: str) -> list[str]:
    """The candidates other than the one that a site's setting means."""
    return [one for one in candidates() if one != (name or of_mpiexec())]


def mpiexec_for(name: str) -> Mpiexec:
    """The mpiexec for a site's setting. With srun-pmix it starts runs on one node, which have no network."""
    if not shutil.which(MPIEXEC):
        raise SiteFault(f"There is no {MPIEXEC} on the PATH. Load an MPI's module in the site's preamble.")
    said, found = _introduction(), of_mpiexec()
    if name in (HYDRA, OPENMPI) and found not in ("", name):
        raise SiteFault(f"The site's MPI launcher is {name}, but {shutil.which(MPIEXEC)} is {found}'s.")
    if name == OPENMPI or found == OPENMPI:
        major = OPEN_MPI_VERSION.search(said)
        return OpenMpi(int(major[1]) if major else 4)
    if name == HYDRA or found == HYDRA:
        return IntelHydra() if b"Intel(R) MPI" in said else Hydra()
    raise SiteFault(
        f"{shutil.which(MPIEXEC)} is not that of Open MPI, MPICH or Intel MPI. If it starts one of them,"
        f" choose the MPI launcher in the site's settings. Its --version says: {gist(said) or 'nothing'}"
    )


def for_several_nodes(name: str) -> MpiLauncher:
    return srun_pmix.SrunPmix() if name == SRUN_PMIX else mpiexec_for(name)


def version(executor: Executor) -> str:
    """The MPI library's version, which its compiler wrappers don't give."""
    limits = Limits(60, 512 * MB, MB, MB, 16)
    said = executor.run([MPIEXEC, "--version"], executor.empty_folder(), limits).output
    if found := OPEN_MPI_VERSION.search(said):
        return f"Open MPI {found[0].split()[-1].decode(errors='replace')}"
    line = re.search(rb"(?im)^.*version.*\d.*$", said)
    return " ".join(line[0].decode(errors="replace").split()) if line else "unknown"


def _introduction() -> bytes:
    path = shutil.which(MPIEXEC)
    return _ask_version(path) if path else b""


@functools.cache
def _ask_version(path: str) -> bytes:
    try:
        done = subprocess.run(
            [path, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GRACE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error).encode()
    return done.stdout + done.stderr
