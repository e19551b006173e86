"""Tell a program's sources from the tests, backups, scripts and build output that people pack with them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from pathlib import PurePosixPath

from portal.contest.formats.entries import sources
from portal.contest.formats.entries.listing import File

# The folders that IDEs build into, and the folders in which people keep what isn't the program.
OUTPUT_FOLDER = re.compile(
    r"\..+|build([_-].*)?|cmake-build.*|Debug|Release|x64|out|target|dist|DerivedData|nbproject"
    r"|.+\.(xcodeproj|build|egg-info)|\.?v?env|site-packages"
)
SIDE_FOLDER = re.compile(
    r"(tests?|testing|old|backups?|archive|examples?|docs?|reports?|scripts|tools|plots|notebooks)"
    r"|.+[._ -](old|backup|tests?)",
    re.IGNORECASE,
)
BOILERPLATE = re.compile(r"(module|package)-info\.java|(pch|stdafx)\.cpp|(__init__|conftest|setup)\.py")
TEST_OR_BACKUP = re.compile(r"tests?_.+|.+[_-](tests?|old|backup|bak|checkpoint)|.+[a-z]Tests?")
TOOL_NAME = re.compile(
    r"(gen|generate|generator|plots?|check|checker|verify|bench|benchmark|run|submit|visuali[sz]e"
    r"|analy[sz]e|analysis)([_-].*)?",
    re.IGNORECASE,
)
TOOL_IMPORTS = frozenset({"matplotlib", "seaborn", "plotly", "pandas", "subprocess", "pytest", "unittest"})
PROGRAM_NAMES = ("solve", "main", "solution")
KIT_PROGRAMS = ("slow", "start", "try")


def program_sources(files: list[File]) -> list[File]:
    """Return the source files that may be part of the program. A rule that would leave none is skipped."""
    found = [file for file in files if sources.is_source(file.path)]
    for pattern in (OUTPUT_FOLDER, SIDE_FOLDER):
        top = posixpath.commonpath([file.folder for file in found]) if found else ""
        found = [file for file in found if not _is_in(pattern, file, top)] or found
    kits = {file.folder for file in found if file.name == "try.py"}
    stems = {file.path.rpartition(".")[0] for file in found if sources.source_suffix(file.path)}
    exclusions: list[Callable[[File, str], object]] = [
        lambda file, stem: file.is_blank or file.link is not None or BOILERPLATE.fullmatch(file.name),
        lambda file, stem: file.name.endswith(".s") and file.path[:-2] in stems,  # From `gcc -S`.
        lambda file, stem: not file.reads_arguments,  # An entry is given its input's path.
        lambda file, stem: TEST_OR_BACKUP.fullmatch(stem) or TOOL_NAME.fullmatch(stem),
        lambda file, stem: file.folder in kits and stem in KIT_PROGRAMS,
        lambda file, stem: stem.lower() not in PROGRAM_NAMES and TOOL_IMPORTS.intersection(file.imports),
    ]
    for excludes in exclusions:
        found = [file for file in found if not excludes(file, PurePosixPath(file.name).stem)] or found
    # Of several copies of one file, the uppermost counts.
    by_depth = sorted(found, key=lambda file: (-file.path.count("/"), -len(file.path)))
    copies = {(file.size, file.checksum, sources.suffix_of(file.path)): file for file in by_depth}
    return sorted(copies.values(), key=lambda file: file.path)


def is_in_side_folder(file: File, program: File) -> bool:
    """Whether the file is in a folder of output, tests or the like that the program is not in."""
    top = posixpath.commonpath([file.folder, program.folder])
    return _is_in(OUTPUT_FOLDER, file, top) or _is_in(SIDE_FOLDER, file, top)


def _is_in(pattern: re.Pattern[str], file: File, top: str) -> bool:
    return any(map(pattern.fullmatch, file.folder[len(top) :].split("/")))
