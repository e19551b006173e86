"""Build a team's code and run it once, with its output in a file that the portal follows.

The program's sandbox has its own files and one public input. Of a problem, the job has the starter kit in
`kit/` and the harness in `problem/`, and the rest of the package only to check an output or place a data set.
"""

from __future__ import annotations

import codecs
import functools
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .building.builder import Build, Builder, Program
from .distributed.launcher import Launcher
from .distributed.multi_site import MultiSiteRun
from .faults import ProblemFault, SiteFault
from .host import contents
from .host.contents import Content
from .instruments import profiler, sanitizers
from .job import KB, MB, Job, Limits, Problem, Progress, read_limits, read_problem
from .judging import feedback, measurements
from .judging.fragments import Dealer, Overdealt
from .judging.inputs import Generator, Input, failure_of
from .judging.measurements import ACCEPTED, Measurement
from .judging.problem_programs import ProblemPrograms, Solution, solve
from .sandbox.executor import Outcome, Sink, describe

OUTPUT, TASKS = "output.log", "tasks.jsonl"
SEED = "practice"
GENERATOR_LIMITS = Limits(60, 2048 * MB, MB, 256 * MB, 128)
MAX_PRACTICE_OUTPUT = MB + 1  # The extra byte tells the portal that the output was cut.


@dataclass(frozen=True)
class Practice:
    flags: dict[str, list[str]]
    limits: Limits
    build_seconds: float
    arguments: list[str]
    environment: dict[str, str]
    input: dict[str, str] | None  # Its `name`, and a kit's `file`, a `kind` for its `generator`, or `data`.
    problem: Problem | None  # Its one case has the run's data set, and the reference's limits.
    is_checked: bool
    instrument: str  # A sanitizer's name, or "profile".
    deal: dict[str, Any]  # Of an input in fragments.

    @classmethod
    def of(cls, job: Job) -> Practice:
        data = job.data["practice"]
        problem = read_problem(job.folder, job.data["problem"]) if job.data.get("problem") else None
        limits = read_limits(data["limits"], output=MAX_PRACTICE_OUTPUT, drops_output=True)
        if problem:
            if any(case.data and not case.data.public for case in problem.cases):
                raise SiteFault("A practice run can't have a hidden data set.")
            if data.get("check"):  # The checker needs all of the output.
                limits = replace(limits, output=problem.limits.output, drops_output=False)
            own = replace(problem.untimed, shape=job.shape)
            problem = replace(problem, untimed=own, cases=[replace(problem.cases[0], shape=job.shape)])
        return cls(
            flags=data["build"],
            limits=limits,
            build_seconds=float(data["limits"]["build_seconds"]),
            arguments=data["arguments"],
            environment=data["environment"],
            input=data["input"],
            problem=problem,
            is_checked=data.get("check") is True,
            instrument=data.get("instrument", ""),
            deal=data.get("deal", {}),
        )


