"""A platform is the CPUs and compilers that a time was measured with. A board has only one."""

from testbed.formats.job_results import Report

Platform = dict[str, str]  # Such as {"C compiler": "gcc 12.2.0"}.
PARTS = {
    "cpus": "CPUs",
    "reference": "the reference's compiler",
    "c": "C compiler",
    "cpp": "C++ compiler",
    "fortran": "Fortran compiler",
    "mpi": "MPI",
    "java": "Java",
    "python": "Python",
}


def of(report: Report) -> Platform:
    """A report names only the compilers that its job used."""
    found = _named({"cpus": f"{report.cpus} × {report.cpu}", **report.toolchain})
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
