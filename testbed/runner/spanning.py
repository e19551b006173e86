"""One node's share of a run across sites: build, wait at the barrier, then run what the leader says."""

from __future__ import annotations

import dataclasses
from contextlib import ExitStack
from typing import Any

from . import hosting
from .building import Builder
from .execution import Executor, Outcome, describe
from .faults import Fault, SiteFault, Stopped
from .job import MB, Job, Limits
from .judging import Progress
from .practice import MAX_OUTPUT, OUTPUT, TASKS, public_input
from .spanning_crew import Crew
from .spanning_judging import Follower, LeadingJudge
from .spanning_process import environment, free_port


def run(task: Job, result: dict[str, Any], progress: Progress) -> None:
    plan = task.data["spanning"]
    if task.sandbox:
        result["isolation"] = "network"
    with ExitStack() as stack:
        crew = Crew(task, plan, stack)
        try:
            crew.take_machine()
            executor = stack.enter_context(hosting.workplace(dataclasses.replace(task, machine_lock=None)))
            if task.problem is None:
                result.update(_practise(crew, executor, progress))
            else:
                judged = dataclasses.replace(task, labels=plan["labels"], gate_seed=task.data["gate_seed"])
                if plan["leads"] and crew.index == 0:
                    result.update(LeadingJudge(judged, task.problem, executor, progress, crew).run())
                else:
                    Follower(judged, task.problem, executor, progress, crew).run()
            result["cpus"] = len(executor.cpus)
        except Fault as fault:
            crew.tell(fault)
            raise


def _practise(crew: Crew, executor: Executor, progress: Progress) -> dict[str, Any]:
    if not crew.task.sandbox:
        raise SiteFault("A practice run needs the sandbox: without it, it could print other runs' files.")
    wish, folder = crew.task.data["program"], crew.task.folder
    limits = Limits(wish["seconds"], wish["memory_mb"] * MB, MAX_OUTPUT, 256 * MB, 128, drops_output=True)

    def say(text: bytes) -> None:
        with (folder / OUTPUT).open("ab") as file:
            file.write(text)

    progress("building", 0, 1)
    builder = Builder(executor, wish["flags"], wish["build_seconds"], limits.memory)
    build = builder.entry(folder / "entries" / "program", executor.work / "program")
    if not build.program:
        if crew.index == 0:
            say(f"{build.log}[{build.failure}]\n".encode())
        return {"built": False, "succeeded": False}
    inputs = public_input(executor, folder, wish["input"], wish["flags"], wish["build_seconds"])
    progress("barrier", 0, 1)
    crew.assemble()
    ports = _exchange_ports(crew)
    progress("running", 0, 1)
    with crew.watching():
        outcome = executor.run(
            [*build.program.argv, *map(executor.input_path, inputs), *wish["arguments"]],
            build.program.folder,
            limits,
            environment={**wish["environment"], **environment(crew, ports)},
            inputs=inputs,
            network=True,
            live=say,
            shared={"GRIDCHALLENGE_TASKS": folder / TASKS},
        )
    ending = f"ended after {outcome.seconds:.3f} s" if outcome.succeeded else describe(outcome, limits)
    say(f"[Rank {crew.rank} of {len(crew.members)} {ending}.]\n".encode())
    return {"built": True, **_part(crew, outcome)}


def _exchange_ports(crew: Crew) -> list[int]:
    """The leader's answer is also the signal to start."""
    if crew.rank:
        crew.links[0].send(port=free_port(crew))
        ports: list[int] = crew.links[0].receive()["ports"]
        return ports
    ports = [free_port(crew), *(link.receive()["port"] for link in crew.links.values())]
    for link in crew.links.values():
        link.send(ports=ports)
    return ports


def _part(crew: Crew, outcome: Outcome) -> dict[str, Any]:
    """Leave together, as a node that left early would be taken for lost. Sums up the ranks' outcomes."""
    summary: dict[str, Any] = {"succeeded": outcome.succeeded, "seconds": round(outcome.seconds, 6)}
    if crew.rank:
        crew.links[0].send(**summary)
    for link in crew.links.values():
        try:
            heard = link.receive()
        except SiteFault as fault:
            if crew.is_all_or_nothing or isinstance(fault, Stopped):
                raise
        else:
            summary["succeeded"] &= heard["succeeded"]
            summary["seconds"] = max(summary["seconds"], heard["seconds"])
    if crew.rank == 0:
        for link in crew.links.values():
            link.send(**summary)
    return summary
