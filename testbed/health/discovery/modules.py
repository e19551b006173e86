"""Finds the modules of a compiler, an MPI and CUDA that work together, in Lmod or Environment Modules.

A hierarchy shows an MPI only once its compiler is loaded, so the modules are listed again under each.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from testbed.connection import untrusted
from testbed.formats.findings import Toolchain
from testbed.health.discovery import shell
from testbed.models import Site

# The compilers' modules, the preferred first, and what the runner must be told to use each.
COMPILERS = {
    r"PrgEnv-(gnu|cray|intel|aocc|nvidia)": "CC=cc CXX=CC FC=ftn MPICC=cc MPICXX=CC MPIFC=ftn",
    r"gcc|gnu[0-9]*|gcc-toolset(-[0-9]+)?": "",
    r"intel(-oneapi)?(-compilers)?|oneapi": "CC=icx CXX=icpx FC=ifx",
    r"llvm|clang|aocc": "CC=clang CXX=clang++",
    r"nvhpc": "CC=nvc CXX=nvc++ FC=nvfortran",
}
MPIS = (r"open-?mpi[0-9]*(-\w+)?", r"mpich[0-9]*(-\w+)?", r"impi|intel-?(oneapi-)?mpi", r"mvapich[0-9]*")
CUDA = r"cuda(-?toolkit)?|cuda[0-9.]+"
PYTHON = r"(cray-)?python3?|(ana|mini)conda3?|miniforge3?"
SCHEDULER = r"slurm|(open)?pbs(pro)?|torque|[su]ge|gridengine|(ht)?condor"
SANDBOX = r"apptainer|bubblewrap"
MOST_COMPILERS, MOST_MPIS = 6, 3
# A name goes into the preamble as it is, so one that would need quoting is ignored.
NAME = re.compile(r"(?a)(\w[\w.+@/-]{0,150}?)/?(?:\([^)]*\))?(?: +<[^>]*>)?")
LOADED = 'echo "loaded:$LOADEDMODULES"'
LIST = f"{LOADED}; module -t avail"
CHECK = f"""{LOADED}
builds() {{ printf '%s\\nint main(void) {{ return 0; }}\\n' "$2" >t.c && timeout 60 $1 t.c -o t >/dev/null; }}
folder=$(mktemp -d) && cd "$folder" || exit
builds "${{CC:-gcc}}" '' && echo "compiler:$(${{CC:-gcc}} --version | grep . | head -n 1)"
builds "${{MPICC:-mpicc}}" '#include <mpi.h>' && echo mpi:yes
cd && rm -rf "$folder"
"""


@dataclasses.dataclass(frozen=True)
class Listing:
    loaded: list[str]
    available: list[str]

    @classmethod
    def read(cls, printed: str) -> "Listing":
        names = (NAME.fullmatch(line.strip()) for line in printed.splitlines() if len(line) < 300)
        return cls(loaded_in(printed), list(dict.fromkeys(name[1] for name in names if name)))

    def named(self, pattern: str, newest: int = 0) -> list[str]:
        """Each family's name, which loads the site's default, and then its newest versions."""
        matching = [name for name in self.available if is_named(name, pattern)]
        versions = sorted((name for name in matching if name != _family(name)), key=_numbers, reverse=True)
        return [*dict.fromkeys(map(_family, matching)), *versions[:newest]]


def loaded_in(printed: str, line: str = "loaded") -> list[str]:
    names = shell.value(printed, line).split(":")
    return [name for name in names if (found := NAME.fullmatch(name)) and found[1] == name]


def is_named(module: str, pattern: str) -> bool:
    """Sites file their modules as gcc/12, compilers/gcc/12 or mpi/openmpi-x86_64."""
    return bool(re.fullmatch(pattern, _family(module).rpartition("/")[2], re.IGNORECASE))


def in_full(module: str, loaded: Sequence[str]) -> str:
    """With the version that was loaded, so that a new default changes no board's compiler."""
    return next((name for name in loaded if name == module or name.startswith(f"{module}/")), "")


def load(*modules: str) -> str:
    return "".join(f"module load {module}\n" for module in modules if module)


def toolchains(site: Site, top: Listing) -> list[Toolchain]:
    """The best first. One is the environment as it is, if that has a compiler."""
    wanted = [name for pattern in COMPILERS for name in top.named(pattern, newest=2)[:3]][:MOST_COMPILERS]
    listings = map(Listing.read, shell.run_each(site, [load(name) + LIST for name in wanted]))
    under = {in_full(name, one.loaded): one for name, one in zip(wanted, listings, strict=True)}
    under = {name: listing for name, listing in under.items() if name} | {"": top}
    stacks = [
        (compiler, mpi, next(iter(listing.named(CUDA)), ""))
        for compiler, listing in under.items()
        for mpi in [*list(_mpis(compiler, listing))[:MOST_MPIS], ""]
    ]
    printed = shell.run_each(site, [_check(*stack) for stack in stacks])
    found = filter(None, (_read(*stack, said) for stack, said in zip(stacks, printed, strict=True)))
    return sorted({one.key: one for one in found}.values(), key=lambda one: not one.has_mpi)


def _mpis(compiler: str, listing: Listing) -> Iterator[str]:
    """Without a hierarchy, an MPI's version names its compiler's, as in OpenMPI/4.1.5-GCC-12.3.0."""
    version = compiler.removeprefix(_family(compiler)).lstrip("/")
    for pattern in MPIS:
        names = listing.named(pattern, newest=50)
        built_with_it = [name for name in names if version and re.search(rf"\D{re.escape(version)}$", name)]
        yield from (built_with_it or names)[:1]


def _check(compiler: str, mpi: str, cuda: str) -> str:
    with_cuda = f'{load(cuda)}command -v nvcc && echo "cuda:$LOADEDMODULES"' if cuda else ""
    return "\n".join([load(compiler, mpi), *_exports(compiler), CHECK, with_cuda])


def _read(compiler: str, mpi: str, cuda: str, printed: str) -> Toolchain | None:
    """Loading one module may replace another, or fail without saying so, so go by what is loaded."""
    loaded, with_cuda = loaded_in(printed), loaded_in(printed, "cuda")
    modules = [in_full(name, loaded) for name in (compiler, mpi) if name]
    version, has_mpi = shell.value(printed, "compiler"), bool(shell.value(printed, "mpi"))
    if not (version and all(modules)) or (mpi and not has_mpi):
        return None
    if set(loaded) <= set(with_cuda) and in_full(cuda, with_cuda):
        modules.append(in_full(cuda, with_cuda))
    lines = [*load(*modules).splitlines(), *_exports(compiler)]
    shown = untrusted.one_line(re.sub(r" \(.*?\)", "", version), 60)
    return Toolchain(modules=modules, lines=lines, compiler=shown, has_mpi=has_mpi)


def _exports(compiler: str) -> list[str]:
    return [
        f"export {chosen}" for pattern, chosen in COMPILERS.items() if chosen and is_named(compiler, pattern)
    ]


def _family(module: str) -> str:
    return re.sub(r"/(v?[0-9]|latest$|default$).*", "", module)


def _numbers(module: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", module.removeprefix(_family(module)))]
