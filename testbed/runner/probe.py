"""Show that a node can do a job, by doing a tiny one."""

from __future__ import annotations

from typing import Any

from .building import Builder
from .execution import Executor, describe
from .faults import SiteFault
from .job import MB, Limits

LIMITS = Limits(seconds=30, memory=256 * MB, output=MB, scratch=MB, processes=16)
SOURCE = """#include <stdio.h>
int main(int argc, char **argv) {
    int number;
    FILE *input = fopen(argv[1], "r");
    return !input || fscanf(input, "%d", &number) != 1 || printf("%d", 2 * number) < 0;
}
"""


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
