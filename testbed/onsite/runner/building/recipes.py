"""The commands that build an entry. The judge, `gridchallenge build` and a kit's try.py all use these."""

from __future__ import annotations

import graphlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

Words = Mapping[str, Sequence[str]]  # By language: a problem's flags, or the commands of the compilers.

LANGUAGES = {
    ".c": "c",
    ".cpp": "cpp",
    ".cu": "cuda",
    ".f": "fortran",
    ".f90": "fortran",
    ".java": "java",
    ".py": "python",
    ".rs": "rust",
}
# Each language's variable and its default. A build file can count on the compilers of `USUAL`.
COMPILERS = {
    "c": ("CC", "gcc"),
    "cpp": ("CXX", "g++"),
    "fortran": ("FC", "gfortran"),
    "cuda": ("CUDACXX", "nvcc"),
    "rust": ("RUSTC", "rustc"),
}
USUAL = ("c", "cpp", "fortran")
MPI_COMPILERS = {"c": ("MPICC", "mpicc"), "cpp": ("MPICXX", "mpicxx"), "fortran": ("MPIFC", "mpif90")}
TOOLS = {"java": "javac", "python": "python3", "make": "make", "cmake": "cmake", "cargo": "cargo"}
# The languages that can be linked together, with their run-time libraries. The first one present links.
RUNTIMES = {"cuda": [], "fortran": ["-lgfortran"], "cpp": ["-lstdc++"], "c": []}

CMAKE_FILE, CARGO_FILE = "CMakeLists.txt", "Cargo.toml"
# The first three are in the order that make looks for them.
BUILD_FILES = {
    "GNUmakefile": "make",
    "makefile": "make",
    "Makefile": "make",
    CMAKE_FILE: "cmake",
    CARGO_FILE: "cargo",
}
NOTE = ".gridchallenge-note"  # What the portal has to say about an upload. It opens the build's log.
SOURCES = ".gridchallenge-sources"  # Of several sources, those to build: one on a line, the main one first.
MAX_NOTE_BYTES = 4096
OLDEST = 1_000_000_000  # A modification time long ago, so that make sees no clock skew on any site.

# An entry's own files are dated `OLDEST`, so a recent executable that isn't text has just been built.
MAKE = (
    "make && if ! test -e solve && make -n solve >/dev/null 2>&1; then make solve; fi && if ! test -e solve;"
    " then built=$(LC_ALL=C find . -type f -perm -u+x -mtime -365 -size +0 ! -name '*.so' ! -name '*.so.*'"
    " ! -name '*.dylib' ! -path '*/CMakeFiles/*' ! -path '*/release/*/*' -exec grep -IL '' {} +);"
    ' if test -f "$built"; then ln -s "$built" solve; else echo "make left no program named solve,'
    ' and not just one other. It built:" ${built:-none} >&2; false; fi; fi'
)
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
# Only the program is kept, as the rest of Cargo's output is large.
CARGO = (
    "cargo build --release --offline --target-dir .target{options} && built=$(find .target -type f -perm -u+x"
    " -path '*/release/*' ! -path '*/release/*/*' ! -name '*.*') &&"
    ' one=$(echo "$built" | grep "/solve$" || echo "$built") &&'
    ' if test -f "$one"; then mv "$one" solve && rm -r .target; else echo "Cargo must build one program,'
    ' or one named solve. It built:" $(echo "$built" | sed "s|.*/||" | sort) >&2; false; fi'
)
VENDORED = (
    *("--config", 'source.crates-io.replace-with="vendored-sources"'),
    *("--config", 'source.vendored-sources.directory="vendor"'),
)
CHECK_PYTHON = (
    "import sys; sys.tracebacklimit = 0; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"
)
FORTRAN_MODULE = re.compile(rb"(?im)^[ \t]*module[ \t]+(\w+)[ \t]*(?:!|$)")
FORTRAN_USE = re.compile(rb"(?im)^[ \t]*(?:use\b(?:[ \t,\w]{0,40}::)?|submodule[ \t]*\()[ \t]*(\w+)")
SHELL = ["sh", "-c"]


class Unbuildable(Exception):
    """The message is for whoever sent the sources."""


@dataclass(frozen=True)
class Recipe:
    steps: list[list[str]]
    needs: list[str]  # The keys, in `COMPILERS` or `TOOLS`, of what must be installed.
    script: str = ""  # The Python or Java file to start, if the build leaves no `solve`.
    has_build_file: bool = False

    @property
    def argv(self) -> list[str]:
        return self.steps[0] if len(self.steps) == 1 else [*SHELL, " && ".join(map(shlex.join, self.steps))]


def language_of(name: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(name).suffix.lower())


