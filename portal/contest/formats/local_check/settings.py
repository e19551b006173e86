"""try.json: what try.py knows of a problem. Participants can read it, so it names nothing private."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

HARNESS_FOLDER, DATA_FOLDER = "harness", "data"  # In the kit.


class CheckFailed(Exception):
    """The check can't go on."""


@dataclass(frozen=True)
class DataSet:
    """Of a hidden one, the kit has only the name."""

    name: str
    public: bool = False
    size_mb: int = 0
    path: str = ""  # On the sites.
    generate: str = ""  # The kind that the kit's generator makes it from, with `seed`.
    seed: str = ""
    answer: str = ""  # A file of the kit.


@dataclass(frozen=True)
class Case:
    name: str
    seconds: float
    count: int  # Processes, CPUs and GPUs are those of all the nodes together.
    cpus: int  # 0 for all that there are.
    gpus: int
    kind: str = ""  # Of input, for the generator.
    data: str = ""  # Or a data set's name.


@dataclass(frozen=True)
class Settings:
    build: dict[str, list[str]]
    languages: list[str]
    hand_in: list[str]  # Empty unless the problem has a harness.
    harness_build: list[str]
    type: str
    sites: int
    environment: dict[str, str]
    stdin: bool
    file_name: str
    output_file: str
    example: list[str] | None  # The sample input and its answer.
    checker: str | None
    generator: str | None
    answers_from: str | None
    scoring: dict[str, Any]
    untimed: Case  # The shape and limit of the sample and of `kinds`.
    kinds: list[str]  # The gates, and the ranked input of a problem that lists no cases.
    cases: list[Case]
    data: list[DataSet] = field(default_factory=list)
    pool: bool = False  # The participant then chooses the ranks, and the cases describe one of them.
    fragments: bool = False

    @property
    def has_peers(self) -> bool:
        return self.sites > 1 or self.pool or self.fragments

    def with_ranks(self, ranks: int) -> Settings:
        """Of a pool. Each rank stands for a node at a site of its own."""

        def wider(case: Case) -> Case:
            return replace(case, count=ranks, cpus=case.cpus * ranks, gpus=case.gpus * ranks)

        return replace(self, sites=ranks, untimed=wider(self.untimed), cases=list(map(wider, self.cases)))

    @classmethod
    def read(cls, path: Path) -> Settings:
        fields = json.loads(path.read_bytes())
        fields["untimed"] = Case(**fields["untimed"])
        fields["cases"] = [Case(**one) for one in fields["cases"]]
        fields["data"] = [DataSet(**one) for one in fields["data"]]
        return cls(**fields)

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode() + b"\n"
