"""What the runner asks of a way to start MPI's ranks."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Protocol

from ...sandbox.executor import Executor, Outcome, Sink
from ..link import Link
from ..worker import Part


class MpiLauncher(Protocol):
    def across_nodes(
        self, part: Part, ranks: Mapping[Link, range], executor: Executor, live: Sink | None
    ) -> Outcome:
        """Run `part.argv` as each node's `ranks`, in one sandbox on each. Raise SiteFault if none starts."""


def rank_command(argv: list[str], number: str, *first: str) -> list[str]:
    """Start a rank through a shell, as mpiexec takes an argument `:` for the start of another program.

    The variable `number` has its rank, and the commands `first` come before it.
    """
    start = (f"export GRIDCHALLENGE_RANK=${number}", f"exec {shlex.join(argv)} </dev/null")
    return ["/bin/sh", "-c", " && ".join((*first, *start))]


def gist(printed: bytes) -> str:
    """A launcher's complaint on one line, without the rules that Open MPI draws around it."""
    words = printed.decode(errors="replace").split()
    return " ".join(word for word in words if word.strip("-=*"))[:500]
