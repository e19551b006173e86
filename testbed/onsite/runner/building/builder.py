"""Turn sources into a program, under the same isolation as a run."""

from __future__ import annotations

import copy
import shlex
import shutil
import stat
import tempfile
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

from ..clock.procfs import PAGE
from ..faults import SiteFault, about_entry
from ..host import files
from ..job import MB, Harness, Job, Limits, Progress, Shape
from ..sandbox.executor import Executor, Outcome, describe
from . import java, recipes
from .recipes import Recipe, Unbuildable, language_of

# The JVM would size its heap by the node's memory, and share a counters file through /tmp.
JAVA_OPTIONS = ("-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError", "-Xss64m")
JAVA_OUT_OF_MEMORY = 3
BUILD_MEMORY = 2048 * MB
BUILD_SCRATCH = 256 * MB
MAX_SIDE_BY_SIDE = 4  # Builds at once. They divide one build's memory, which is all that a job is sure of.
# The sandbox is not refused for hiding these, which few entries need, but it must not run a namesake instead.
OPTIONAL_TOOLS = ("cuda", "rust", "cargo")
# Many Makefiles say `CC = gcc`, which overrides the variable, so scripts of those names add the flags too.
WITH_WRAPPERS = """mkdir "$TMPDIR/.wrappers" && for name in cc gcc c++ g++ gfortran clang clang++; do
    real=$(command -v $name) || continue
    printf '#!/bin/sh\\nexec "%s" %s "$@"\\n' "$real" "$0" >"$TMPDIR/.wrappers/$name"
    chmod +x "$TMPDIR/.wrappers/$name"
done; PATH=$TMPDIR/.wrappers:$PATH; exec "$@"
"""


@dataclass(frozen=True)
class Program:
    folder: Path
    argv: list[str]


@dataclass(frozen=True)
class Build:
    program: Program | None
    failure: str = ""
    command: str = ""
    compiler: str = ""
    log: str = ""
    seconds: float = 0.0


