"""What builds and runs take from a site's environment, and whether a sandbox shows all of it.

A search that finds nothing in a hidden folder goes on to the system's, and would use another compiler or
library without a word.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from ..faults import EXTRA_PATHS, SiteFault

LIBRARY_PATHS = (
    *("LD_LIBRARY_PATH", "LD_RUN_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "COMPILER_PATH", "PYTHONPATH"),
)
HOMES = ("GCC_EXEC_PREFIX", "JAVA_HOME", "PYTHONHOME")
COMPILERS = ("CC", "CXX", "FC", "MPICC", "MPICXX", "MPIFC", "CUDACXX", "RUSTC")
SEARCH_PATHS = ("PATH", *LIBRARY_PATHS)
CHOICES = (*HOMES, *COMPILERS, "CUDA_HOME", "CUDAHOSTCXX", "NVCC_CCBIN", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN")
# How a site places and tunes its MPI and its fabric. Other PMIX_ variables lead to the scheduler's server.
TUNING_PREFIXES = (
    *("MPICH_", "MPIR_CVAR_", "MV2_", "MVP_", "I_MPI_", "OMPI_", "OPAL_", "PRTE_"),
    *("PMIX_MCA_", "PMIX_PREFIX", "PMIX_INSTALL_PREFIX", "UCX_", "UCC_", "HCOLL_", "FI_", "PSM2_", "PSM3_"),
)
WRAPPED_COMPILERS = tuple(
    f"{mpi}_{tool}" for mpi in ("MPICH", "OMPI", "I_MPI") for tool in ("CC", "CXX", "FC")
)
WITHHELD = {
    "it may hold a secret": r"SECRET|TOKEN|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|_PROXY"
    r"|(^|_)((API|ACCESS)?KEYS?|AUTH|PASS|PWD|JWT)(_|$)|^(SSH_|KRB5|X509_|AWS_|GPG_|XAUTHORITY)",
    "it leads to the scheduler": r"^(SLURM|SBATCH_|SRUN_|SALLOC_|SQUEUE_|SINFO_|SACCT_|PBS_|SGE_"
    r"|_?CONDOR_|LSB_|LSF_|MUNGE|PMIX?_(RANK|SIZE|FD|PORT|NAMESPACE|SERVER)"
    r"|(JOB_ID|JOB_NAME|PE_HOSTFILE|NSLOTS|QUEUE)$)",
    "the runner sets it, or it belongs to the judge's session": r"^(GRIDCHALLENGE_|XDG_|DBUS_|BASH_)"
    r"|^(HOME|USER|LOGNAME|SHELL|OLDPWD|TMPDIR|TMP|TEMP|ENV|MAIL|DISPLAY|LD_PRELOAD|LD_AUDIT)$"
    r"|^(OMP_NUM_THREADS|CUDA_VISIBLE_DEVICES)$",
}
# The tools that the runner starts, and those that a compiler or a Makefile is likely to.
TOOLS = (
    *("gcc", "g++", "gfortran", "cc", "c++", "cpp", "f95", "clang", "clang++", "flang"),
    *("as", "ld", "ar", "make", "cmake", "pkg-config", "java", "javac", "python", "python3"),
    *("mpicc", "mpicxx", "mpic++", "mpif90", "mpifort", "mpiexec"),
)
LINKER_CACHE = Path("/etc/ld.so.cache")
PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "include", "share")


def environment(variables: Sequence[str] = ()) -> dict[str, str]:
    """The variables that builds and runs get. The others may hold secrets, or lead to the scheduler.

    `variables` are the site's further names, and patterns such as CRAY_*.
    """
    return {
        name: value
        for name, value in os.environ.items()
        if _is_always_passed(name)
        or (any(fnmatchcase(name, pattern) for pattern in variables) and not why_withheld(name))
    }


def why_withheld(pattern: str) -> str:
    """Why a site can't pass on the variable, or those that match PREFIX*. Empty if it can."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*|[A-Za-z_][A-Za-z0-9_]+\*", pattern):
        return "give a variable's name, or two or more of its first letters and a *"
    return next((why for why, names in WITHHELD.items() if re.search(names, pattern, re.IGNORECASE)), "")


def _is_always_passed(name: str) -> bool:
    return name in SEARCH_PATHS or name in CHOICES or name.startswith(TUNING_PREFIXES)


def require_shown(hidden: Callable[[Path], Path | None]) -> None:
    """Refuse a toolchain that the sandbox hides. `hidden` returns a path's target if that is hidden."""
    needs: dict[Path, str] = {}
    for name, path in used(hidden):
        if missing := hidden(path):
            needs.setdefault(installation(missing), f"{name} ({missing})")
    outermost = [folder for folder in needs if not any(parent in needs for parent in folder.parents)]
    if outermost:
        raise SiteFault(
            f"Add {', '.join(map(str, outermost))} to the site's extra paths. The sandbox hides what the "
            f"judge's environment has for {', '.join(needs[folder] for folder in outermost)}. If entries "
            "don't need it, have the preamble take it out.",
            code=EXTRA_PATHS,
        )


def used(hidden: Callable[[Path], Path | None]) -> list[tuple[str, Path]]:
    """Each tool, folder and library that a build would find, with the name by which it would."""
    return [*_tools(), *_folders(), *_shadowing_libraries(hidden)]


def _tools() -> Iterator[tuple[str, Path]]:
    chosen = []
    for variable in (*COMPILERS, *WRAPPED_COMPILERS):
        with suppress(ValueError):  # The build reports it.
            chosen += [word for word in shlex.split(os.environ.get(variable, "")) if not word.startswith("-")]
    for tool in (*chosen, *TOOLS):
        if (found := shutil.which(tool)) and os.path.isabs(found):
            yield Path(tool).name, Path(found)


def _folders() -> Iterator[tuple[str, Path]]:
    for variable in (*HOMES, *LIBRARY_PATHS):
        for entry in filter(os.path.isabs, os.environ.get(variable, "").split(":")):
            with suppress(OSError):  # A missing or unreadable folder gives nothing outside either.
                if os.path.isfile(entry) or os.listdir(entry):
                    yield variable, Path(entry)


def _shadowing_libraries(hidden: Callable[[Path], Path | None]) -> Iterator[tuple[str, Path]]:
    """Hidden libraries from ld.so.conf, for which the sandbox would find another of the same name."""
    folders: dict[str, set[str]] = {}
    with suppress(OSError):
        for folder, name in re.findall(rb"\0(/[ -~]*)/(lib[ -~]+)(?=\0)", LINKER_CACHE.read_bytes()):
            folders.setdefault(folder.decode(), set()).add(name.decode())
    unseen = [folder for folder in folders if os.path.isdir(folder) and hidden(Path(folder))]
    seen = {name for folder in folders if folder not in unseen for name in folders[folder]}
    for folder in unseen:
        for name in sorted(folders[folder] & seen)[:1]:
            yield name, Path(folder, name)


def installation(path: Path) -> Path:
    """The whole installation, as a compiler needs more than its bin."""
    folder = path if path.is_dir() else path.parent
    for part in [folder, *folder.parents][:3]:
        if part.name in PARTS_OF_A_PREFIX and len(part.parts) > 3 and part.parent != Path.home():
            return part.parent
    return folder
