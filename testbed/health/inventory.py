"""The compilers and libraries that an entry can use on a site, as a test job found them in the sandbox."""

import dataclasses
import shlex
from datetime import datetime

from testbed.connection import untrusted
from testbed.health import software
from testbed.models import Job, Site

KEY = "(inventory)"  # Among a test job's commands. No required program can have this name.
# Each prints its version on its first line, but for nvcc.
TOOLS = {
    "C": "${CC:-gcc} --version",
    "C++": "${CXX:-g++} --version",
    "Fortran": "${FC:-gfortran} --version",
    "CUDA": "${CUDACXX:-nvcc} --version | sed -n 's/.*, V/nvcc /p'",
    "Rust": "${RUSTC:-rustc} --version",
    "Java": software.KNOWN["Java"],
    "Python": "python3 --version",
    "Clang": "clang --version",
    "Make": "make --version",
    "CMake": "cmake --version",
    "Cargo": "cargo --version",
    # A module's MPI leaves the system's tools on the PATH, so only those beside the wrapper are asked.
    "MPI": 'bin=$(command -v ${MPICC:-mpicc}) && bin=${bin%/*} && { "$bin/mpichversion" || '
    '"$bin/ompi_info" --version || "$bin/mpiexec" --version; } 2>/dev/null',
}
# A library counts if the compiler finds its header and the linker takes its options.
LIBRARIES = {
    "OpenMP": ("omp.h", "-fopenmp"),
    "BLAS": ("", "-lblas"),
    "LAPACK": ("", "-llapack"),
    "OpenBLAS": ("", "-lopenblas"),
    "MKL": ("mkl.h", "-lmkl_rt"),
    "FFTW": ("fftw3.h", "-lfftw3"),
    "GSL": ("gsl/gsl_version.h", "-lgsl -lgslcblas"),
    "TBB": ("tbb/tbb.h", "-ltbb"),
    "Boost": ("boost/version.hpp", ""),
    "Eigen": ("eigen3/Eigen/Core", ""),
    "hwloc": ("hwloc.h", "-lhwloc"),
    "libnuma": ("numa.h", "-lnuma"),
    "zlib": ("zlib.h", "-lz"),
}
PYTHON_PACKAGES = ("NumPy", "SciPy", "Numba", "pandas", "mpi4py", "CuPy", "torch", "JAX")
# Importing them would take seconds, so their versions are read from the names of their folders.
FIND_PACKAGES = """import glob, importlib.util, os, sys
for name in sys.argv[1:]:
    found = importlib.util.find_spec(name.lower())
    if found and found.origin:
        beside = glob.glob(os.path.dirname(found.origin) + "-*-info")
        print(name + ":", *map(os.path.basename, beside[:1]))
"""


@dataclasses.dataclass(frozen=True)
class Inventory:
    found_at: datetime
    tools: dict[str, str]  # Such as {"C": "gcc 12.2.0"}.
    libraries: dict[str, str]  # With the options that link each.
    python_packages: dict[str, str]  # With their versions, where they are known.


def command() -> list[str]:
    """Return one command that prints a line `NAME: DETAIL` for all that it finds, so one sandbox will do."""
    lines = ["exec 2>/dev/null", "c=${CC:-gcc}"]
    for name, line in TOOLS.items():
        lines.append(f'said=$({{ {line}; }} 2>&1) && printf "{name}: %.120s\\n" "$said" | head -n 1')
    for name, (header, options) in LIBRARIES.items():
        condition = f"#if !__has_include(<{header}>)\\n#error\\n#endif\\n"
        tests = [f"printf '{condition}' | $c -E -xc - >/dev/null"] if header else []
        tests += [f"$c -shared -o library.so {options}"] if options.startswith("-l") else []
        lines.append(" && ".join([*tests, f"echo {name}:"]))
    lines += [shlex.join(["python3", "-c", FIND_PACKAGES, *PYTHON_PACKAGES]), "true"]
    return ["sh", "-c", "\n".join(lines)]


def latest_job(site: Site) -> Job | None:
    return site.jobs.filter(is_test=True, result__probe__software__has_key=KEY).order_by("-pk").first()


def of(site: Site) -> Inventory | None:
    if not ((job := latest_job(site)) and (report := job.report)):
        return None
    output = untrusted.output(untrusted.part(report.probe.software, KEY))
    return read(output.stdout, job.queued_at) if output.status == 0 else None


def read(printed: str, found_at: datetime) -> Inventory:
    found = {name: detail for name, _, detail in (line.partition(":") for line in printed.splitlines())}
    versions = {name: software.version_in(found[name]) for name in TOOLS if name in found}
    tools = {name: f"{_program(name, found[name])} {one}".strip() for name, one in versions.items() if one}
    return Inventory(
        found_at,
        tools,
        {name: options for name, (_, options) in LIBRARIES.items() if name in found},
        {name: software.version_in(found[name]) for name in PYTHON_PACKAGES if name in found},
    )


def _program(name: str, said: str) -> str:
    """Return what a tool calls itself, unless that only repeats `name`."""
    words = said.partition("(")[0].split()
    own = [word for word in words if not software.VERSION.search(word) and "version" not in word.lower()]
    program = untrusted.one_line(" ".join(own), 30)
    return "" if program.lower() == name.lower() else program