class Builder:
    def __init__(
        self,
        executor: Executor,
        flags: dict[str, list[str]],
        seconds: float,
        memory: int,
        shape: Shape | None = None,
        harness: Harness | None = None,
    ) -> None:
        """`seconds` limits a build, and `memory` is what the program will have on a node when it runs."""
        self.shape, self.harness = shape or Shape(), harness
        self.extra_flags: list[str] = []
        self.executor, self.flags = executor, flags
        self.seconds, self.memory = seconds, memory
        self.build_memory, self.build_scratch = max(memory, BUILD_MEMORY), BUILD_SCRATCH

    def with_flags(self, *flags: str) -> Builder:
        """A builder that gives these to the compilers, also through a build file. Rust takes only -g."""
        other = copy.copy(self)
        other.extra_flags = [*self.extra_flags, *flags]
        return other

    def entries(self, job: Job, progress: Progress) -> dict[str, Build]:
        places = {
            label: (job.folder / "entries" / label, self.executor.work / "entries" / label)
            for label in job.labels
        }
        builds = self._side_by_side(places, progress)
        for label, (source, target) in places.items():
            if label not in builds:
                progress("building", len(builds), len(places))
                files.remove(target)
                with about_entry(label):
                    builds[label] = self.entry(source, target)
        return {label: builds[label] for label in job.labels}

    def _side_by_side(self, places: dict[str, tuple[Path, Path]], progress: Progress) -> dict[str, Build]:
        """The builds that succeed while they share the node. A failure counts only if it happens alone."""
        count = min(len(places), len(self.executor.cpus), MAX_SIDE_BY_SIDE)
        if count < 2 or not self.executor.can_run_several:
            return {}
        sharing, waiting = copy.copy(self), deque(places)
        sharing.build_memory, sharing.build_scratch = self.build_memory // count, BUILD_SCRATCH // count
        wasted: list[float] = []  # A job's time limit has room for each build only once, and a little more.
        ended: SimpleQueue[tuple[str, Build | None]] = SimpleQueue()

        def work() -> None:
            with suppress(IndexError):
                while True:
                    label, build = waiting.popleft(), None
                    with suppress(Exception):
                        if sum(wasted) < self.seconds:
                            build = sharing.entry(*places[label])
                            wasted.append(0 if build.program else build.seconds)
                    ended.put((label, build))

        builds: dict[str, Build] = {}
        try:
            for _ in range(count):  # A runner that is told to stop doesn't wait for these.
                threading.Thread(target=work, daemon=True).start()
            for _ in places:
                progress("building", len(builds), len(places))
                label, build = ended.get()
                if build and build.program:
                    builds[label] = build
        finally:
            waiting.clear()
        return builds

    def entry(self, source: Path, target: Path) -> Build:
        try:
            if self.harness:
                built = self._in_harness(self.harness, source, target)
            else:
                recipe = recipes.for_entry(source, self.shape.type, self.flags, self._compilers())
                built = self._follow(recipe, source, target)
        except Unbuildable as error:
            return Build(None, str(error))
        return replace(built, log=recipes.note(source) + built.log)

    def _in_harness(self, harness: Harness, source: Path, target: Path) -> Build:
        folder = Path(tempfile.mkdtemp(dir=self.executor.work))
        try:
            recipes.lay_over(source, harness.folder, harness.hand_in, folder / "source")
            recipe = recipes.for_harness(folder / "source", harness.hand_in, harness.build)
            return self._follow(recipe, folder / "source", target)
        finally:
            files.remove(folder)

    def own_program(self, what: str, name: str, source: str) -> Program:
        """Build a small source file of the runner's own. `what` names it if that fails: the site's fault."""
        folder = Path(tempfile.mkdtemp(dir=self.executor.work))
        (folder / "source").mkdir()
        (folder / "source" / name).write_text(source)
        build = self.entry(folder / "source", folder / "built")
        if not build.program:
            raise SiteFault(f"{what} did not build. {build.failure} {build.log[-500:]}".strip())
        return build.program

    def version(self, language: str) -> str:
        """What the compiler calls itself. A compiler that is missing is the site's fault."""
        name, *options = recipes.tool(language, recipes.compilers(self.shape.type == "mpi"))
        if language in OPTIONAL_TOOLS:
            name, options = shutil.which(name) or name, []
        tool, known = (name, *options), self.executor.versions
        if tool not in known:
            empty = self.executor.empty_folder()
            limits = Limits(60, BUILD_MEMORY, MB, BUILD_SCRATCH, 256)
            outcome = self.executor.run(
                [*tool, "-version" if language == "java" else "--version"], empty, limits
            )
            if not outcome.succeeded:
                raise SiteFault(
                    f"{tool[0]} {describe(outcome, limits)}. Install it, or add it to the site's preamble"
                    " and its folder to the sandbox's extra paths."
                )
            lines = (outcome.output or outcome.errors).decode(errors="replace").strip().split("\n")
            # nvcc's first line is the same in every release.
            known[tool] = next((line for line in lines if line.startswith("Cuda compilation")), lines[0])
        return known[tool]

    def build(self, source: Path, name: str, target: Path) -> Build:
        """Build from `name` in `source`: a build file, or a source that may use the files around it."""
        return self._follow(recipes.for_files(source, [name], self.flags, self._compilers()), source, target)

    def _follow(self, recipe: Recipe, source: Path, target: Path) -> Build:
        compiler, argv, variables = "; ".join(map(self.version, recipe.needs)), recipe.argv, {}
        if recipe.has_build_file:
            variables = recipes.variables(self._compilers())
            if self.extra_flags:
                argv = [*recipes.SHELL, WITH_WRAPPERS, shlex.join(self.extra_flags), *argv]
        source_bytes = sum(path.lstat().st_size + PAGE for path in source.rglob("*"))
        limits = Limits(self.seconds, self.build_memory, MB, self.build_scratch + source_bytes, 256)
        gpus = self.executor.gpus  # For nvcc's -arch=native.
        outcome = self.executor.run(argv, source, limits, building=True, environment=variables, gpus=gpus)
        program, failure = None, ""
        try:
            if not outcome.succeeded:
                raise Unbuildable(f"The build {describe(outcome, limits)}.")
            program = Program(target, self._start(source, recipe.script, outcome))
            files.write_tree(target, outcome.files)
        except Unbuildable as error:
            failure = str(error)
        log = outcome.errors.decode(errors="replace").replace("\0", "")
        log += "\n[The log was cut at 1 MB.]\n" if outcome.errors_cut else ""
        return Build(program, failure, recipes.shown(recipe.argv), compiler, log, outcome.seconds)

    def _compilers(self) -> dict[str, list[str]]:
        return recipes.compilers(self.shape.type == "mpi", self.extra_flags)

    def _start(self, source: Path, name: str, built: Outcome) -> list[str]:
        language = language_of(name)
        if language == "python":
            return ["python3", recipes.operand(name)]
        if language == "java":
            heap = f"-Xmx{max(self.memory * 3 // 4 // len(self.shape.ranks(0)) // MB, 8)}m"
            return ["java", *JAVA_OPTIONS, heap, "-cp", ".", java.main_class(source / name)]
        mode = next((mode for path, mode, _ in built.files if path == "solve"), None)
        if mode is None or stat.S_ISDIR(mode):
            raise Unbuildable("The build succeeded, but left no program named solve in the top folder.")
        if not mode & stat.S_IXUSR:
            raise Unbuildable("The build left a solve that is not executable. Add: chmod +x solve")
        return ["./solve"]
