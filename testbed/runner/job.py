"""Read job.json."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .faults import SiteFault

VERSION = 1
KB, MB = 1024, 1024 * 1024
ROLES = ("generator", "checker", "reference")
KINDS = ("judge", "probe", "practice", "spanning")
TYPES = ("single", "multiple", "mpi", "java")
MAX_PER_NODE = 256  # A clock keeps a pipe for each process, among its 1,024 files.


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

    def ranks(self, index: int) -> range:
        """The processes on a node. If they don't divide evenly, the first nodes have one more."""
        each, extra = divmod(self.count, self.nodes)
        first = index * each + min(index, extra)
        return range(first, first + each + (index < extra))


@dataclass(frozen=True)
class Problem:
    programs: dict[str, str]
    flags: dict[str, list[str]]
    limits: Limits
    build_seconds: float
    cpus: int
    ranked: str
    gates: list[str]
    sample: str
    file_name: str


@dataclass(frozen=True)
class Job:
    folder: Path
    problem: Problem | None  # None for a probe.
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
    kind: str = "judge"
    shape: Shape = Shape()
    data: dict[str, Any] = field(default_factory=dict)  # All of job.json.


def read(folder: Path) -> Job:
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
    judging = data["kind"] == "judge"
    labels = [_name(entry["label"]) for entry in data["entries"]] if judging else []
    if len(set(labels)) < len(labels):
        raise ValueError("two entries have the same label")
    seeds = _strings(data.get("seeds", []))
    if labels and not seeds:
        raise ValueError("it has entries but no seeds")
    if not isinstance(data.get("sandbox", True), bool):
        raise ValueError("sandbox must be true or false")
    has_problem = judging or bool(data.get("problem"))
    shape = data["problem"].get("shape", {}) if judging else data.get("shape", {})
    return Job(
        folder=folder,
        problem=_problem(data["problem"]) if has_problem else None,
        problem_hash=_name(data["problem_hash"]) if judging or data.get("problem_hash") else "",
        cache_dir=_path(folder, data.get("cache_dir")),
        machine_lock=_path(folder, data.get("machine_lock")),
        sandbox=data.get("sandbox", True),
        extra_paths=_strings(data.get("extra_paths", [])),
        labels=labels,
        seeds=seeds,
        gate_seed=_strings([data["gate_seed"]])[0] if judging else "",
        remeasure=int(data.get("remeasure", 0)),
        order_seed=str(data.get("order_seed", "")),
        kind=data["kind"],
        # Here a problem that runs across sites is only being validated.
        shape=Shape() if judging and shape.get("sites", 1) > 1 else _shape(shape),
        data=data,
    )


def _shape(data: dict[str, Any]) -> Shape:
    count, nodes = int(data.get("count", 1)), int(data.get("nodes", 1))
    shape = Shape(data.get("type", "single"), count, nodes, data.get("network") is True)
    if shape.type not in TYPES:
        raise ValueError(f"{shape.type!r} is not a type of job")
    if not 1 <= nodes <= count <= (1 if shape.type == "single" else nodes * MAX_PER_NODE):
        raise ValueError(f"{count} processes of type {shape.type} can't run on {nodes} nodes")
    return shape


def _problem(data: dict[str, Any]) -> Problem:
    if data["format"] != 1:
        raise ValueError(f"the problem has format {data['format']!r}, and this runner reads format 1")
    limits, shape, inputs = data["limits"], data.get("shape", {}), data["inputs"]
    return Problem(
        programs={role: str(data["programs"][role]) for role in ROLES},
        flags={language: _strings(flags) for language, flags in data.get("build", {}).items()},
        limits=Limits(
            seconds=float(limits["seconds"]),
            memory=int(limits["memory_mb"] * MB),
            output=int(limits["output_kb"] * KB),
            scratch=int(limits["scratch_mb"] * MB),
            processes=int(limits["processes"]),
        ),
        build_seconds=float(limits["build_seconds"]),
        cpus=int(shape.get("cpus", 0)),
        ranked=inputs["ranked"],
        gates=_strings(inputs.get("gate", [])),
        sample=inputs.get("sample", ""),
        file_name=_name(inputs["file_name"]),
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
