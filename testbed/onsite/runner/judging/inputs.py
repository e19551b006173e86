"""An input, and the generator that makes it."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from ..building.builder import Program
from ..faults import ProblemFault
from ..host import contents
from ..host.contents import Content, OnDisk, Spool
from ..job import Limits
from ..sandbox.executor import Executor, Outcome, Sink, describe
from .dealing import MAX_FRAGMENTS


@dataclass(frozen=True)
class Input:
    """One that is in fragments gets its content, its hash and its owners when it is dealt."""

    kind: str  # What messages call it.
    content: Content
    sha256: str
    seed: str = ""
    answer: bytes | None = None  # If the package has it.
    fragments: int = 0  # How many it has. With no seed, they are the files in `content`.
    owners: bytes = b""  # A line for each, with the rank that has it.

    @classmethod
    def stored(cls, kind: str, path: Path, answer: bytes | None = None) -> Input:
        """A starter kit's sample: a file, or a folder of fragments."""
        if path.is_dir():
            return cls(kind, OnDisk(path), "", answer=answer, fragments=len(list(path.iterdir())))
        content = path.read_bytes()
        return cls(kind, content, hashlib.sha256(content).hexdigest(), answer=answer)


@dataclass(frozen=True)
class Generator:
    executor: Executor
    program: Program
    limits: Limits
    folder: Path  # For what is too large for memory.
    makes_fragments: bool

    def input(self, kind: str, seed: str) -> Input:
        if not self.makes_fragments:
            spool = self._spooled(kind, seed)
            return Input(kind, spool.finish(), spool.digest.hexdigest(), seed)
        count = contents.start(self._spooled(kind, seed, "count").finish()).strip()
        if not (re.fullmatch(rb"\d{1,9}", count) and 1 <= int(count) <= MAX_FRAGMENTS):
            raise ProblemFault(
                f"For `{kind} count`, the generator must print a whole number from 1 to {MAX_FRAGMENTS:,}.",
                log=f"It printed {count[:100].decode(errors='replace')!r}.",
            )
        return Input(kind, b"", "", seed, fragments=int(count))

    def answer(self, given: Input) -> Content:
        """Of an input in fragments."""
        return self._spooled(given.kind, given.seed, "answer").finish()

    def run(self, kind: str, seed: str, sink: Sink, *more: str) -> Outcome:
        argv, stdin = [*self.program.argv, kind, *more], f"{seed}\n".encode()
        outcome = self.executor.run(argv, self.program.folder, self.limits, stdin=stdin, stdout=sink)
        if not outcome.succeeded:
            raise failure_of("generator", " ".join([kind, *more]), outcome, self.limits)
        return outcome

    def _spooled(self, kind: str, seed: str, *more: str) -> Spool:
        spool = Spool(self.folder)
        self.run(kind, seed, spool.write, *more)
        return spool


def failure_of(role: str, kind: str, outcome: Outcome, limits: Limits) -> ProblemFault:
    said = outcome.errors[-2000:].decode(errors="replace").replace("\0", "").strip()
    return ProblemFault(f"The {role} {describe(outcome, limits)} on the input {kind!r}.", log=said)
