"""Turn sources into a program, under the same isolation as a run."""

from __future__ import annotations

import os
import shlex
import stat
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from . import files
from .census import PAGE
from .execution import Executor, Outcome, describe
from .faults import SiteFault
from .job import MB, Limits, Shape

LANGUAGES = {".c": "c", ".cpp": "cpp", ".f90": "fortran", ".java": "java", ".py": "python"}
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
COMPILERS = {"c": ("CC", "gcc"), "cpp": ("CXX", "g++"), "fortran": ("FC", "gfortran")}
MPI_COMPILERS = {"c": ("MPICC", "mpicc"), "cpp": ("MPICXX", "mpicxx"), "fortran": ("MPIFC", "mpif90")}
TOOLS = {"java": "javac", "python": "python3", "make": "make"}
# -B, as an archive often holds a solve or object files that were built on another machine.
MAKE = "make -B && { test -e solve || make solve; }"
CHECK_PYTHON = (
    "import sys; sys.tracebacklimit = 0; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"
)
# The JVM would size its heap by the node's memory, and share a counters file through /tmp.
JAVA_OPTIONS = ("-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError", "-Xss64m")
JAVA_OUT_OF_MEMORY = 3
BUILD_MEMORY = 2048 * MB
BUILD_SCRATCH = 256 * MB


class Unbuildable(Exception):
    """The message is for whoever sent the sources."""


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
    ) -> None:
        """`seconds` limits a build, and `memory` is what the program will have on a node when it runs."""
        self.shape = shape or Shape()
        self.executor, self.flags = executor, flags
        self.seconds, self.memory = seconds, memory

    def entry(self, source: Path, target: Path) -> Build:
        names = os.listdir(source)
        is_java = len(names) == 1 and language_of(names[0]) == "java"
        if self.shape.type == "java" and not is_java:
            return Build(None, "A job of type java takes one .java file.")
        if self.shape.type == "mpi" and is_java:
            return Build(None, "A job of type mpi can't be in Java, which has no MPI here.")
        if any(name in MAKEFILES for name in names):
            return self.build(source, None, target)
        if len(names) == 1 and language_of(names[0]):
            return self.build(source, names[0], target)
        return Build(None, "An entry is one source file, or has a Makefile in its top folder.")

    def version(self, language: str) -> str:
        """What the compiler calls itself. A compiler that is missing is the site's fault."""
        tool, known = tuple(self._tool(language)), self.executor.versions
        if tool not in known:
            empty = self.executor.work / "empty"
            empty.mkdir(exist_ok=True)
            limits = Limits(60, BUILD_MEMORY, MB, BUILD_SCRATCH, 256)
            outcome = self.executor.run(
                [*tool, "-version" if language == "java" else "--version"], empty, limits
            )
            if not outcome.succeeded:
                raise SiteFault(
                    f"{tool[0]} {describe(outcome, limits)}. Install it, or add it to the site's preamble"
                    " and its folder to the sandbox's extra paths."
                )
            said = (outcome.output or outcome.errors).decode(errors="replace")
            known[tool] = said.strip().partition("\n")[0]
        return known[tool]

    def build(self, source: Path, name: str | None, target: Path) -> Build:
        """Build the file `name` in `source`, which may use the files around it, or else run make there."""
        language = language_of(name or "") or "make"
        compiler = self.version(language)
        if not name:
            compiler += f"; {self.version('c')}"
        argv = self._command(language, name) if name else ["/bin/sh", "-c", MAKE]
        scratch = BUILD_SCRATCH + _size_in_memory(source)
        limits = Limits(self.seconds, max(self.memory, BUILD_MEMORY), MB, scratch, 256)
        for_make = self.shape.type == "mpi" and not name
        wrappers = {COMPILERS[one][0]: shlex.join(self._tool(one)) for one in COMPILERS if for_make}
        outcome = self.executor.run(argv, source, limits, building=True, environment=wrappers)
        program, failure = None, ""
        try:
            if not outcome.succeeded:
                raise Unbuildable(f"The build {describe(outcome, limits)}.")
            program = Program(target, self._start(language, name or "", outcome))
            files.write_tree(target, outcome.files)
        except Unbuildable as error:
            failure = str(error)
        log = outcome.errors.decode(errors="replace").replace("\0", "")
        log += "\n[The log was cut at 1 MB.]\n" if outcome.errors_cut else ""
        return Build(program, failure, shlex.join(argv) if name else MAKE, compiler, log, outcome.seconds)

    def _tool(self, language: str) -> list[str]:
        if language in COMPILERS:
            variable, default = (MPI_COMPILERS if self.shape.type == "mpi" else COMPILERS)[language]
            return shlex.split(os.environ.get(variable, "")) or [default]
        return [TOOLS[language]]

    def _command(self, language: str, name: str) -> list[str]:
        name = _operand(name)
        if language == "python":
            return ["python3", "-I", "-c", CHECK_PYTHON, name]
        if language == "java":
            return ["javac", "-encoding", "UTF-8", "-d", ".", name]
        flags, libraries = self.flags.get(language, ["-O2"]), self.flags.get("libraries", [])
        return [*self._tool(language), *flags, "-o", "solve", name, *libraries]

    def _start(self, language: str, name: str, built: Outcome) -> list[str]:
        if language == "python":
            return ["python3", _operand(name)]
        if language == "java":
            heap = f"-Xmx{max(self.memory * 3 // 4 // len(self.shape.ranks(0)) // MB, 8)}m"
            return ["java", *JAVA_OPTIONS, heap, "-cp", ".", _main_class(name, built)]
        mode = next((mode for path, mode, _ in built.files if path == "solve"), None)
        if mode is None or stat.S_ISDIR(mode):
            raise Unbuildable("The build succeeded, but left no program named solve in the top folder.")
        if not mode & stat.S_IXUSR:
            raise Unbuildable("The build left a solve that is not executable. Add: chmod +x solve")
        return ["./solve"]


def language_of(name: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(name).suffix.lower())


def _size_in_memory(folder: Path) -> int:
    return sum(path.lstat().st_size + PAGE for path in folder.rglob("*"))


def _operand(name: str) -> str:
    """Compilers take these for an option, or for a file of options."""
    return f"./{name}" if name.startswith(("-", "@")) else name


def _main_class(name: str, built: Outcome) -> str:
    # A class file's constant pool gives each name after a tag and its length.
    marks = (b"\x01\x00\x04main", b"([Ljava/lang/String;)V")
    classes = sorted(
        path.removesuffix(".class").replace("/", ".")
        for path, _, content in built.files
        if path.endswith(".class") and all(mark in content for mark in marks)
    )
    if not classes:
        raise Unbuildable("No class has a method public static void main(String[] args).")
    return next((one for one in classes if one.rpartition(".")[2] == PurePosixPath(name).stem), classes[0])
