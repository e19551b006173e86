"""A platform is the CPUs, GPUs, compilers and page cache that a time was measured with. A board has one."""

from portal.contest.formats import scoring
from testbed.formats.job_results import Report

Platform = dict[str, str]  # Such as {"C compiler": "gcc 12.2.0"}.
PARTS = {
    "cpus": "CPUs",
    "gpu": "GPUs",
    "reference": "the reference's compiler",
    "c": "C compiler",
    "cpp": "C++ compiler",
    "fortran": "Fortran compiler",
    "cuda": "CUDA compiler",
    "rust": "Rust compiler",
    "mpi": "MPI",
    "java": "Java",
    "python": "Python",
}


def of(report: Report) -> Platform:
    """A report names only the compilers that its job used."""
    found = _named({"cpus": f"{report.cpus} × {report.cpu}", **report.toolchain})
    if report.gpu:
        found["GPUs"] = report.gpu
    rounds = (one.stored() for entry in report.entries.values() for one in entry.rounds)
    for name, own in scoring.by_case(rounds).items():
        if state := scoring.page_cache(own):
            found[f"page cache of the case {name}" if name else "page cache"] = state
    if report.other_cpus is not None:
        found["the other nodes' CPUs"] = report.other_cpus
    for rank, parts in report.other_sites.items():
        found |= {f"{part} of {rank}": value for part, value in _named(parts).items()}
    return found


def differences(old: Platform, new: Platform) -> list[str]:
    return [
        f"{part}: {new[part]} in place of {old[part]}"
        for part in sorted(old.keys() & new.keys())
        if old[part] != new[part]
    ]


def _named(parts: dict[str, str]) -> Platform:
    return {PARTS.get(key, key): value for key, value in parts.items()}
