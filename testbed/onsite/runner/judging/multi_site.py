"""Judge entries across sites. The leader judges as on one node, and the others join in each entry's runs.

Every node builds the entries and runs the generator, so no hidden input or seed crosses the network.
"""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from typing import Any

from ..building.builder import Build
from ..distributed import worker
from ..distributed.barrier import Peers
from ..distributed.launcher import Launcher
from ..faults import ProblemFault
from ..host import machine
from ..host.gpus import describe_gpus
from ..job import Case, Job, Problem, Progress
from .fragments import UNLIKE_NODES, Dealer, Overdealt
from .inputs import Input
from .problem_programs import ProblemPrograms
from .versions import toolchain

MAX_LOG_CHARACTERS = 8000


class Leader:
    """What the judge tells the other nodes, and learns from them."""

    def __init__(self, job: Job, peers: Peers) -> None:
        self.peers, self.seeds = peers, _seeds(job)
        self.platforms: dict[str, dict[str, str]] = {}

    def gather(self, builds: dict[str, Build]) -> dict[str, Build]:
        """Wait for the other nodes. A build that failed on any of them has failed."""
        self.peers.gather()
        builds = dict(builds)
        for (rank, link), reply in zip(self.peers.links.items(), self.peers.replies()):
            self.platforms[f"rank {rank}"] = reply["platform"]
            for label, failed in reply["failed"].items():
                if builds[label].program:
                    failed["failure"] = f"On {link.name}: {failed['failure']}"
                    builds[label] = dataclasses.replace(builds[label], program=None, **failed)
        return builds

    def share(self, label: str, given: Input) -> None:
        """Have the other nodes make the same input, or join in the deal of its fragments that follows."""
        seed = self.seeds.index(given.seed) if given.seed else None  # The kit's sample has none.
        self.peers.broadcast("input", label=label, kind=given.kind, seed=seed)
        if not given.fragments and any(reply["sha256"] != given.sha256 for reply in self.peers.replies()):
            raise ProblemFault(UNLIKE_NODES)

    def announce(self, label: str, case: Case) -> None:
        """Have the other nodes join the run of this entry that follows, on the input that they made last."""
        self.peers.broadcast("run", label=label, case=case.name, seconds=case.limits.seconds)

    def paces(self, dealer: Dealer) -> list[float]:
        self.peers.broadcast("pace")
        return [dealer.pace(), *(reply["seconds"] for reply in self.peers.replies())]

    def finish(self) -> dict[str, Any]:
        """Let the other nodes go, and return what the result says about them."""
        self.peers.broadcast("end")
        sites = list(dict.fromkeys(member["site"] for member in self.peers.members))
        return {"sites": sites, "other_sites": self.platforms}


def follow(job: Job, problem: Problem, launcher: Launcher, peers: Peers, progress: Progress) -> None:
    """Do the share of a node that doesn't lead."""
    progress("preparing", 0, 1)
    programs = ProblemPrograms(job, problem, launcher)
    builder = programs.entry_builder
    builds = builder.entries(job, progress)
    failed = {
        label: {"failure": build.failure, "compiler": build.compiler, "log": build.log[:MAX_LOG_CHARACTERS]}
        for label, build in builds.items()
        if not build.program
    }
    platform = {"cpus": machine.describe(len(launcher.executor.cpus))} | toolchain(job, builder)
    if launcher.executor.gpus:
        platform["gpu"] = describe_gpus(launcher.executor.gpus)
    progress("barrier", 0, 1)
    peers.gather()
    progress("running", 0, 1)
    leader, cases = peers.links[0], {case.name: case for case in [problem.untimed, *problem.cases]}
    leader.send("built", failed=failed, platform=platform)
    given = None
    while (request := worker.next_request(leader)).kind != "end":
        if request.kind == "pace":
            leader.send("paced", seconds=programs.dealer.pace())
            continue
        label = request.fields["label"]
        if request.kind == "run":
            program, case = builds[label].program, cases[request.fields["case"]]
            assert given
            assert program
            programs.solve(program, case.within(request.fields["seconds"]), given)
            continue
        kind, seed = request.fields["kind"], request.fields["seed"]
        given = programs.sample() if seed is None else programs.generated(kind, _seeds(job)[seed])
        assert given
        if given.fragments:
            with suppress(Overdealt):  # The leader gives the verdict.
                given = programs.dealer.deal(given, job.deals[label], peers)
        else:
            leader.send("generated", sha256=given.sha256)


def _seeds(job: Job) -> list[str]:
    """A message names a seed by its place in this list."""
    return [job.gate_seed, *job.seeds]
