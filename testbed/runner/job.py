"""Read job.json."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .faults import SiteFault

VERSION = 1
KB, MB = 1024, 1024 * 1024
ROLES = ("generator", "checker", "reference")


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int  # Bytes, as are output and scratch.
    output: int
    scratch: int
    processes: int


@dataclass(frozen=True)
class Problem:
    programs: dict[str, str]
    flags: dict[str, list[str]]
    limits: Limits
    build_seconds: float
    shape: str
    count: int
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
    if data["kind"] not in ("judge", "probe"):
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
    return Job(
        folder=folder,
        problem=_problem(data["problem"]) if judging else None,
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
    )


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
        shape=shape.get("type", "single"),
        count=int(shape.get("count", 1)),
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
