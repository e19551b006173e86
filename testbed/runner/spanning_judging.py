"""Judge entries across sites. The leader judges as on one node, but each run of an entry is everyone's."""

from __future__ import annotations

import dataclasses
import time
from typing import Any

from . import disturbance
from .building import Builder, Program
from .examiner import Case, Examiner
from .execution import Executor, Outcome
from .faults import ProblemFault, SiteFault
from .job import Job, Problem
from .judging import Entry, Judge, Measurement, Progress
from .spanning_crew import Crew
from .spanning_links import Message
from .spanning_process import environment, free_port

REPORTED = ("status", "stopped", "unstarted", "cpu_seconds", "peak_memory")


class LeadingExaminer(Examiner):
    """The generator runs on every node, so neither a hidden input nor its seed crosses the network."""

    def __init__(self, job: Job, problem: Problem, executor: Executor, builder: Builder, crew: Crew) -> None:
        super().__init__(job, problem, executor, builder)
        self.crew, self.seeds = crew, [job.gate_seed, *job.seeds]
        self.label = ""  # Of the entry that is being tried.
        self.causes: list[str] = []  # What disturbed the other nodes in its last run.

    def generate(self, kind: str, seed: str) -> Case:
        self._order(do="generate", kind=kind, seed=self.seeds.index(seed))
        case = super().generate(kind, seed)
        if any(reply["sha256"] != case.sha256 for reply in self._replies()):
            raise ProblemFault("The generator made different inputs from one seed on two nodes.")
        return case

    def solve(self, program: Program, case: Case) -> Outcome:
        if program is self.reference:
            return super().solve(program, case)
        self._order(do="prepare")
        ports = [free_port(self.crew), *(reply["port"] for reply in self._replies())]
        start = time.monotonic()
        self._order(do="run", label=self.label, ports=ports)
        own = _solve(self.crew, self.executor, self.problem, program, case, ports)
        replies = self._replies()
        seconds = time.monotonic() - start

        self.causes = [cause for reply in replies for cause in reply["causes"]]
        outcomes = [own, *(Outcome(**{name: reply[name] for name in REPORTED}) for reply in replies)]
        # A rank that crashes leaves the others waiting until the time limit, so it is the one to name.
        failures = sorted(
            (one for one in outcomes if not one.succeeded), key=lambda one: one.stopped == "time"
        )
        decisive = failures[0] if failures else own
        return dataclasses.replace(
            own,
            status=decisive.status,
            stopped=decisive.stopped,
            unstarted=decisive.unstarted,
            seconds=seconds,
            cpu_seconds=sum(one.cpu_seconds for one in outcomes),
            peak_memory=max(one.peak_memory for one in outcomes),
        )

    def _order(self, **message: Any) -> None:
        for link in self.crew.links.values():
            link.send(**message)

    def _replies(self) -> list[Message]:
        return [link.receive() for link in self.crew.links.values()]


class LeadingJudge(Judge):
    def __init__(
        self, job: Job, problem: Problem, executor: Executor, progress: Progress, crew: Crew
    ) -> None:
        super().__init__(job, problem, executor, progress)
        self.crew = crew
        self.examiner = self.leading = LeadingExaminer(job, problem, executor, self.builder, crew)

    def run(self) -> dict[str, Any]:
        report = super().run()
        for link in self.crew.links.values():
            link.send(do="end")
        return report | {"sites": list(dict.fromkeys(member["site"] for member in self.crew.members))}

    def _build(self) -> None:
        super()._build()
        self.progress("barrier", 0, 1)
        self.crew.assemble()
        for link in self.crew.links.values():
            unbuilt = link.receive()["unbuilt"]
            for entry in self._standing():
                if failure := unbuilt.get(entry.label):
                    entry.build = dataclasses.replace(entry.build, program=None, **failure)
                    entry.verdict, entry.detail = "build_failed", f"On {link.peer}: {entry.build.failure}"

    def _try(self, entry: Entry, case: Case, answer: bytes) -> Measurement:
        self.leading.label = entry.label
        measurement = super()._try(entry, case, answer)
        measurement.causes = _foreign(self.crew, measurement.causes) + self.leading.causes
        return measurement


class Follower:
    def __init__(
        self, job: Job, problem: Problem, executor: Executor, progress: Progress, crew: Crew
    ) -> None:
        self.job, self.problem, self.executor, self.progress, self.crew = (
            job,
            problem,
            executor,
            progress,
            crew,
        )
        self.builder = Builder(executor, problem.flags, problem.build_seconds, problem.limits.memory)
        progress("preparing", 0, 1)
        self.examiner = Examiner(job, problem, executor, self.builder)

    def run(self) -> None:
        programs, unbuilt = {}, {}
        for index, label in enumerate(self.job.labels):
            self.progress("building", index, len(self.job.labels))
            build = self.builder.entry(
                self.job.folder / "entries" / label, self.executor.work / "entries" / label
            )
            if build.program:
                programs[label] = build.program
            else:
                unbuilt[label] = {
                    "failure": build.failure,
                    "compiler": build.compiler,
                    "log": build.log[:8000],
                }
        self.progress("barrier", 0, 1)
        self.crew.assemble()
        self.progress("running", 0, 1)
        self.crew.links[0].send(unbuilt=unbuilt)
        self._obey(programs)

    def _obey(self, programs: dict[str, Program]) -> None:
        leader, seeds = self.crew.links[0], [self.job.gate_seed, *self.job.seeds]
        case = Case("", b"", "")
        while (order := leader.receive())["do"] != "end":
            if order["do"] == "generate":
                case = self.examiner.generate(order["kind"], seeds[order["seed"]])
                leader.send(sha256=case.sha256)
            elif order["do"] == "prepare":
                watch = disturbance.Watch()  # Here, as the leader's clock has not started yet.
                leader.send(port=free_port(self.crew))
            else:
                program = programs[order["label"]]
                outcome = _solve(self.crew, self.executor, self.problem, program, case, order["ports"])
                if outcome.unstarted and program.argv[0] != "./solve":
                    raise SiteFault(f"{program.argv[0]} could not be started on {self.crew.me['site']}.")
                causes = _foreign(self.crew, watch.causes())
                leader.send(causes=causes, **{name: getattr(outcome, name) for name in REPORTED})


def _solve(
    crew: Crew, executor: Executor, problem: Problem, program: Program, case: Case, ports: list[int]
) -> Outcome:
    name = problem.file_name
    with crew.watching():
        return executor.run(
            [*program.argv, executor.input_path(name)],
            program.folder,
            problem.limits,
            environment=environment(crew, ports),
            network=True,
            inputs={name: case.content},
        )


def _foreign(crew: Crew, causes: list[str]) -> list[str]:
    """Where two sites share a machine, each would take the other's rank for a disturbance."""
    if sum(member["machine"] == crew.me["machine"] for member in crew.members) > 1:
        return []
    return [f"{crew.me['site']}: {cause}" for cause in causes]
