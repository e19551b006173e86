"""Hydra, the launcher of MPICH and its relatives, and Intel's version of it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from ...job import MB
from ...sandbox.executor import Executor, Outcome, Sink
from ..link import Link
from ..worker import FOLDER_VARIABLE, Part
from . import finalize_fix
from .interface import rank_command
from .mpiexec import AGENT, ENTER_FOLDER, MPIEXEC, Mpiexec, unknown_hosts

LAUNCH, LAUNCH_END = b"HYDRA_LAUNCH: ", b"HYDRA_LAUNCH_END\n"
OWN_SANDBOX = ("-genvnone", "-wdir", "/")  # A rank has the variables and the folder of its own node's.
# A site sets these for srun. Intel MPI would warn of them on standard output, in every answer.
NOT_SRUN = "unset I_MPI_PMI_LIBRARY I_MPI_PMI"


class Hydra(Mpiexec):
    def on_one_node(self, argv: list[str], count: int) -> list[str]:
        rank = rank_command(argv, "PMI_RANK", NOT_SRUN)
        return [MPIEXEC, "-launcher", "fork", "-hosts", "127.0.0.1", "-n", str(count), *rank]

    def head(self, argv: list[str], ranks: Sequence[tuple[str, int]]) -> list[str]:
        hosts = ",".join(f"{name}:{count}" for name, count in ranks)
        fix = f'export LD_PRELOAD="${FOLDER_VARIABLE}/../../input/{finalize_fix.INPUT_NAME} $LD_PRELOAD"'
        return [
            *(MPIEXEC, "-launcher", "manual", "-hosts", hosts, "-n", str(sum(count for _, count in ranks))),
            *(*OWN_SANDBOX, *rank_command(argv, "PMI_RANK", ENTER_FOLDER, fix)),
        ]

    def daemons(self, printed: bytes, count: int) -> tuple[list[list[str]], int] | None:
        report, end, _ = printed.partition(LAUNCH_END)
        lines = [line[len(LAUNCH) :] for line in report.splitlines() if line.startswith(LAUNCH)]
        if not end or len(lines) != count:
            return None
        return [line.decode().split() for line in lines], len(report + end)

    def across_nodes(
        self, part: Part, ranks: Mapping[Link, range], executor: Executor, live: Sink | None
    ) -> Outcome:
        inputs = {**part.inputs, finalize_fix.INPUT_NAME: finalize_fix.library(executor)}
        return super().across_nodes(dataclasses.replace(part, inputs=inputs), ranks, executor, live)


class IntelHydra(Mpiexec):
    """It has no manual launcher."""

    def variables(self) -> dict[str, str]:
        """Each of these pools would add a gigabyte to its file of shared memory."""
        return {"I_MPI_SHM_HEAP_VSIZE": "0", "I_MPI_SHM_CELL_EXT_NUM_TOTAL": "0"}

    def shared_bytes(self, ranks: int) -> int:
        return 64 * MB * ranks

    def on_one_node(self, argv: list[str], count: int) -> list[str]:
        return Hydra().on_one_node(argv, count)

    def head(self, argv: list[str], ranks: Sequence[tuple[str, int]]) -> list[str]:
        return [
            *("env", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS="),  # Slurm puts an option for srun there.
            f"I_MPI_HYDRA_BRANCH_COUNT={len(ranks) + 1}",  # Or daemons would start other daemons.
            *(MPIEXEC, "-launcher", "ssh", "-launcher-exec", AGENT, "-hosts", unknown_hosts(ranks)),
            *("-n", str(sum(count for _, count in ranks)), *OWN_SANDBOX),
            *rank_command(argv, "PMI_RANK", ENTER_FOLDER, NOT_SRUN),
        ]
