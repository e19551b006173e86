"""Show that a node can do a job, by doing a tiny one."""

from __future__ import annotations

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

from .building import Builder
from .execution import Executor, describe
from .faults import Fault, SiteFault, Stopped
from .job import MB, TYPES, Limits, Shape
from .launching import Launcher

LIMITS = Limits(seconds=30, memory=256 * MB, output=MB, scratch=MB, processes=16)
SOURCE = """#include <stdio.h>
int main(int argc, char **argv) {
    int number;
    FILE *input = fopen(argv[1], "r");
    return !input || fscanf(input, "%d", &number) != 1 || printf("%d", 2 * number) < 0;
}
"""
# Each prints the numbers of all the processes, in order. MPI's does so only if they are in one world.
COPY_SOURCE = """#include <stdio.h>
#include <stdlib.h>
int main(void) { return puts(getenv("GRIDCHALLENGE_RANK")) < 0; }
"""
JAVA_SOURCE = """public class Roll {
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
ROLL_CALLS = {"mpi": ("roll.c", MPI_SOURCE), "java": ("Roll.java", JAVA_SOURCE)}


def start_clock(executor: Executor) -> None:
    """Needs no compiler."""
    empty = executor.work / "empty"
    empty.mkdir(exist_ok=True)
    outcome = executor.run(["/bin/sh", "-c", "echo ready > file && cat file"], empty, LIMITS)
    if outcome.output != b"ready\n":
        raise SiteFault(f"A shell {describe(outcome, LIMITS)} without doing its work.")


def build_and_run(executor: Executor) -> dict[str, Any]:
    source = executor.work / "probe"
    source.mkdir()
    (source / "probe.c").write_text(SOURCE)
    build = Builder(executor, {"c": []}, 60, LIMITS.memory).entry(source, executor.work / "probe-built")
    if not build.program:
        raise SiteFault(f"A small C program did not build. {build.failure} {build.log[-500:]}".strip())
    argv = [*build.program.argv, executor.input_path("number")]
    outcome = executor.run(argv, build.program.folder, LIMITS, inputs={"number": b"21"})
    if not outcome.succeeded or outcome.output != b"42":
        raise SiteFault(f"A small C program {describe(outcome, LIMITS)} without giving its answer.")
    return {"compiler": build.compiler, "seconds": outcome.seconds, "memory_method": outcome.memory_method}


def call_roll(launcher: Launcher) -> None:
    """Raise SiteFault unless a small program of the launcher's shape runs as all of its processes.

    A compiler and a launcher from two different MPIs start as many worlds of one rank, and say nothing.
    """
    shape = launcher.shape
    name, text = ROLL_CALLS.get(shape.type, ("roll.c", COPY_SOURCE))
    folder = Path(tempfile.mkdtemp(dir=launcher.executor.work))
    (folder / "source").mkdir()
    (folder / "source" / name).write_text(text)
    each = len(shape.ranks(0))
    limits = Limits(LIMITS.seconds, each * 512 * MB, MB, each * 64 * MB, each * 64)
    build = launcher.builder({"c": []}, 60, limits.memory).entry(folder / "source", folder / "built")
    what = f"A small program of type {shape.type}"
    if not build.program:
        raise SiteFault(f"{what} did not build. {build.failure} {build.log[-500:]}".strip())
    outcome = launcher.run(build.program, limits)
    if not outcome.succeeded:
        said = " ".join((outcome.errors or outcome.output).decode(errors="replace").split())
        raise SiteFault(f"{what} {describe(outcome, limits)}. {said[:500]}".strip())
    lines = outcome.output.decode(errors="replace").splitlines()
    if stray := [line for line in lines if not line.isdecimal()]:  # It would spoil every answer.
        raise SiteFault(f"{what} had something added to its output: {stray[0][:300]}")
    if lines != [str(rank) for rank in range(shape.count)]:
        advice = " Check that mpicc and mpiexec are from the same MPI." if shape.type == "mpi" else ""
        raise SiteFault(f"{what} did not run as {shape.count} processes together.{advice}")


def try_types(launcher: Launcher, types: list[str]) -> dict[str, str]:
    """For each type, why it doesn't work on the job's nodes, or nothing if it does."""
    found, nodes = {}, launcher.shape.nodes
    for name in filter(types.__contains__, TYPES):
        shape = Shape(name, max(nodes, 2), nodes, network=name == "mpi" and nodes > 1)
        try:
            call_roll(dataclasses.replace(launcher, shape=Shape() if name == "single" else shape))
            found[name] = ""
        except Stopped:
            raise
        except Fault as fault:
            found[name] = str(fault)
    return found
