"""Open MPI's mpiexec: ORTE up to version 4, and PRRTE from 5."""

from __future__ import annotations

from collections.abc import Sequence

from ...job import MB
from .interface import rank_command
from .mpiexec import AGENT, ENTER_FOLDER, MPIEXEC, Mpiexec, unknown_hosts

RANK = "OMPI_COMM_WORLD_RANK"
# `problem check` may be run by root, who has no privilege in a sandbox.
AS_ANYONE = ("OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
# Open MPI counts and binds by the node's cores, of which a run may have only some.
PLACEMENT = ("--map-by", "slot:OVERSUBSCRIBE", "--bind-to", "none")


class OpenMpi(Mpiexec):
    def __init__(self, major: int) -> None:
        self.prefix, self.shell = ("PRTE_MCA_", "ssh") if major >= 5 else ("OMPI_MCA_", "rsh")

    def shared_bytes(self, ranks: int) -> int:
        return 16 * MB + MB * ranks  # Each rank wants room for its whole file, and fills little of it.

    def on_one_node(self, argv: list[str], count: int) -> list[str]:
        return [
            *self._mpiexec("false"),
            "-H",
            f"localhost:{count}",
            "-n",
            str(count),
            *rank_command(argv, RANK),
        ]

    def head(self, argv: list[str], ranks: Sequence[tuple[str, int]]) -> list[str]:
        return [
            *(*self._mpiexec(AGENT), "--leave-session-attached", "--wdir", "/"),
            *("-H", unknown_hosts(ranks), "-n", str(sum(count for _, count in ranks))),
            *rank_command(argv, RANK, ENTER_FOLDER),
        ]

    def _mpiexec(self, agent: str) -> list[str]:
        """These settings overrule a site's, which may name the scheduler."""
        settings = {
            "plm": self.shell,
            f"plm_{self.shell}_agent": agent,
            f"plm_{self.shell}_no_tree_spawn": "1",
            f"plm_{self.shell}_pass_environ_mca_params": "0",  # Each node's sandbox has them already.
            "ras": "^slurm,tm,pbs,gridengine,lsf",
        }
        variables = [f"{self.prefix}{name}={value}" for name, value in settings.items()]
        return ["env", *AS_ANYONE, *variables, MPIEXEC, *PLACEMENT]
