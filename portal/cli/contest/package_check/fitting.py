"""Fit a problem's shapes, limits and data sets onto one machine, and say what that leaves untried."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from portal.cli.contest.package_check.machine import Machine
from portal.contest.formats.problems.manifest_reading import suggestion
from portal.contest.formats.problems.manifests import Case, Manifest
from portal.server.errors import CommandError
from testbed.schedulers.shapes import MAX_PER_NODE, Shape

SLACK = 5  # This machine may be slower than a site, or busy. Passing a time limit here is only a warning.
PROCESSES_PER_CPU = 4  # MPI's ranks spin while they wait, so many more than this would hardly move.
NO_MPI = "This machine has no MPICH, Open MPI or Intel MPI"


@dataclasses.dataclass(frozen=True)
class Fit:
    problem: dict[str, Any]  # For job.json.
    cases: list[Case]  # Those that can be tried, as the package has them.
    shapes: dict[str, Shape]  # What each runs as here, by its name.
    not_tried: list[str]
    lacks_gpu: bool  # Then a program that fails after it was built may well be right.
    lacks_mpi: bool
    peers: tuple[int, int]  # The sites, and the nodes at each, whose runners judge the samples together.


def fit(manifest: Manifest, machine: Machine, data: Mapping[str, Path], pool_nodes: int = 1) -> Fit:
    """`data` says where data sets lie on this machine. Of a pool, the samples take `pool_nodes`."""
    problem, notes = manifest.model_dump(), list[str]()
    absent = _find_data(manifest, problem, data, notes)
    cases = [case for case in manifest.cases if not (case.data and case.data.name in absent)]
    sites, own, limits = manifest.shape.sites, manifest.shape.at_each_site, manifest.limits
    peers = (sites, own.nodes) if sites > 1 else (1, 1)
    most = sites * manifest.shape.nodes if manifest.shape.pool else 1
    if pool_nodes > most:
        raise CommandError(f"--nodes: this problem lets an entry take at most {most}.")
    if manifest.shape.pool:
        sites = pool_nodes  # To the runner, a node of another site is like one of its own.
        peers = (sites, 1)
        if pool_nodes == 1 < most:
            notes.append("The samples on several nodes of the pool: add --nodes N.")
    lacks_mpi = own.type == "mpi" and not machine.has_mpi
    shortfalls: dict[str, list[str]] = defaultdict(list)

    def fitted(label: str, shape: Shape, seconds: float, memory_mb: int) -> tuple[Shape, dict[str, Any]]:
        # Across sites, each node has a runner of its own. Otherwise all of them become one node.
        nodes = 1 if sites > 1 else shape.nodes
        cpus, memory = min(shape.cpus * nodes, machine.cpus), min(memory_mb * nodes, machine.memory_mb)
        count = min(shape.count, PROCESSES_PER_CPU * max(machine.cpus, 2), MAX_PER_NODE)
        here = Shape(shape.type, count, 1, cpus, min(shape.gpus * nodes, machine.gpus))
        if sites > 1:
            here = dataclasses.replace(here, count=shape.count, nodes=shape.nodes)
        needed = max(shape.cpus * shape.nodes, shape.count) * sites
        lacks = {
            f"has only {machine.cpus} CPUs, too few for true times": needed > machine.cpus,
            f"runs at most {count} processes": here.count < shape.count,
            f"has {machine.gpus or 'no'} GPU{'s' * (machine.gpus > 1)}": here.gpus < shape.gpus * nodes,
            f"has only {machine.memory_mb} MB of memory": memory < memory_mb * nodes,
        }
        for lack in filter(lacks.__getitem__, lacks):
            shortfalls[lack] += [label] if label else []
        seconds *= SLACK * math.ceil(needed / machine.cpus)
        return here, {"seconds": seconds, "memory_mb": memory}

    here, own_limits = fitted("", own, limits.seconds, limits.memory_mb)
    problem["shape"] |= _settings(here, lacks_mpi) | {"network": sites > 1 or manifest.shape.network}
    if own.could_use_fabric or manifest.job_shape.could_use_fabric:
        problem["shape"]["network"] = False  # It is there only for the ranks to reach other nodes.
    if manifest.shape.pool:
        problem["shape"]["nodes"] = manifest.shape.nodes  # Validation needs to know the most.
    merged = 1 if sites > 1 else manifest.job_shape.nodes
    problem["limits"] |= own_limits | {
        "build_seconds": limits.build_seconds * SLACK,
        "processes": limits.processes * merged,
        "scratch_mb": limits.scratch_mb * merged,
    }
    given, shapes = {one["name"]: one for one in problem["case"]}, {}
    for case in cases:
        shapes[case.name], case_limits = fitted(case.name, case.shape, case.seconds, case.memory_mb)
        if case.name:
            given[case.name] |= _settings(shapes[case.name], lacks_mpi) | case_limits
    problem["case"] = [given[case.name] for case in cases if case.name]

    if sites > 1 or manifest.job_shape.nodes > 1:
        what = "sites" if sites > 1 else "nodes"
        notes.append(f"The network between {what}: all of their processes run on this machine.")
    by_cases = defaultdict(list)
    for lack, labels in shortfalls.items():
        by_cases[tuple(labels)].append(lack)
    for names, lacks in by_cases.items():
        what = f"The case{'s' * (len(names) > 1)} {', '.join(names)}" if names else "The problem's shape"
        notes.append(f"{what} as on a site: this machine {'; it '.join(lacks)}.")
    lacks_gpu = manifest.job_shape.gpus > 0 and not machine.gpus
    return Fit(problem, cases, shapes, notes, lacks_gpu, lacks_mpi, peers)


def _settings(shape: Shape, lacks_mpi: bool) -> dict[str, Any]:
    """Without MPI there is still the reference to validate, which is one plain process."""
    return vars(dataclasses.replace(shape, type="single", count=1) if lacks_mpi else shape)


def _find_data(
    manifest: Manifest, problem: dict[str, Any], given: Mapping[str, Path], notes: list[str]
) -> set[str]:
    """Point `problem` at the data sets in `given`, and return the names of those that are not here."""
    known = [one.name for one in manifest.data]
    for name, path in given.items():
        if name not in known:
            hint = suggestion(name, known) or f" It has {', '.join(known) or 'none'}."
            raise CommandError(f"--data: the problem has no data set called {name!r}.{hint}")
        if not path.exists():
            raise CommandError(f"--data: there is no file or folder called {path}.")
    absent = set()
    for one, settings in zip(manifest.data, problem["data"], strict=True):
        if one.path and not one.public:
            notes.append(f"That nobody else on a site can read {one.path}, the hidden data set {one.name}.")
        settings["public"] = True  # Or the runner would require that of the author's own copy.
        if one.name in given:
            settings |= {"path": str(given[one.name].resolve()), "generate": ""}
        elif one.is_uploaded or (one.path and not Path(one.path).exists()):
            absent.add(one.name)
            notes.append(f"The data set {one.name} and its cases: add --data {one.name}=PATH.")
    return absent
