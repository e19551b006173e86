"""Read job.json."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from .faults import SiteFault

VERSION = 1
KB, MB = 1024, 1024 * 1024
KINDS = ("judge", "probe", "practice")
TYPES = ("single", "multiple", "mpi", "java")
CONFINED_MPI = "confined_mpi"  # Among a probe's findings about the types: MPI without the network.
MPI_LAUNCHERS = ("hydra", "openmpi", "srun-pmix")
MAX_PER_NODE = 256  # A clock keeps a pipe for each process, among its 1,024 files.
# The barrier of a multi-site run: each site lists its nodes in READY, and the portal answers with GO.
READY, GO = "ready.json", "go.json"
GATHER_SECONDS = 90  # For the nodes to meet after that. Each site hears from the portal at its own next poll.
MAX_ADDRESSES = 8  # That one node or relay offers.
Progress = Callable[[str, int, int], None]  # Reports a stage, the steps done, and the steps in all.


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int  # Bytes, as are output and scratch.
    output: int
    scratch: int
    processes: int
    drops_output: bool = False  # Whether output past the limit is dropped, and the program goes on.


@dataclass(frozen=True)
class Shape:
    type: str = "single"
    count: int = 1  # Processes, over all the nodes.
    nodes: int = 1
    network: bool = False
    cpus: int = 0  # On each node; 0 for all of the job's.
    gpus: int = 0  # On each node.

    def ranks(self, index: int) -> range:
        """The processes on a node. If they don't divide evenly, the first nodes have one more."""
        each, extra = divmod(self.count, self.nodes)
        first = index * each + min(index, extra)
        return range(first, first + each + (index < extra))


@dataclass(frozen=True)
class DataSet:
    name: str
    sha256: str
    size_mb: int
    public: bool = False
    path: str = ""  # Where it lies on the site.
    generate: str = ""  # Or the kind that the generator makes of `seed`. With neither, the portal sends it.
    seed: str = ""
    answer: str = ""  # The package's file that has its answer.


@dataclass(frozen=True)
class Case:
    name: str  # Empty for the one case of a problem that lists none, and for untimed runs.
    shape: Shape
    limits: Limits
    kind: str = ""  # Of input, for the generator.
    data: DataSet | None = None

    def within(self, seconds: float) -> Case:
        return replace(self, limits=replace(self.limits, seconds=seconds))


@dataclass(frozen=True)
class Harness:
    folder: Path
    hand_in: list[str]
    build: list[str]


@dataclass(frozen=True)
class Problem:
    programs: dict[str, str]  # By role. A problem that has only data sets may lack a generator.
    flags: dict[str, list[str]]
    untimed: Case  # The problem's own shape and limits, for the sample and the gates.
    cases: list[Case]
    build_seconds: float
    gates: list[str]
    sample: str
    file_name: str
    reads_stdin: bool
    output_file: str
    environment: dict[str, str]
    harness: Harness | None
    is_timed_by_harness: bool
    waived: list[str]  # What validation is not to require.
    has_fragments: bool
    most_dealt: int  # The bytes of fragments that one node may hold.
    generate_seconds: float  # For a node to make them.
    most_ranks: int  # That can share an input in fragments.
    has_pool: bool

    @property
    def limits(self) -> Limits:
        return self.untimed.limits

    @property
    def most_memory(self) -> int:
        return max(case.limits.memory for case in [self.untimed, *self.cases])


@dataclass(frozen=True)
class Plan:
    """One site's share of a multi-site run."""

    site: str
    leads: bool  # Whether this site judges. In a practice run, the first site that is ready leads.
    nodes: int
    minimum: int | None  # How many sites the run can go on with, or None if it needs them all.
    wait_seconds: float
    secret: str
    loopback: bool
    host: str = ""  # The front end's name, as the portal knows it.
    has_relay: bool = False  # Whether the portal starts one on the front end.
    measures: bool = False  # Whether to report the routes between the sites.
    gather_seconds: float = GATHER_SECONDS


