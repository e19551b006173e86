"""Start ranks with an MPI's own mpiexec.

Any rank can ask its launcher to start a command, so every part of the launcher runs in a sandbox. Across
nodes, mpiexec starts nothing: it reports the command of each node's daemon, and waits for them to call.

mpiexec's standard input must stay open. Hydra forwards an end of file, and dies of SIGPIPE if the ranks
have finished by then. So each rank takes an empty input for itself.
"""

from __future__ import annotations

import dataclasses
import itertools
import platform
import re
import stat
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...faults import SiteFault
from ...host import files
from ...job import MB, Limits
from ...sandbox.executor import GRACE_SECONDS, Executor, Outcome, Sink, describe
from .. import fabric, ports, worker
from ..conductor import Conductor
from ..link import Link
from ..worker import FOLDER_VARIABLE, Part
from .interface import gist

MPIEXEC = "mpiexec"
ENTER_FOLDER = f'cd "${FOLDER_VARIABLE}"'
REPORT_BYTES_PER_NODE = 8192
# mpiexec takes this for ssh. It writes to mpiexec's own output, as Intel's holds back an agent's.
AGENT = "./report-command"
AGENT_SCRIPT = b"""#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
printf 'GRIDCHALLENGE_LAUNCH %s\\n' "$*" >"/proc/$GRIDCHALLENGE_MPIEXEC/fd/1"
"""
REPORT = re.compile(rb"GRIDCHALLENGE_LAUNCH gridchallenge-node-(\d+) (.*)\n")


class Mpiexec(ABC):
    @abstractmethod
    def on_one_node(self, argv: list[str], count: int) -> list[str]:
        """The command that starts `count` ranks of `argv` in its own sandbox."""

    @abstractmethod
    def head(self, argv: list[str], ranks: Sequence[tuple[str, int]]) -> list[str]:
        """The mpiexec that reports a daemon's command for each node, given with its number of ranks."""

    def variables(self) -> dict[str, str]:
        """What its ranks need in a sandbox, however they are started."""
        return {}

    def shared_bytes(self, ranks: int) -> int:
        """The size of the files through which a node's ranks share memory. They use little of it."""
        return 0

    def daemons(self, printed: bytes, count: int) -> tuple[list[list[str]], int] | None:
        """The `count` nodes' commands and where their report ends, once mpiexec has `printed` all of it."""
        reports = list(itertools.islice(REPORT.finditer(printed), count))
        if len(reports) < count:
            return None
        commands = {int(report[1]): report[2].decode() for report in reports}
        return [["/bin/sh", "-c", commands[index]] for index in range(count)], reports[-1].end()

    def across_nodes(
        self, part: Part, ranks: Mapping[Link, range], executor: Executor, live: Sink | None
    ) -> Outcome:
        """mpiexec has a sandbox of its own, without the entry's files, and is started before the time."""
        room = part.limits.output + REPORT_BYTES_PER_NODE * len(ranks)
        seconds = part.limits.seconds + 2 * GRACE_SECONDS
        limits = Limits(seconds, 512 * MB, room, 16 * MB, 16 + len(ranks), part.limits.drops_output)
        argv = self.head(part.argv, [(link.name, len(own)) for link, own in ranks.items()])
        argv = ["/bin/sh", "-c", 'GRIDCHALLENGE_MPIEXEC=$$ exec "$@"', "sh", *argv]
        tree = [(Path(AGENT).name, stat.S_IFREG | 0o755, AGENT_SCRIPT)]
        variables = fabric.variables(network=part.network, has_tcp=True, is_oversubscribed=False)
        head = Part(
            argv, limits, tree, {}, variables, {}, part.network, is_live=True, stdin=None, peers=len(ranks)
        )
        head = dataclasses.replace(head, mesh=part.mesh and ports.of_mpiexec(part.mesh))
        conductor, report = Conductor(), _Report(self, len(ranks), live)
        work = Path(tempfile.mkdtemp(dir=executor.work))
        with worker.local(executor.another(work), platform.node()) as launcher:
            conductor.prepare({launcher: head}, report)
            conductor.go()
            if conductor.wait(lambda: bool(report.commands) or not conductor.running) and report.commands:
                daemons = (dataclasses.replace(part, argv=command) for command in report.commands)
                conductor.prepare(dict(zip(ranks, daemons)), live)
            else:
                conductor.call_off()
            outcome = conductor.finish(conductor.go(), part.limits)
        files.remove(work)
        if not report.commands or outcome.unstarted:
            how = describe(outcome, limits) if outcome.status or outcome.unstarted else "gave no commands"
            said = gist(outcome.errors or outcome.output)
            raise SiteFault(f"{MPIEXEC} on {platform.node()} started no ranks: it {how}. {said}".strip())
        # `report` also heard mpiexec's errors, so its place in the output has to be found again.
        _, end = self.daemons(outcome.output, len(ranks)) or ([], 0)
        return dataclasses.replace(outcome, output=outcome.output[end:])


def unknown_hosts(ranks: Sequence[tuple[str, int]]) -> str:
    """A list of hosts in which mpiexec can't find its own, whose ranks it would start in its own sandbox."""
    return ",".join(f"gridchallenge-node-{index}:{count}" for index, (_, count) in enumerate(ranks))


class _Report:
    """Takes the daemons' commands from the start of mpiexec's output, and passes the rest to `sink`.

    The commands are printed before any rank exists. A later line like them is only the entry's output.
    """

    def __init__(self, mpiexec: Mpiexec, count: int, sink: Sink | None) -> None:
        self.mpiexec, self.count, self.sink = mpiexec, count, sink
        self.printed = b""
        self.commands: list[list[str]] = []

    def __call__(self, chunk: bytes) -> None:
        if not self.commands:
            self.printed += chunk
            self.commands, end = self.mpiexec.daemons(self.printed, self.count) or ([], len(self.printed))
            chunk = self.printed[end:]
        if chunk and self.sink:
            self.sink(chunk)
