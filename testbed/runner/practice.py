"""Build a team's code and run it once, with its output in a file that the portal follows.

The job holds nothing private: of a problem it has only the starter kit, in `kit/`.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import cgroups, hosting
from .building import Builder
from .examiner import MAX_INPUT
from .execution import Executor, Outcome, Sink, describe
from .faults import ProblemFault, SiteFault
from .job import KB, MB, Job, Limits
from .judging import Progress
from .launching import Launcher

OUTPUT, TASKS = "output.log", "tasks.jsonl"
MAX_OUTPUT = MB + 1  # The extra byte tells the portal that the output was cut.
SEED = b"practice\n"
GENERATOR_LIMITS = Limits(60, 2048 * MB, MAX_INPUT, 256 * MB, 128)


def run(task: Job, result: dict[str, Any], progress: Progress) -> None:
    if not task.sandbox:
        raise SiteFault("A practice run needs the sandbox: without it, it could print other runs' files.")

    def work(launcher: Launcher) -> None:
        result["practice"] = _build_and_run(task, launcher, progress)

    hosting.lead(task, result, work)


def _build_and_run(task: Job, launcher: Launcher, progress: Progress) -> dict[str, Any]:
    orders = task.data["practice"]
    limits = _limits(orders["limits"])
    progress("building", 0, 1)
    builder = launcher.builder(orders["build"], orders["limits"]["build_seconds"], limits.memory)
    build = builder.entry(task.folder / "entries" / "program", launcher.executor.work / "program")
    report = {"log": build.log, "compiler": build.compiler}
    if not build.program:
        return {**report, "state": "build_failed", "detail": build.failure}
    progress("preparing", 0, 1)
    inputs = public_input(launcher.executor, task.folder, orders["input"], orders["build"], builder.seconds)
    progress("running", 0, 1)
    outcome = launcher.run(
        build.program,
        limits,
        arguments=[*map(launcher.input_path, inputs), *orders["arguments"]],
        inputs=inputs,
        environment=orders["environment"],
        live=_log(task.folder / OUTPUT),
        shared={"GRIDCHALLENGE_TASKS": task.folder / TASKS},
    )
    return {
        **report,
        "state": "done" if outcome.succeeded else "failed",
        "detail": f"The program {describe(outcome, limits)}.",
        "exit_status": _exit_status(outcome),
        "seconds": round(outcome.seconds, 6),
        "cpu_seconds": round(outcome.cpu_seconds, 6),
        "peak_memory_kb": outcome.peak_memory // KB,
    }


def _limits(given: dict[str, Any]) -> Limits:
    memory, allowed = int(given["memory_mb"] * MB), cgroups.allowance()
    if allowed is not None and allowed < memory:
        raise SiteFault(
            f"The run may use {memory // MB} MB of memory, and the job was given {allowed // MB}."
        )
    scratch = int(given["scratch_mb"] * MB)
    return Limits(given["seconds"], memory, MAX_OUTPUT, scratch, given["processes"], drops_output=True)


def public_input(
    executor: Executor,
    folder: Path,
    source: Mapping[str, str] | None,
    flags: dict[str, list[str]],
    build_seconds: float,
) -> dict[str, bytes]:
    """The input by its name, if there is one: a `file` of the job's kit, or a `kind` from its `generator`."""
    if not source:
        return {}
    kit = folder / "kit"
    if "file" in source:
        return {source["name"]: (kit / source["file"]).read_bytes()}
    builder = Builder(executor, flags, build_seconds, GENERATOR_LIMITS.memory)
    build = builder.build(kit, source["generator"], executor.work / "generator")
    if not build.program:
        raise ProblemFault(f"The starter kit's generator did not build. {build.failure}", log=build.log)
    argv = [*build.program.argv, source["kind"]]
    outcome = executor.run(argv, build.program.folder, GENERATOR_LIMITS, stdin=SEED)
    if not outcome.succeeded:
        raise ProblemFault(f"The starter kit's generator {describe(outcome, GENERATOR_LIMITS)}.")
    return {source["name"]: outcome.output}


def _log(path: Path) -> Sink:
    """Each piece opens the file anew: NFS shows a write to other machines once the file is closed."""
    turn, room = threading.Lock(), MAX_OUTPUT

    def write(chunk: bytes) -> None:
        nonlocal room
        with turn:
            if room:
                with path.open("ab") as file:
                    room -= file.write(chunk[:room])

    return write


def _exit_status(outcome: Outcome) -> int | None:
    """As a shell would give it. A program that was stopped, or never started, has none of its own."""
    if outcome.stopped or outcome.unstarted:
        return None
    return outcome.status if outcome.status >= 0 else 128 - outcome.status
