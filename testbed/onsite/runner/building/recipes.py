"""The commands that build an entry. The judge, `gridchallenge build` and a kit's try.py all use these."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

LANGUAGES = {".c": "c", ".cpp": "cpp", ".f90": "fortran", ".java": "java", ".py": "python"}
COMPILERS = {"c": ("CC", "gcc"), "cpp": ("CXX", "g++"), "fortran": ("FC", "gfortran")}
MPI_COMPILERS = {"c": ("MPICC", "mpicc"), "cpp": ("MPICXX", "mpicxx"), "fortran": ("MPIFC", "mpif90")}
CMAKE_FILE = "CMakeLists.txt"
# The first three are in the order that make looks for them.
BUILD_FILES = {"GNUmakefile": "make", "makefile": "make", "Makefile": "make", CMAKE_FILE: "cmake"}
NOTE = ".gridchallenge-note"  # What the portal has to say about an upload. It opens the build's log.
MAX_NOTE_BYTES = 4096

MAKE = "make && { test -e solve || make solve; }"
# A project seldom calls its program solve, so its programs are gathered in one folder. The version
# lets CMake 4 take projects that were written for CMake 2.
CMAKE = (
    "rm -rf .cmake && mkdir .cmake && (cd .cmake && {compilers} cmake .. --no-warn-unused-cli"
    " -DCMAKE_BUILD_TYPE=Release -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON"
    ' -DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE="$PWD/programs" {options} && make)'
    " && set -- .cmake/programs/* &&"
    " if test -e .cmake/programs/solve; then ln -sf .cmake/programs/solve solve;"
    ' elif test $# = 1 && test -e "$1"; then ln -sf "$1" solve; else'
    ' echo "CMake must build one program, or one named solve. It built:" $(ls .cmake/programs) >&2; false; fi'
)
CMAKE_NAMES = {"c": "C", "cpp": "CXX", "fortran": "Fortran"}
CHECK_PYTHON = (
    "import sys; sys.tracebacklimit = 0; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"
)
SHELL = ["sh", "-c"]


class Unbuildable(Exception):
    """The message is for whoever sent the sources."""


def language_of(name: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(name).suffix.lower())


def starting_file(folder: Path) -> str:
    """The build file at the top of an entry's folder, or else its only source file, or else nothing."""
    for name in BUILD_FILES:
        if (folder / name).is_file():
            return name
    found = [path for path in folder.rglob("*") if language_of(path.name) and path.is_file()]
    return found[0].relative_to(folder).as_posix() if len(found) == 1 else ""


def check_type(name: str, job_type: str) -> None:
    """Refuse an entry that starts from the file `name`, if a job of this type can't run it."""
    if not name:
        raise Unbuildable("An entry is one source file, or has a Makefile or CMakeLists.txt at its top.")
    if job_type == "java" and language_of(name) != "java":
        raise Unbuildable("A job of type java takes one .java file.")
    if job_type == "mpi" and language_of(name) == "java":
        raise Unbuildable("A job of type mpi can't be in Java, which has no MPI here.")


def lay_over(entry: Path, harness: Path, hand_in: Sequence[str], target: Path) -> None:
    """Fill `target` with a harness, and with the entry's `hand_in` in place of any stubs that it has."""
    if missing := [name for name in hand_in if not (entry / name).is_file() or (entry / name).is_symlink()]:
        raise Unbuildable(f"The entry has no {missing[0]}.")
    shutil.copytree(harness, target)
    for name in hand_in:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(entry / name, target / name)


def note(folder: Path) -> str:
    if not (folder / NOTE).is_file() or (folder / NOTE).is_symlink():
        return ""
    with (folder / NOTE).open("rb") as file:
        return file.read(MAX_NOTE_BYTES).decode(errors="replace")


def command(name: str, flags: Mapping[str, Sequence[str]], compiler: Sequence[str]) -> list[str]:
    """Build from the file `name` with a problem's flags. `compiler` is for C, C++ and Fortran."""
    language, libraries = language_of(name) or BUILD_FILES[name], flags.get("libraries", [])
    if language == "make":
        return [*SHELL, MAKE]
    if language == "cmake":
        return [*SHELL, _cmake(flags)]
    if language == "python":
        return ["python3", "-I", "-c", CHECK_PYTHON, operand(name)]
    if language == "java":
        return ["javac", "-encoding", "UTF-8", "-d", ".", operand(name)]
    return [*compiler, *flags.get(language, ["-O2"]), "-o", "solve", operand(name), *libraries]


def shown(argv: list[str]) -> str:
    """The command as a person would type it."""
    return argv[-1] if argv[:-1] == SHELL else shlex.join(argv)


def operand(name: str) -> str:
    """Compilers take these for an option, or for a file of options."""
    return f"./{name}" if name.startswith(("-", "@")) else name


def _cmake(flags: Mapping[str, Sequence[str]]) -> str:
    """The problem's flags and a release's -O3 go with the compiler's name, before any of the project's.

    Anywhere else they would be lost when a project sets its flags, or would override its -Ofast.
    """
    compilers, options = [], []
    for language, name in CMAKE_NAMES.items():
        variable, usual = COMPILERS[language]
        first = shlex.quote(" " + shlex.join([*flags.get(language, []), "-O3"]))
        compilers.append(f'{variable}="${{{variable}:-{usual}}}"{first}')
        libraries = shlex.quote(shlex.join(flags.get("libraries", [])))
        options.append(f"-DCMAKE_{name}_FLAGS_RELEASE=-DNDEBUG -DCMAKE_{name}_STANDARD_LIBRARIES={libraries}")
    return CMAKE.format(compilers=" ".join(compilers), options=" ".join(options))
