"""Inputs and answers that a job makes ahead, so that the next entry's job has only the entry to run.

A site keeps one set for each problem. The job that has its seeds takes it away, so no input is timed twice.
Whatever is missing or damaged is simply made again.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
import time
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..distributed import worker
from ..host import contents
from ..host.contents import Content
from ..job import MB, Job
from ..sandbox.executor import Outcome
from .inputs import Input
from .measurements import Measurement
from .problem_programs import ProblemPrograms

FOLDER = "ready"  # In the cache.
MAX_BYTES, MAX_SETS = 256 * MB, 8
MAX_AGE_SECONDS = 24 * 3600
UNREADABLE = (OSError, EOFError, KeyError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)
UNTIMED = "untimed input"  # No case can have this name.
Key = tuple[str, str, str]  # The case's name or UNTIMED, the input's kind, and its seed.


@dataclass(frozen=True)
class Solved:
    given: Input
    answer: Content
    tries: list[Measurement] = field(default_factory=list)  # The reference's, if they are to be reported.


class ReadySet:
    def __init__(self, job: Job, programs: ProblemPrograms) -> None:
        self.programs, self.problem_hash = programs, job.problem_hash
        self.added: dict[Key, Solved] = {}
        self.archive: zipfile.ZipFile | None = None
        self.index: dict[str, Any] = {}
        # The name of the reference's build stands for the CPU model, the GPUs and the compiler.
        alike = [job.seeds[:1], programs.reference.folder.parent.name, len(programs.executor.cpus)]
        digest = hashlib.sha256(json.dumps(alike).encode()).hexdigest()
        self.path = (job.cache_dir or programs.executor.work) / FOLDER / f"{job.problem_hash}-{digest[:32]}"

    def take(self) -> None:
        mine = self._own_name()
        with suppress(*UNREADABLE):
            self.path.rename(mine)
            try:
                if _age(mine) <= MAX_AGE_SECONDS:
                    self.archive = zipfile.ZipFile(mine)
                    kept = json.loads(self.archive.read("index"))
                    self.index = kept["solved"]
                    self.programs.verdicts.update(kept["verdicts"])
            finally:
                mine.unlink()

    def find(self, key: Key) -> Solved | None:
        with suppress(*UNREADABLE):
            if self.archive:
                found, (_, kind, seed) = self.index[json.dumps(key)], key
                content, answer = (self.archive.read(found[part]) for part in ("input", "answer"))
                tries = [Measurement(Outcome(**figures), **own) for figures, own in found["tries"]]
                return Solved(Input(kind, content, found["sha256"], seed), answer, tries)
        return None

    def add(self, key: Key, solved: Solved) -> None:
        """The checker is tried on the answer too, as most entries will print just that."""
        if not solved.given.fragments and sum(map(_size, (self.added | {key: solved}).values())) <= MAX_BYTES:
            self.programs.check(solved.given, solved.answer, solved.answer)
            self.added[key] = solved

    def save(self) -> None:
        """A full disk is no fault here: the entry's job will say so if it matters."""
        draft = self._own_name()
        with suppress(OSError):
            draft.parent.mkdir(exist_ok=True)
            _remove(draft.parent.glob(f"{self.problem_hash}-*"))
            _remove(sorted(draft.parent.iterdir(), key=_age)[MAX_SETS - 1 :])
            try:
                if contents.has_room(draft.parent, MAX_BYTES):
                    self._write(draft)
                    draft.rename(self.path)
            finally:
                draft.unlink(missing_ok=True)

    def _write(self, path: Path) -> None:
        with path.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                index = {}
                for number, (key, solved) in enumerate(self.added.items()):
                    names = {"input": f"{number}.input", "answer": f"{number}.answer"}
                    archive.writestr(names["input"], contents.start(solved.given.content))
                    archive.writestr(names["answer"], contents.start(solved.answer))
                    tries = list(map(_stored, solved.tries))
                    index[json.dumps(key)] = {**names, "sha256": solved.given.sha256, "tries": tries}
                archive.writestr("index", json.dumps({"solved": index, "verdicts": self.programs.verdicts}))
            contents.flush(file)

    def _own_name(self) -> Path:
        return self.path.with_name(f"{self.path.name}-{os.urandom(8).hex()}")


def remove_stale(cache: Path) -> None:
    """Every job does this, so that test jobs clear a site that judges no more."""
    with suppress(OSError):
        _remove(path for path in (cache / FOLDER).iterdir() if _age(path) > MAX_AGE_SECONDS)


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        with suppress(OSError):  # Another job has taken it, or NFS keeps it for one that has it open.
            path.unlink()


def _size(solved: Solved) -> float:
    """What is too large for memory is not kept."""
    parts = solved.given.content, solved.answer
    return sum(len(part) if isinstance(part, bytes) else math.inf for part in parts)


def _stored(made: Measurement) -> list[dict[str, Any]]:
    own = {name: getattr(made, name) for name in ("verdict", "failure", "causes", "harness_seconds")}
    return [worker.figures(made.outcome), own]


def _age(path: Path) -> float:
    with suppress(OSError):
        return time.time() - path.stat().st_mtime
    return math.inf
