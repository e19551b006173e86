"""The problem's own programs: they make inputs, answer them and check outputs."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..building.builder import Build, Builder, Program
from ..building.recipes import language_of
from ..clock.gate import FIRST_PORT
from ..distributed.launcher import Launcher
from ..faults import ProblemFault, SiteFault
from ..host import contents, files, machine
from ..host.contents import Content, OnDisk
from ..host.gpus import describe_gpus
from ..job import MB, Case, DataSet, Job, Limits, Problem, Progress
from ..sandbox.executor import OUTPUT_VARIABLE, Outcome, Sink
from . import data_sets, program_cache
from .fragments import Dealer
from .inputs import Generator, Input, failure_of

RIGHT, WRONG = 0, 42
MAX_REMEMBERED = 4096  # Bytes of a checker's message.
CLOCK_VARIABLE = "GRIDCHALLENGE_CLOCK"


@dataclass(frozen=True)
class Solution:
    outcome: Outcome
    output: Content  # What the program printed, or wrote to its output file.
    reported: bytes = b""  # What it wrote on the harness's channel.


class ProblemPrograms:
    def __init__(self, job: Job, problem: Problem, launcher: Launcher) -> None:
        self.job, self.problem, self.launcher, self.executor = job, problem, launcher, launcher.executor
        self.package = job.folder / "problem"
        recipe = (problem.flags, problem.build_seconds, problem.limits.memory)
        self.builder = Builder(self.executor, *recipe)
        self.entry_builder = launcher.in_shape(problem.untimed.shape).builder(*recipe, problem.harness)
        generator = self._built("generator") if "generator" in problem.programs else None
        self.checker, self.reference = self._built("checker"), self._built("reference")
        limits = problem.limits
        # The generator and the checker are not bound by an entry's limits.
        self.generous_limits = Limits(
            seconds=max(60, *(case.limits.seconds for case in [problem.untimed, *problem.cases])),
            memory=max(problem.most_memory, 2048 * MB),
            output=MB,
            scratch=max(limits.scratch, 256 * MB),
            processes=max(limits.processes, 128),
        )
        settings = self.generous_limits, job.folder, problem.has_fragments
        self.generator = Generator(self.executor, generator, *settings) if generator else None
        self.dealer = Dealer(job, problem, self.executor, self.generator)
        self.verdicts: dict[str, tuple[bool, str]] = {}  # The checker's, by a hash of all that it was given.
        self.data: dict[str, Input] = {}
        self.latest: Input | None = None

    def place_data(self, progress: Progress) -> None:
        for data in dict.fromkeys(case.data for case in self.problem.cases if case.data):
            content = data_sets.place(self.job, data, self._generate_data, progress)
            answer = (self.package / data.answer).read_bytes() if data.answer else None
            self.data[data.name] = Input(data.name, content, data.sha256, answer=answer)

    def require_data_unchanged(self) -> None:
        for given in self.data.values():
            assert isinstance(given.content, data_sets.Placed)
            given.content.require_unchanged()

    def input_of(self, case: Case, seed: str) -> Input:
        return self.data[case.data.name] if case.data else self.generated(case.kind, seed)

    def sample(self) -> Input | None:
        """The starter kit's sample, which is the only input that participants have in any case."""
        has_fragments, kit = self.problem.has_fragments, self.package / "kit"
        path = kit / ("sample" if has_fragments else f"sample{PurePosixPath(self.problem.file_name).suffix}")
        if not ((path.is_dir() if has_fragments else path.is_file()) and (kit / "sample.answer").is_file()):
            return None
        return Input.stored(f"kit/{path.name}", path, (kit / "sample.answer").read_bytes())

    def generated(self, kind: str, seed: str) -> Input:
        """Cases that differ only in their shape share an input, so the latest is kept."""
        if not self.latest or (self.latest.kind, self.latest.seed) != (kind, seed):
            self.latest = None
            self.latest = self.generate(kind, seed)
        return self.latest

    def generate(self, kind: str, seed: str) -> Input:
        return self.generator_of(kind).input(kind, seed)

    def generator_of(self, kind: str) -> Generator:
        if not self.generator:
            raise ProblemFault(f"The problem has no generator for the input {kind!r}.")
        return self.generator

    def solve(self, program: Program, case: Case, given: Input, *, preload: bytes = b"") -> Solution:
        """Run an entry or the reference. `preload` is a shared library to load into it."""
        launcher = self.launcher_for(program, case)
        return solve(self.job, self.problem, launcher, program, case.limits, given.content, preload=preload)

    def launcher_for(self, program: Program, case: Case) -> Launcher:
        """The reference is one plain process, unless a harness makes it an entry like any other."""
        launcher = self.launcher.in_shape(case.shape)
        return launcher.alone() if program is self.reference and not self.problem.harness else launcher

    def check(self, given: Input, answer: Content, output: Content) -> tuple[bool, bytes]:
        """Whether the checker accepts `output`, and what it printed. Most entries print the same bytes."""
        if not (given.sha256 and isinstance(answer, bytes) and isinstance(output, bytes)):
            return self._run_checker(given, answer, output)
        parts = given.owners, answer, output
        key = given.sha256 + "".join(hashlib.sha256(part).hexdigest() for part in parts)
        if key not in self.verdicts:
            is_right, said = self._run_checker(given, answer, output)
            if len(said) > MAX_REMEMBERED:
                return is_right, said
            self.verdicts[key] = is_right, said.hex()
        return self.verdicts[key][0], bytes.fromhex(self.verdicts[key][1])

    def _run_checker(self, given: Input, answer: Content, output: Content) -> tuple[bool, bytes]:
        case = f"case/{self.problem.file_name}"
        argv = [*self.checker.argv, *map(self.executor.input_path, (case, "answer", "output"))]
        shown = {f"{case}/owners": given.owners} if given.fragments else {case: given.content}
        inputs = {**shown, "answer": answer, "output": output}
        outcome = self.executor.run(argv, self.checker.folder, self.generous_limits, inputs=inputs)
        if outcome.stopped or outcome.unstarted or outcome.status not in (RIGHT, WRONG):
            raise failure_of("checker", given.kind, outcome, self.generous_limits)
        return outcome.status == RIGHT, outcome.output + outcome.errors

    def _generate_data(self, data: DataSet, sink: Sink) -> None:
        limits = dataclasses.replace(self.generous_limits, seconds=data_sets.seconds_to_place(data.size_mb))
        dataclasses.replace(self.generator_of(data.generate), limits=limits).run(
            data.generate, data.seed, sink
        )

    def _built(self, role: str) -> Program:
        job, problem, name = self.job, self.problem, self.problem.programs[role]
        if not (language := language_of(name)):
            raise ProblemFault(f"The {role} {name} is not a source file of any language that sites build.")
        is_entry = role == "reference" and problem.harness is not None
        compiler = (self.entry_builder if is_entry else self.builder).version(language)
        # A cluster's nodes share the cache, but not always a CPU, a GPU or a compiler.
        hardware = machine.cpu_features(), describe_gpus(self.executor.gpus)
        recipe = [name, problem.flags, problem.limits.memory, compiler, hardware, job.sandbox]
        if is_entry:  # A practice run chooses its own type, and its build mustn't serve ranked runs.
            recipe.append(self.entry_builder.shape.type)
        digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]
        home = (job.cache_dir or self.executor.work / "cache") / job.problem_hash / f"{role}-{digest}"
        if program := program_cache.find(home):
            return program
        if not (self.package / name).is_file():
            raise ProblemFault(f"The {role} {name} is not in the problem's package.")
        home.parent.mkdir(parents=True, exist_ok=True)
        if not files.allows_programs(home.parent):
            raise SiteFault(f"Programs can't be run from {home.parent}, which is mounted noexec.")
        draft = home.with_name(f".{home.name}-{os.urandom(8).hex()}")
        try:
            target = draft / "program"
            build = (
                self._as_entry(name, target) if is_entry else self.builder.build(self.package, name, target)
            )
            if not build.program:
                raise ProblemFault(f"The {role} {name} did not build. {build.failure}", log=build.log)
            program_cache.keep(draft, build.program.argv, home)
        finally:
            files.remove(draft)
        return Program(home / "program", build.program.argv)

    def _as_entry(self, name: str, target: Path) -> Build:
        """The reference is the one file to hand in. If there are several, its folder has them all."""
        assert self.problem.harness
        hand_in, source = self.problem.harness.hand_in, (self.package / name).parent
        if len(hand_in) == 1:
            source = Path(tempfile.mkdtemp(dir=self.executor.work))
            (source / hand_in[0]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.package / name, source / hand_in[0])
        return self.entry_builder.entry(source, target)


