"""Show that a node can do a job, by doing a tiny one."""

from __future__ import annotations

import dataclasses
from typing import Any

from .building.builder import Builder, Program
from .distributed import launchers
from .distributed.launcher import Launcher
from .distributed.launchers.interface import gist
from .distributed.link import Lost
from .faults import Fault, SiteFault, Stopped
from .job import CONFINED_MPI, MB, TYPES, Job, Limits, Shape
from .sandbox.executor import Executor, describe

LIMITS = Limits(seconds=30, memory=256 * MB, output=MB, scratch=MB, processes=16)
SOURCE = """#include <stdio.h>
int main(int argc, char **argv) {
    int number;
    FILE *input = fopen(argv[1], "r");
    return !input || fscanf(input, "%d", &number) != 1 || printf("%d", 2 * number) < 0;
}
"""
# Each of these programs prints all the ranks in order. The MPI one does so only if they are in one world.
COPY_SOURCE = """#include <stdio.h>
#include <stdlib.h>
int main(void) { return puts(getenv("GRIDCHALLENGE_RANK")) < 0; }
"""
JAVA_SOURCE = """public class Ranks {
    public static void main(String[] arguments) { System.out.println(System.getenv("GRIDCHALLENGE_RANK")); }
}
"""
MPI_SOURCE = """#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int rank, size, *ranks, at;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    ranks = malloc(size * sizeof *ranks);
    MPI_Gather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (at = 0; rank == 0 && at < size; at++) printf("%d\\n", ranks[at]);
    return MPI_Finalize();
}
"""
RANK_PROGRAMS = {"mpi": ("ranks.c", MPI_SOURCE), "java": ("Ranks.java", JAVA_SOURCE)}


def run(job: Job, launcher: Launcher) -> dict[str, Any]:
    found = _build_and_run(launcher.executor)
    if "software" in job.data:
        found["software"] = _ask_versions(launcher.executor, job.data["software"])
    if "types" in job.data:
        found["types"] = _try_types(launcher, job.data["types"])
    return found


def start_clock(executor: Executor) -> None:
    """Run a shell command under the clock, which tests the sandbox without needing a compiler."""
    empty = executor.empty_folder()
    outcome = executor.run(["/bin/sh", "-c", "echo ready > file && cat file"], empty, LIMITS)
    if outcome.output != b"ready\n":
        raise SiteFault(f"A shell {describe(outcome, LIMITS)} without doing its work.")


def _build_and_run(executor: Executor) -> dict[str, Any]:
    builder = Builder(executor, {"c": []}, 60, LIMITS.memory)
    program = builder.own_program("A small C program", "probe.c", SOURCE)
    argv = [*program.argv, executor.input_path("number")]
    outcome = executor.run(argv, program.folder, LIMITS, inputs={"number": b"21"})
    if not outcome.succeeded or outcome.output != b"42":
        raise SiteFault(f"A small C program {describe(outcome, LIMITS)} without giving its answer.")
    return {
        "compiler": builder.version("c"),
        "seconds": outcome.seconds,
        "memory_method": outcome.memory_method,
    }


def _ask_versions(executor: Executor, commands: dict[str, list[str]]) -> dict[str, dict[str, Any]]:
    """Run each command in the sandbox, and report it in the same form as the front-end program does."""
    empty, found = executor.empty_folder(), {}
    limits = Limits(LIMITS.seconds, 2048 * MB, 4000, 64 * MB, 256, drops_output=True)
    for name, argv in commands.items():
        outcome = executor.run(argv, empty, limits)
        errors = outcome.errors[:1000].decode(errors="replace")
        found[name] = {
            "status": 0 if outcome.succeeded else None,
            "stdout": outcome.output.decode(errors="replace"),
            "stderr": errors if outcome.succeeded else f"in a job, it {describe(outcome, limits)}",
        }
    return found


def with_mpi_checked(launcher: Launcher) -> Launcher:
    """Check the site's MPI now, and return a launcher that checks it again whenever a run fails."""
    program = check_shape(launcher)
    return dataclasses.replace(
        launcher, check_mpi=lambda shape: check_shape(launcher.in_shape(shape), program)
    )


def check_shape(launcher: Launcher, program: Program | None = None) -> Program:
    """Raise SiteFault unless a small program of the launcher's shape runs as all of its processes.

    A compiler and a launcher from two different MPIs start as many worlds of one rank, with no error.
    Returns the program, so that another check needn't build it again.
    """
    shape = launcher.shape
    name, text = RANK_PROGRAMS.get(shape.type, ("ranks.c", COPY_SOURCE))
    each = len(shape.ranks(0))
    limits = Limits(LIMITS.seconds, each * 512 * MB, MB, each * 64 * MB, each * 64)
    what = f"A small program of type {shape.type}"
    program = program or launcher.builder({"c": []}, 60, limits.memory).own_program(what, name, text)
    outcome = launcher.run(program, limits)
    if not outcome.succeeded:
        said = gist(outcome.errors or outcome.output)
        if shape.type == "mpi" and shape.nodes > 1 and not shape.network:
            what += ", kept to TCP among its ranks as shape.network is not set,"
        raise SiteFault(f"{what} {describe(outcome, limits)}. {said}".strip())
    lines = outcome.output.decode(errors="replace").splitlines()
    if stray := [line for line in lines if not line.isdecimal()]:  # It would spoil every answer.
        raise SiteFault(f"{what} had something added to its output: {stray[0][:300]}")
    if lines != [str(rank) for rank in range(shape.count)]:
        advice = " Check that mpicc and mpiexec are from the same MPI." if shape.type == "mpi" else ""
        raise SiteFault(f"{what} did not run as {shape.count} processes together.{advice}")
    return program


def _try_types(launcher: Launcher, types: list[str]) -> dict[str, str]:
    """For each job type, why it doesn't work on the job's nodes, or an empty string if it does.

    If MPI works only with the network, CONFINED_MPI has the reason.
    """
    found, nodes = {}, launcher.shape.nodes
    for name in filter(types.__contains__, TYPES):
        shape = Shape() if name == "single" else Shape(name, max(nodes, 2), nodes)
        shaped = dataclasses.replace(launcher, shape=shape)
        found[name] = _why_failing(shaped)
        if found[name] and name == "mpi" and (nodes > 1 or not launcher.executor.isolation.has_loopback):
            shaped = dataclasses.replace(launcher, shape=dataclasses.replace(shape, network=True))
            confined, found[name] = found[name], _why_failing(shaped)
            if not found[name]:
                found[CONFINED_MPI] = confined
        if found[name] and name == "mpi" and (other := _working_launcher(shaped)):
            found[name] = f"Choose the MPI launcher {other} in the site's settings: it works. {found[name]}"
    return found


def _working_launcher(failed: Launcher) -> str:
    """Another MPI launcher that does start the shape, if there is one."""
    for name in launchers.alternatives(failed.mpi_launcher):
        if not _why_failing(dataclasses.replace(failed, mpi_launcher=name)):
            return name
    return ""


def _why_failing(launcher: Launcher) -> str:
    try:
        program, shape = check_shape(launcher), launcher.shape
        if (shape.type, shape.nodes, launcher.mpi_launcher) == ("mpi", 1, launchers.SRUN_PMIX):
            shape = dataclasses.replace(shape, network=True)
            check_shape(dataclasses.replace(launcher, shape=shape, as_if_several_nodes=True), program)
    except (Stopped, Lost):
        raise
    except Fault as fault:
        return str(fault)
    return ""