class Practising:
    def __init__(self, job: Job, launcher: Launcher, progress: Progress) -> None:
        self.job, self.launcher, self.progress = job, launcher, progress
        self.request, self.log = Practice.of(job), _log(job.folder / OUTPUT)
        self.sanitizer = sanitizers.SANITIZERS.get(self.request.instrument)
        self.generator: Generator | None = None  # The starter kit's, if the input needs it.

    def run(self) -> dict[str, Any]:
        """Return the fields that a practice run adds to result.json."""
        request, sites = self.request, self.launcher.sites
        build = self._build()
        report: dict[str, Any] = {"log": build.log, "compiler": build.compiler}
        if not build.program:
            if sites and sites.peers.index == 0:
                self.log(f"{build.log}[{build.failure}]\n".encode())
            return {"practice": report | {"state": "build_failed", "detail": build.failure}}
        self.progress("preparing", 0, 1)
        given = self._input()
        is_profiled = request.instrument == "profile"
        sampling = profiler.Profiler(self.launcher, request.limits.seconds) if is_profiled else None
        if sites:
            self.progress("barrier", 0, 1)
            sites.peers.gather()
        try:
            dealt = self._dealt(given) if given and given.fragments else given
        except Overdealt as refusal:
            return {"practice": report | {"state": "failed", "detail": f"The program {refusal}."}}
        self.progress("running", 0, 1)
        solution = self._start(sampling.launcher if sampling else self.launcher, build.program, dealt)
        result: dict[str, Any] = {"practice": report}
        if sites:
            solution = replace(solution, outcome=sites.share(solution.outcome))
            result["ranks"] = _report_ranks(sites, request.limits, self.log)
        leads = not sites or sites.peers.rank == 0  # Across sites, only the first process's output counts.
        made = measurements.of_run(build.program, solution, request.limits, is_stretched=False)
        if request.is_checked and given and dealt and leads:
            made = self._checked(made, replace(given, owners=dealt.owners))
        if made.verdict == ACCEPTED and request.problem and request.problem.is_timed_by_harness and leads:
            made = measurements.by_harness(made, solution.reported)
        if sampling and leads:
            self.progress("profiling", 0, 1)
            report["profile"] = sampling.report(build.program)
        report.update(_ending(made, is_checked=request.is_checked and leads))
        return result

    @functools.cached_property
    def programs(self) -> ProblemPrograms:
        """These get nothing of the team's but the output to check: no argument, variable, flag or limit."""
        assert self.request.problem
        job = replace(self.job, problem_hash=self.job.data["problem_hash"])
        return ProblemPrograms(job, self.request.problem, self.launcher)

    def _build(self) -> Build:
        request, executor = self.request, self.launcher.executor
        self.progress("building", 0, 1)
        harness = request.problem.harness if request.problem else None
        builder = self.launcher.builder(request.flags, request.build_seconds, request.limits.memory, harness)
        if request.instrument:
            builder = builder.with_flags(*(self.sanitizer.flags if self.sanitizer else profiler.FLAGS))
        build = builder.entry(self.job.folder / "entries" / "program", executor.work / "program")
        if self.sanitizer and (why := self.sanitizer.why_absent(build, executor)):
            return replace(build, program=None, failure=why)
        if self.sanitizer and build.program:
            return replace(build, program=sanitizers.at_fixed_addresses(build.program, executor))
        return build

    def _input(self) -> Input | None:
        source, kit = self.request.input, self.job.folder / "kit"
        if not source:
            return None
        if "data" in source:
            self.programs.place_data(self.progress)
            return self.programs.data[source["data"]]
        if "file" in source:
            return Input.stored(source["file"], kit / source["file"])
        request, executor = self.request, self.launcher.executor
        builder = Builder(executor, request.flags, request.build_seconds, GENERATOR_LIMITS.memory)
        build = builder.build(kit, source["generator"], executor.work / "generator")
        if not build.program:
            raise ProblemFault(f"The starter kit's generator did not build. {build.failure}", log=build.log)
        has_fragments = bool(request.problem and request.problem.has_fragments)
        self.generator = Generator(executor, build.program, GENERATOR_LIMITS, self.job.folder, has_fragments)
        return self.generator.input(source["kind"], SEED)

    def _dealt(self, given: Input) -> Input:
        problem, launcher = self.request.problem, self.launcher
        assert problem
        if launcher.shape.count > 1:
            raise Overdealt("can't be dealt fragments in this shape: they need one process on each node")
        dealer = Dealer(self.job, problem, launcher.executor, self.generator)
        return dealer.deal(given, self.request.deal, launcher.sites.peers if launcher.sites else None)

    def _start(self, launcher: Launcher, program: Program, given: Input | None) -> Solution:
        request, problem = self.request, self.request.problem
        environment = {**(self.sanitizer.environment if self.sanitizer else {}), **request.environment}
        shared = {"GRIDCHALLENGE_TASKS": self.job.folder / TASKS}
        if not (problem and given):  # A run that an earlier release queued has an input, but no problem.
            inputs = {request.input["name"]: given.content} if request.input and given else {}
            outcome = launcher.run(
                program,
                request.limits,
                arguments=[*map(launcher.input_path, inputs), *request.arguments],
                inputs=inputs,
                environment=environment,
                live=self.log,
                shared=shared,
            )
            return Solution(outcome, outcome.output)
        solution = solve(
            self.job,
            replace(problem, environment=problem.environment | environment),
            launcher,
            program,
            request.limits,
            given.content,
            more_arguments=request.arguments,
            more_shared=shared,
            live=self.log,
        )
        if problem.output_file:
            self.log(_excerpt(problem.output_file, solution.output).encode())
        return solution

    def _checked(self, made: Measurement, given: Input) -> Measurement:
        if made.verdict != ACCEPTED:
            return made
        self.progress("checking", 0, 1)
        answer = self._reference_answer(given) if given.answer is None else given.answer
        is_right, made.checker_message = self.programs.check(given, answer, made.output)
        return made if is_right else replace(made, verdict="wrong_answer", failure="gave a wrong answer")

    def _reference_answer(self, given: Input) -> Content:
        if given.fragments and self.generator:
            return self.generator.answer(given)
        programs = self.programs
        case = programs.problem.cases[0].within(programs.generous_limits.seconds)  # The node may be shared.
        solution = programs.solve(programs.reference, case, programs.dealer.whole(given))
        if not solution.outcome.succeeded:
            raise failure_of("reference", given.kind, solution.outcome, case.limits)
        return solution.output


def run(job: Job, launcher: Launcher, progress: Progress) -> dict[str, Any]:
    return Practising(job, launcher, progress).run()


def _ending(made: Measurement, *, is_checked: bool) -> dict[str, Any]:
    outcome = made.outcome
    success = "gave the right answer" if is_checked else "exited with status 0"
    fields = {
        "state": "done" if made.verdict == ACCEPTED else "failed",
        "detail": f"The program {made.failure or success}.",
        "exit_status": _exit_status(outcome),
        "seconds": made.seconds,
        "cpu_seconds": round(outcome.cpu_seconds, 6),
        "peak_memory_kb": outcome.peak_memory // KB,
    }
    if made.harness_seconds:
        fields["process_seconds"] = round(outcome.seconds, 6)
    if is_checked:
        fields.update(verdict=made.verdict, checker=feedback.shown(made.checker_message))
    return fields


def _excerpt(name: str, written: Content) -> str:
    """What the run's output says of its output file."""
    size, text = len(written) if isinstance(written, bytes) else written.size, ""
    with suppress(UnicodeDecodeError):
        text = codecs.getincrementaldecoder("utf-8")().decode(contents.start(written)[: feedback.MAX_SHOWN])
    if not text or "\0" in text:
        return f"\n[{name} has {size:,} bytes.]\n"
    return f"\n[{name} has {size:,} bytes{', and starts' if size > feedback.MAX_SHOWN else ''}:]\n{text}"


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
