"""Build a team's code and run it once, with its output in a file that the portal follows.

The job holds nothing private: of a problem it has only the starter kit, in `kit/`.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .building.builder import Builder
from .distributed.launcher import Launcher
from .distributed.multi_site import MultiSiteRun
from .faults import ProblemFault
from .host.contents import Content, Spool
from .job import KB, MB, Job, Limits, Progress, read_limits
from .sandbox.executor import Executor, Outcome, Sink, describe

OUTPUT, TASKS = "output.log", "tasks.jsonl"
SEED = b"practice\n"
GENERATOR_LIMITS = Limits(60, 2048 * MB, MB, 256 * MB, 128)
MAX_PRACTICE_OUTPUT = MB + 1  # The extra byte tells the portal that the output was cut.


@dataclass(frozen=True)
class Practice:
    flags: dict[str, list[str]]
    limits: Limits
    build_seconds: float
    arguments: list[str]
    environment: dict[str, str]
    input: dict[str, str] | None  # Its `name`, and a `file` of the kit or a `kind` for the kit's `generator`.

    @classmethod
    def of(cls, job: Job) -> Practice:
        data = job.data["practice"]
        return cls(
            flags=data["build"],
            limits=read_limits(data["limits"], output=MAX_PRACTICE_OUTPUT, drops_output=True),
            build_seconds=float(data["limits"]["build_seconds"]),
            arguments=data["arguments"],
            environment=data["environment"],
            input=data["input"],
        )


def run(job: Job, launcher: Launcher, progress: Progress) -> dict[str, Any]:
    """Return the fields that a practice run adds to result.json."""
    request = Practice.of(job)
    limits, sites, log = request.limits, launcher.sites, _log(job.folder / OUTPUT)
    progress("building", 0, 1)
    builder = launcher.builder(request.flags, request.build_seconds, limits.memory)
    build = builder.entry(job.folder / "entries" / "program", launcher.executor.work / "program")
    report: dict[str, Any] = {"log": build.log, "compiler": build.compiler}
    if not build.program:
        if sites and sites.peers.index == 0:
            log(f"{build.log}[{build.failure}]\n".encode())
        return {"practice": report | {"state": "build_failed", "detail": build.failure}}
    progress("preparing", 0, 1)
    inputs = _public_input(launcher.executor, job.folder / "kit", request)
    if sites:
        progress("barrier", 0, 1)
        sites.peers.gather()
    progress("running", 0, 1)
    outcome = launcher.run(
        build.program,
        limits,
        arguments=[*map(launcher.input_path, inputs), *request.arguments],
        inputs=inputs,
        environment=request.environment,
        live=log,
        shared={"GRIDCHALLENGE_TASKS": job.folder / TASKS},
    )
    result: dict[str, Any] = {"practice": report}
    if sites:
        outcome = sites.share(outcome)
        result["ranks"] = _report_ranks(sites, limits, log)
    report.update(
        state="done" if outcome.succeeded else "failed",
        detail=f"The program {describe(outcome, limits)}.",
        exit_status=_exit_status(outcome),
        seconds=round(outcome.seconds, 6),
        cpu_seconds=round(outcome.cpu_seconds, 6),
        peak_memory_kb=outcome.peak_memory // KB,
    )
    return result


def _report_ranks(sites: MultiSiteRun, limits: Limits, log: Sink) -> list[dict[str, Any]]:
    """Return how each rank ended, and write this site's endings to its output."""
    peers, ranks = sites.peers, []
    # Node 0 writes for its site before it leaves the result, unless the leader was lost and told nothing.
    writes = peers.index == 0 or len(sites.outcomes) == 1
    for rank, outcome in sites.outcomes.items():
        member = peers.members[rank]
        ending = {"succeeded": outcome.succeeded, "seconds": round(outcome.seconds, 6)}
        ranks.append({"rank": rank, "site": member["site"], "node": member["name"], **ending})
        if writes and member["site"] == peers.plan.site:
            how = f"ended after {outcome.seconds:.3f} s" if outcome.succeeded else describe(outcome, limits)
            log(f"[Rank {rank} of {len(peers.members)} {how}.]\n".encode())
    return ranks


def _public_input(executor: Executor, kit: Path, request: Practice) -> dict[str, Content]:
    """The run's input by its file name, if it has one."""
    source = request.input
    if not source:
        return {}
    if "file" in source:
        return {source["name"]: (kit / source["file"]).read_bytes()}
    builder = Builder(executor, request.flags, request.build_seconds, GENERATOR_LIMITS.memory)
    build = builder.build(kit, source["generator"], executor.work / "generator")
    if not build.program:
        raise ProblemFault(f"The starter kit's generator did not build. {build.failure}", log=build.log)
    argv = [*build.program.argv, source["kind"]]
    spool = Spool(kit.parent)
    outcome = executor.run(argv, build.program.folder, GENERATOR_LIMITS, stdin=SEED, stdout=spool.write)
    if not outcome.succeeded:
        raise ProblemFault(f"The starter kit's generator {describe(outcome, GENERATOR_LIMITS)}.")
    return {source["name"]: spool.finish()}


def _log(path: Path) -> Sink:
    """A sink that opens the file anew for each chunk: NFS shows a write only once the file is closed."""
    lock, bytes_left = threading.Lock(), MAX_PRACTICE_OUTPUT

    def write(chunk: bytes) -> None:
        nonlocal bytes_left
        with lock:
            if bytes_left:
                with path.open("ab") as file:
                    bytes_left -= file.write(chunk[:bytes_left])

    return write


def _exit_status(outcome: Outcome) -> int | None:
    """The status as a shell would give it, or None for a program that was stopped or never started."""
    if outcome.stopped or outcome.unstarted:
        return None
    return outcome.status if outcome.status >= 0 else 128 - outcome.status