@dataclass(frozen=True)
class Job:
    folder: Path
    problem: Problem | None  # None for a probe or a practice run.
    plan: Plan | None  # None for a run on one site.
    problem_hash: str
    cache_dir: Path | None
    machine_lock: Path | None
    sandbox: bool
    extra_paths: list[str]
    labels: list[str]
    seeds: list[str]
    gate_seed: str
    remeasure: int
    order_seed: str
    site: str = "local"
    shape: Shape = Shape()  # Large enough for each of the problem's cases.
    deals: dict[str, dict[str, Any]] = field(default_factory=dict)  # Of fragments, by each entry's label.
    gives_feedback: bool = False
    prepares: bool = False  # It has no entries, and leaves inputs and answers for a job with the same seeds.
    patience: float = 0  # An entry whose further rounds would keep the others for longer is postponed.
    rounds_before: int = 0  # How many rounds of the same measurement other jobs have, before this one's.
    yardstick_seed: str = ""  # Of an input on which all those jobs time the reference.
    is_trial: bool = False  # An author's check on their own machine, where no disturbance ends the job.
    tolerates_load: bool = False  # A lab site shares its machine, and has to rank however busy that is.
    variables: list[str] = field(default_factory=list)  # The site's own, for `toolchain.environment`.
    mpi_launcher: str = ""  # One of MPI_LAUNCHERS, or empty to recognise the MPI by its mpiexec.
    data: dict[str, Any] = field(default_factory=dict)  # All of job.json.

    @property
    def is_practice(self) -> bool:
        return bool(self.data["kind"] == "practice")


def read_job(folder: Path) -> Job:
    try:
        return _job(folder, json.loads((folder / "job.json").read_bytes()))
    except KeyError as error:
        raise SiteFault(f"job.json lacks {error}.") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise SiteFault(f"job.json can't be used: {error}.") from error


def _job(folder: Path, data: dict[str, Any]) -> Job:
    if data["version"] != VERSION:
        raise ValueError(f"it has version {data['version']!r}, and this runner reads version {VERSION}")
    if data["kind"] not in KINDS:
        raise ValueError(f"{data['kind']!r} is not a kind of job")
    plan, kind = data.get("spanning"), data["kind"]
    judging = kind == "judge"
    labels = [_name(entry["label"]) for entry in data["entries"]] if judging else []
    if len(set(labels)) < len(labels):
        raise ValueError("two entries have the same label")
    seeds = _strings(data.get("seeds", []))
    if labels and not seeds:
        raise ValueError("it has entries but no seeds")
    if not isinstance(data.get("sandbox", True), bool):
        raise ValueError("sandbox must be true or false")
    if kind == "practice" and not data.get("sandbox", True):
        raise SiteFault("A practice run needs the sandbox: without it, it could print other runs' files.")
    if data.get("mpi_launcher", "") not in ("", *MPI_LAUNCHERS):
        raise ValueError(f"{data['mpi_launcher']!r} is not an MPI launcher")
    problem = read_problem(folder, data["problem"]) if judging else None
    shapes = [case.shape for case in [problem.untimed, *problem.cases]] if problem else []
    return Job(
        folder=folder,
        problem=problem,
        plan=Plan(**{one.name: plan[one.name] for one in fields(Plan) if one.name in plan}) if plan else None,
        problem_hash=_name(data["problem_hash"]) if judging else "",
        cache_dir=_path(folder, data.get("cache_dir")),
        machine_lock=_path(folder, data.get("machine_lock")),
        sandbox=data.get("sandbox", True),
        extra_paths=_strings(data.get("extra_paths", [])),
        labels=labels,
        seeds=seeds,
        gate_seed=_strings([data["gate_seed"]])[0] if judging else "",
        remeasure=int(data.get("remeasure", 0)),
        order_seed=str(data.get("order_seed", "")),
        shape=_covering(shapes or [_shape(data.get("shape", {}), is_multi_site=bool(plan))]),
        deals={entry["label"]: entry.get("deal", {}) for entry in data["entries"]} if judging else {},
        site=str(data.get("site", "local")),
        rounds_before=int(data.get("rounds_before", 0)),
        yardstick_seed=str(data.get("yardstick_seed", "")),
        patience=float(data.get("patience", 0)),
        is_trial=data.get("is_trial") is True,
        prepares=data.get("prepares") is True and not labels,
        gives_feedback=data.get("gives_feedback") is True,
        tolerates_load=data.get("tolerates_load") is True,
        variables=_strings(data.get("variables", [])),
        mpi_launcher=data.get("mpi_launcher", ""),
        data=data,
    )