def languages_of(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(language_of, names))))


def compilers(is_mpi: bool = False, extra_flags: Sequence[str] = ()) -> dict[str, list[str]]:
    """The command of each compiler, as this process's environment chooses it."""
    found = {
        language: shlex.split(os.environ.get(variable, "")) or [default]
        for language, (variable, default) in (COMPILERS | MPI_COMPILERS if is_mpi else COMPILERS).items()
    }
    found["cuda"] += ["-ccbin", found["cpp"][0]] if is_mpi else []
    found["cuda"] += _for_nvcc(extra_flags)
    found["rust"] += [flag for flag in extra_flags if flag == "-g"]
    return found | {language: [*found[language], *extra_flags] for language in USUAL}


def tool(key: str, compilers: Words) -> Sequence[str]:
    return compilers.get(key) or [TOOLS[key]]


def variables(compilers: Words) -> dict[str, str]:
    """Tell a build file the compilers. By itself, make takes the system's cc though a module gives a gcc."""
    found = {COMPILERS[language][0]: shlex.join(compilers[language]) for language in USUAL}
    if shutil.which(compilers["cuda"][0]):  # Otherwise the build file may know where to find one.
        found |= dict.fromkeys(("CUDACXX", "NVCC"), shlex.join(compilers["cuda"]))
    if "-g" in compilers["rust"]:
        found |= {"CARGO_PROFILE_RELEASE_DEBUG": "true", "CARGO_PROFILE_RELEASE_STRIP": "false"}
    return found


def starting_files(folder: Path) -> list[str]:
    """The build file at the top of an entry's folder, or else the sources to build, or else nothing."""
    for name in BUILD_FILES:
        if (folder / name).is_file():
            return [name]
    paths = (path for path in folder.rglob("*") if language_of(path.name) and path.is_file())
    found = [path.relative_to(folder).as_posix() for path in paths]
    if len(found) > 1 and (folder / SOURCES).is_file() and not (folder / SOURCES).is_symlink():
        return [name for name in os.fsdecode((folder / SOURCES).read_bytes()).split("\n") if name in found]
    return found if len(found) == 1 else []


def for_entry(folder: Path, job_type: str, flags: Words, compilers: Words) -> Recipe:
    if not (names := starting_files(folder)):
        raise Unbuildable(
            "An entry is the sources of one program, or has a Makefile, CMakeLists.txt or Cargo.toml on top."
        )
    if job_type == "java" and language_of(names[0]) != "java":
        raise Unbuildable("A job of type java takes .java files, with no build file.")
    if job_type == "mpi" and language_of(names[0]) == "java":
        raise Unbuildable("A job of type mpi can't be in Java, which has no MPI here.")
    return for_files(folder, names, flags, compilers)


def for_files(folder: Path, names: Sequence[str], flags: Words, compilers: Words) -> Recipe:
    """Build in `folder` from a build file, or from sources of which the first has the main program."""
    kind, first = language_of(names[0]) or BUILD_FILES[names[0]], operand(names[0])
    if kind == "make":
        return Recipe([[*SHELL, MAKE]], ["make", "c"], has_build_file=True)
    if kind == "cmake":
        return Recipe([[*SHELL, _cmake(flags)]], ["cmake", "c"], has_build_file=True)
    if kind == "cargo":
        return Recipe([[*SHELL, _cargo(folder)]], ["cargo", "rust"], has_build_file=True)
    if kind == "python":
        return Recipe([["python3", "-I", "-c", CHECK_PYTHON, first]], [kind], names[0])
    if kind == "java":
        return Recipe([["javac", "-encoding", "UTF-8", "-d", ".", *map(operand, names)]], [kind], names[0])
    if kind == "rust":
        own = flags.get(kind, ["-O"])
        # By itself, rustc takes the edition of 2015.
        edition = [] if any(flag.startswith("--edition") for flag in own) else ["--edition=2021"]
        return Recipe([[*compilers[kind], *edition, *own, "-o", "solve", first]], [kind])
    return Recipe(_compile_and_link(_modules_first(folder, names), flags, compilers), languages_of(names))


def lay_over(entry: Path, harness: Path, hand_in: Sequence[str], target: Path) -> None:
    """Fill `target` with a harness, and with the entry's `hand_in` in place of any stubs that it has."""
    if missing := [name for name in hand_in if not (entry / name).is_file() or (entry / name).is_symlink()]:
        raise Unbuildable(f"The entry has no {missing[0]}.")
    shutil.copytree(harness, target, copy_function=shutil.copyfile)
    for name in hand_in:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(entry / name, target / name)
    for path in target.rglob("*"):
        path.chmod(0o755)  # A package has no execute bits.
        # What was handed in is the newest, so make rebuilds whatever the author's own build left.
        modified = OLDEST + (path.relative_to(target).as_posix() in hand_in)
        os.utime(path, (modified, modified))


