"""A platform is the CPUs, GPUs, compilers and page cache that a time was measured with. A board has one.

The sites of a pool differ, so there each part belongs to a site.
"""

from collections import defaultdict
from collections.abc import Sequence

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


def of(report: Report, ranks: Sequence[str] = ()) -> Platform:
    """A report names only the compilers that its job used. In a pool, `ranks` has each rank's site."""
    found = _named({"cpus": f"{report.cpus} × {report.cpu}", **report.toolchain})
    if report.gpu:
        found["GPUs"] = report.gpu
    if ranks:
        others = [_named(report.other_sites.get(f"rank {rank}", {})) for rank in range(1, len(ranks))]
        return _by_site(ranks, [found, *others])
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


def _by_site(ranks: Sequence[str], nodes: Sequence[Platform]) -> Platform:
    seen = defaultdict(set)
    for site, node in zip(ranks, nodes, strict=True):
        for part, value in node.items():
            seen[f"{part} of {site}"].add(value)
    return {part: " and ".join(sorted(values)) for part, values in seen.items()}


def _named(parts: dict[str, str]) -> Platform:
    return {PARTS.get(key, key): value for key, value in parts.items()}