def _shape(data: dict[str, Any], *, is_multi_site: bool = False) -> Shape:
    cpus, gpus = int(data.get("cpus", 0)), int(data.get("gpus", 0))
    # A multi-site run has one plain process on each node, and so has the validation of its problem.
    if is_multi_site or data.get("sites", 1) > 1 or data.get("pool"):
        return Shape(cpus=cpus, gpus=gpus)
    count, nodes = int(data.get("count", 1)), int(data.get("nodes", 1))
    shape = Shape(data.get("type", "single"), count, nodes, data.get("network") is True, cpus, gpus)
    if shape.type not in TYPES:
        raise ValueError(f"{shape.type!r} is not a type of job")
    if not 1 <= nodes <= count <= (1 if shape.type == "single" else nodes * MAX_PER_NODE):
        raise ValueError(f"{count} processes of type {shape.type} can't run on {nodes} nodes")
    return shape


def _covering(shapes: list[Shape]) -> Shape:
    widest = max(shapes, key=lambda shape: (shape.nodes, shape.count))
    cpus = max(shape.cpus for shape in shapes) if all(shape.cpus for shape in shapes) else 0
    return replace(widest, cpus=cpus, gpus=max(shape.gpus for shape in shapes))


def read_problem(folder: Path, data: dict[str, Any]) -> Problem:
    """`data` is the parsed problem.toml, and the package's files are in `folder`/problem."""
    if data["format"] != 1:
        raise ValueError(f"the problem has format {data['format']!r}, and this runner reads format 1")
    inputs, shape = data["inputs"], data.get("shape", {})
    return Problem(
        programs={role: str(name) for role, name in data["programs"].items() if name},
        flags={language: _strings(flags) for language, flags in data.get("build", {}).items()},
        untimed=_case(data, {}),
        cases=[_case(data, case) for case in data.get("case") or [{}]],
        build_seconds=float(data["limits"]["build_seconds"]),
        gates=_strings(inputs.get("gate", [])),
        sample=inputs.get("sample", ""),
        file_name="fragments" if inputs.get("fragments") else _name(inputs["file_name"]),
        reads_stdin=inputs.get("stdin") is True,
        output_file=_name(inputs["output_file"]) if inputs.get("output_file") else "",
        environment=dict(data.get("environment", {})),
        harness=read_harness(folder / "problem", data.get("harness")),
        is_timed_by_harness=data.get("score", {}).get("clock") == "harness",
        waived=_strings(data.get("validation", {}).get("waive", [])),
        has_fragments=inputs.get("fragments") is True,
        most_dealt=int(data["limits"].get("input_mb", 0) * MB),
        generate_seconds=float(data["limits"].get("generate_seconds", 0)),
        most_ranks=int(shape.get("sites", 1) * shape.get("nodes", 1)),
        has_pool=shape.get("pool") is True,
    )


def read_harness(package: Path, data: dict[str, Any] | None) -> Harness | None:
    return Harness(package / data["folder"], _strings(data["hand_in"]), data["build"]) if data else None


def _case(problem: dict[str, Any], given: dict[str, Any]) -> Case:
    own = {key: value for key, value in given.items() if value is not None}
    limits = problem["limits"] | own
    data_sets = {one["name"]: DataSet(**one) for one in problem.get("data", [])}
    return Case(
        name=own.get("name", ""),
        shape=_shape(problem.get("shape", {}) | own),
        limits=read_limits(limits, output=int(limits["output_kb"] * KB)),
        kind=own.get("input") or problem["inputs"]["ranked"],
        data=data_sets[own["data"]] if own.get("data") else None,
    )


def read_limits(data: dict[str, Any], *, output: int, drops_output: bool = False) -> Limits:
    return Limits(
        seconds=float(data["seconds"]),
        memory=int(data["memory_mb"] * MB),
        output=output,
        scratch=int(data["scratch_mb"] * MB),
        processes=int(data["processes"]),
        drops_output=drops_output,
    )


def _name(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[^/\0]+", value) or value in (".", ".."):
        raise ValueError(f"{value!r} can't name a file")
    return value


def _strings(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError("text was expected, in a list where there are several")
    return value


def _path(folder: Path, value: str | None) -> Path | None:
    return folder / Path(value).expanduser() if value else None
