"""The problem's own programs: they make inputs, answer them and check outputs."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..building.builder import Builder, Program
from ..building.recipes import language_of
from ..distributed.launcher import Launcher
from ..faults import ProblemFault, SiteFault
from ..host import files, machine
from ..job import MB, ROLES, Job, Limits, Problem
from ..sandbox.executor import Outcome, describe

RIGHT, WRONG = 0, 42
MAX_INPUT = 1024 * MB


@dataclass(frozen=True)
class Case:
    kind: str
    content: bytes
    sha256: str
    seed: str = ""


class ProblemPrograms:
    def __init__(self, job: Job, problem: Problem, builder: Builder, launcher: Launcher) -> None:
        """`launcher` starts the entries. The problem's own programs are always one plain process."""
        self.problem, self.executor, self.launcher = problem, launcher.executor, launcher
        self.generator, self.checker, self.reference = (_built(job, problem, builder, role) for role in ROLES)
        limits = problem.limits
        # The generator and the checker are not bound by an entry's limits.
        self.generous_limits = Limits(
            seconds=max(limits.seconds, 60),
            memory=max(limits.memory, 2048 * MB),
            output=MB,
            scratch=max(limits.scratch, 256 * MB),
            processes=max(limits.processes, 128),
        )
        self.untimed_limits = dataclasses.replace(limits, seconds=self.generous_limits.seconds)

    def generate(self, kind: str, seed: str) -> Case:
        limits = dataclasses.replace(self.generous_limits, output=MAX_INPUT)
        argv, stdin = [*self.generator.argv, kind], f"{seed}\n".encode()
        outcome = self.executor.run(argv, self.generator.folder, limits, stdin=stdin)
        if not outcome.succeeded:
            raise failure_of("generator", kind, outcome, limits)
        return Case(kind, outcome.output, hashlib.sha256(outcome.output).hexdigest(), seed)

    def solve(self, program: Program, case: Case, limits: Limits) -> Outcome:
        name = self.problem.file_name
        if program is not self.reference:
            arguments, inputs = [self.launcher.input_path(name)], {name: case.content}
            return self.launcher.run(program, limits, arguments=arguments, inputs=inputs)
        argv = [*program.argv, self.executor.input_path(name)]
        return self.executor.run(argv, program.folder, limits, inputs={name: case.content})

    def accepts(self, case: Case, answer: bytes, output: bytes) -> bool:
        inputs = {f"case/{self.problem.file_name}": case.content, "answer": answer, "output": output}
        argv = [*self.checker.argv, *map(self.executor.input_path, inputs)]
        outcome = self.executor.run(argv, self.checker.folder, self.generous_limits, inputs=inputs)
        if outcome.stopped or outcome.unstarted or outcome.status not in (RIGHT, WRONG):
            raise failure_of("checker", case.kind, outcome, self.generous_limits)
        return outcome.status == RIGHT


def failure_of(role: str, kind: str, outcome: Outcome, limits: Limits) -> ProblemFault:
    said = outcome.errors[-2000:].decode(errors="replace").replace("\0", "").strip()
    return ProblemFault(f"The {role} {describe(outcome, limits)} on the input {kind!r}.", log=said)


def _built(job: Job, problem: Problem, builder: Builder, role: str) -> Program:
    name, package = problem.programs[role], job.folder / "problem"
    language = language_of(name)
    if not language:
        raise ProblemFault(f"The {role} {name} is not a .c, .cpp, .f90, .java or .py file.")
    compiler = builder.version(language)
    # A cluster's nodes share the cache, but not always a CPU or a compiler.
    recipe = [name, problem.flags, problem.limits.memory, compiler, machine.cpu_features(), job.sandbox]
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]
    home = (job.cache_dir or builder.executor.work / "cache") / job.problem_hash / f"{role}-{digest}"
    if program := _cached(home):
        return program
    if not (package / name).is_file():
        raise ProblemFault(f"The {role} {name} is not in the problem's package.")
    home.parent.mkdir(parents=True, exist_ok=True)
    if not files.allows_programs(home.parent):
        raise SiteFault(f"Programs can't be run from {home.parent}, which is mounted noexec.")
    draft = home.with_name(f".{home.name}-{os.urandom(8).hex()}")
    try:
        build = builder.build(package, name, draft / "program")
        if not build.program:
            raise ProblemFault(f"The {role} {name} did not build. {build.failure}", log=build.log)
        record = {"argv": build.program.argv, "sizes": _sizes(draft / "program")}
        files.write_json(draft / "built.json", record, durable=True)
        _publish(draft, home)
    finally:
        files.remove(draft)
    return Program(home / "program", build.program.argv)


def _cached(home: Path) -> Program | None:
    """The cached program, if it is complete: clusters purge old files from their work folders one by one."""
    with suppress(OSError, ValueError):
        record = json.loads((home / "built.json").read_text())
        if record["sizes"] == _sizes(home / "program"):
            return Program(home / "program", record["argv"])
    return None


def _sizes(folder: Path) -> dict[str, int]:
    return {
        str(path.relative_to(folder)): path.stat().st_size for path in folder.rglob("*") if path.is_file()
    }


def _publish(draft: Path, home: Path) -> None:
    try:
        draft.rename(home)
    except OSError:
        if not _cached(home):  # Otherwise another job has just built the same, and may be using it.
            files.remove(home)
            draft.rename(home)
