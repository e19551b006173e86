"""Commands for Hydra, the launcher of MPICH and its relatives.

Any rank can ask its launcher to start a command, so every part of Hydra runs in a sandbox.

mpiexec's standard input must stay open. mpiexec forwards an end of file, and dies of SIGPIPE if the ranks
have finished by then. So each rank takes an empty input for itself.
"""

from __future__ import annotations

import re
import shlex

from ..job import MB, Limits
from ..sandbox.executor import Executor, Sink
from . import finalize_fix
from .worker import FOLDER_VARIABLE

MPIEXEC = "mpiexec"
LAUNCH, LAUNCH_END = b"HYDRA_LAUNCH: ", b"HYDRA_LAUNCH_END\n"
LAUNCH_BYTES_PER_NODE = 1024
OWN_PROCESSES = 2  # mpiexec and a proxy.


def version(executor: Executor) -> str:
    """The MPI library's version, which its compiler wrappers don't give."""
    empty = executor.empty_folder()
    said = executor.run([MPIEXEC, "--version"], empty, Limits(60, 512 * MB, MB, MB, 16)).output
    line = re.search(rb"(?im)^.*version.*\d.*$", said)
    return " ".join(line[0].decode(errors="replace").split()) if line else "unknown"


def on_one_node(argv: list[str], count: int) -> list[str]:
    return [MPIEXEC, "-launcher", "fork", "-hosts", "127.0.0.1", "-n", str(count), *_rank(argv)]


def across_nodes(argv: list[str], ranks: list[tuple[str, int]]) -> list[str]:
    """This mpiexec starts nothing: it prints a proxy's command for each node, and waits for them to call."""
    hosts = ",".join(f"{name}:{count}" for name, count in ranks)
    fix = f"${FOLDER_VARIABLE}/../../input/{finalize_fix.INPUT_NAME}"
    first = f'cd "${FOLDER_VARIABLE}" && export LD_PRELOAD="{fix} $LD_PRELOAD" && '
    return [
        *(MPIEXEC, "-launcher", "manual", "-hosts", hosts, "-n", str(sum(count for _, count in ranks))),
        # A rank has the variables and the folder of its own node's sandbox.
        *("-genvnone", "-wdir", "/", *_rank(argv, first)),
    ]


def _rank(argv: list[str], first: str = "") -> list[str]:
    """Start a rank through a shell, as mpiexec takes an argument `:` for the start of another program."""
    start = f"export GRIDCHALLENGE_RANK=$PMI_RANK && exec {shlex.join(argv)} </dev/null"
    return ["/bin/sh", "-c", first + start]


class LaunchOutput:
    """Takes the proxies' commands from the start of mpiexec's output, and passes the rest to `sink`.

    The commands are printed before any rank exists. A later line like them is only the entry's output.
    """

    def __init__(self, sink: Sink | None) -> None:
        self.sink, self.text, self.is_complete = sink, b"", False

    def __call__(self, chunk: bytes) -> None:
        if not self.is_complete:
            self.text, end, chunk = (self.text + chunk).partition(LAUNCH_END)
            self.is_complete = bool(end)
        if chunk and self.sink:
            self.sink(chunk)

    @property
    def commands(self) -> list[list[str]]:
        lines = self.text.splitlines()
        return [line[len(LAUNCH) :].decode().split() for line in lines if line.startswith(LAUNCH)]