def solve(
    job: Job,
    problem: Problem,
    launcher: Launcher,
    program: Program,
    limits: Limits,
    content: Content,
    *,
    preload: bytes = b"",
    more_arguments: Sequence[str] = (),
    more_shared: Mapping[str, Path] | None = None,
    live: Sink | None = None,
) -> Solution:
    """Start a program on an input, in the way that the problem says. Practice runs are started so too."""
    executor = launcher.executor
    inputs, environment = {problem.file_name: content}, dict(problem.environment)
    arguments = [] if problem.reads_stdin else [launcher.input_path(problem.file_name)]
    if problem.has_fragments or problem.has_pool:  # A run that has peers replaces these.
        environment |= {"GRIDCHALLENGE_PEERS": f"127.0.0.1:{FIRST_PORT}", "GRIDCHALLENGE_SITES": job.site}
    if preload:
        inputs[".preload.so"] = preload
        environment |= {"LD_PRELOAD": launcher.input_path(".preload.so"), "GFORTRAN_ERROR_BACKTRACE": "0"}
    # The node's own disk is steadier than a file server, but several nodes have to share these files.
    is_local = not launcher.is_distributed and contents.has_room(executor.work, limits.scratch)
    folder = Path(tempfile.mkdtemp(dir=executor.work if is_local else job.folder))
    shared = {CLOCK_VARIABLE: folder / ".clock"} if problem.is_timed_by_harness else {}
    if problem.output_file:
        shared[OUTPUT_VARIABLE] = folder / problem.output_file
        arguments.append(executor.isolation.shared_path(shared[OUTPUT_VARIABLE]))
    try:
        outcome = launcher.run(
            program,
            limits,
            arguments=[*arguments, *more_arguments],
            inputs=inputs,
            stdin=problem.file_name if problem.reads_stdin else "",
            environment=environment,
            live=live,
            shared={**shared, **(more_shared or {})},
        )
        output = (
            contents.taken(shared[OUTPUT_VARIABLE], folder.parent) if problem.output_file else outcome.output
        )
        reported = contents.start(OnDisk(folder / ".clock"), 100) if problem.is_timed_by_harness else b""
        return Solution(outcome, output, reported)
    finally:
        files.remove(folder)