def for_harness(folder: Path, hand_in: Sequence[str], build: Sequence[str]) -> Recipe:
    """Build in a `folder` that `lay_over` has filled."""
    # If only headers are handed in, the harness's sources tell the language.
    sources = sorted(path.name for path in folder.rglob("*") if language_of(path.name) in COMPILERS)
    tools = [build[0]] if build[0] in BUILD_FILES.values() else []
    return Recipe(
        [list(build)], tools + (languages_of(hand_in) or languages_of(sources)), has_build_file=True
    )


def note(folder: Path) -> str:
    if not (folder / NOTE).is_file() or (folder / NOTE).is_symlink():
        return ""
    with (folder / NOTE).open("rb") as file:
        return file.read(MAX_NOTE_BYTES).decode(errors="replace")


def shown(argv: list[str]) -> str:
    """The command as a person would type it."""
    line = argv[-1] if argv[:-1] == SHELL else shlex.join(argv)
    return os.fsencode(line).decode(errors="replace")  # A file's name may not be UTF-8.


def operand(name: str) -> str:
    """Compilers take these for an option, or for a file of options."""
    return f"./{name}" if name.startswith(("-", "@")) else name


def _compile_and_link(names: Sequence[str], flags: Words, compilers: Words) -> list[list[str]]:
    """One command builds the sources of the language that links. Any others are compiled before it."""
    linker, *others = (language for language in RUNTIMES if language in languages_of(names))
    steps, operands, libraries = [], [], [*flags.get("libraries", [])]
    for number, name in enumerate(names):
        if (language := language_of(name) or "") == linker:
            operands.append(operand(name))
        else:
            operands.append(f"part{number}.o")
            own = flags.get(language, ["-O2"])
            steps.append([*compilers[language], *own, "-c", "-o", operands[-1], operand(name)])
    for language in others:
        libraries += [flag for flag in flags.get(language, []) if flag in ("-fopenmp", "-pthread")]
        libraries += RUNTIMES[language]
    options = [*flags.get(linker, ["-O2"])]
    if linker == "cuda":
        libraries = _for_nvcc(libraries)
        if sum(language_of(name) == "cuda" for name in names) > 1:
            options.append("-rdc=true")  # Or a kernel couldn't call a function of another file.
    return [*steps, [*compilers[linker], *options, "-o", "solve", *operands, *libraries]]


def _modules_first(folder: Path, names: Sequence[str]) -> Sequence[str]:
    """Order the sources so that each Fortran module is compiled before it is used."""
    fortran = [name for name in names if language_of(name) == "fortran"]
    if len(fortran) < 2:
        return names
    homes, uses = {}, {}
    for name in fortran:
        text = (folder / name).read_bytes().lower()
        homes.update(dict.fromkeys(FORTRAN_MODULE.findall(text), name))
        uses[name] = FORTRAN_USE.findall(text)
    needs = {name: sorted({homes.get(one, name) for one in uses.get(name, ())} - {name}) for name in names}
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError:  # The compiler names the module.
        return names


def _for_nvcc(flags: Iterable[str]) -> list[str]:
    """Hand gcc's options on to gcc. nvcc would split them at their commas."""
    words = []
    for flag in flags:
        if flag.startswith("-Wl,"):
            words.append(f"-Xlinker={flag[4:]}")
        elif flag.startswith("-fsanitize="):
            words += [f"-Xcompiler=-fsanitize={one}" for one in flag.partition("=")[2].split(",")]
        elif flag.startswith(("-f", "-m", "-pthread", "-static")):
            words.append(f"-Xcompiler={flag}")
        else:
            words.append(flag)
    return words


def _cargo(folder: Path) -> str:
    """`cargo vendor` only prints the settings that make Cargo use its folder, and people forget them."""
    configs = [path for path in folder.glob(".cargo/config*") if path.is_file()]
    is_told = any(b"replace-with" in path.read_bytes() for path in configs)
    return CARGO.format(
        options=f" {shlex.join(VENDORED)}" if (folder / "vendor").is_dir() and not is_told else ""
    )


def _cmake(flags: Words) -> str:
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
    # nvcc warns of a second level, and a release has -O3.
    if cuda := [flag for flag in flags.get("cuda", []) if not flag.startswith("-O")]:
        compilers.append(f"CUDAFLAGS={shlex.quote(shlex.join(cuda))}")
    return CMAKE.format(compilers=" ".join(compilers), options=" ".join(options))
