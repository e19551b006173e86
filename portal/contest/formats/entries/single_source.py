"""An entry with no Makefile: one source file, with the headers that it includes."""

from __future__ import annotations

import posixpath
import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath
from typing import IO

from accounts.formats.messages import listed
from portal.contest.formats.entries import sources, unpacking
from portal.contest.formats.entries.entry import Entry
from portal.contest.formats.entries.listing import LIMITS, File, Listing, Upload
from portal.contest.formats.entries.program_files import is_in_side_folder, program_sources
from portal.contest.formats.entries.unpacking import MB, ArchiveError, quoted
from testbed.onsite.runner.building import java

WHAT_TO_SEND = (
    "Send one .c, .cpp, .cu, .f, .f90, .java, .py or .rs file, or a zip or tar archive of a program's "
    "sources, with or without a Makefile, CMakeLists.txt or Cargo.toml."
)
MAX_COPIES = 3  # A header that is included by several paths is copied to this many, and a few more folders.

# Files of build tools that sites don't run.
OTHER_BUILD_FILE = re.compile(
    r"meson\.build|SConstruct|build\.ninja|configure(\.ac)?|BUILD(\.bazel)?|xmake\.lua|premake\d\.lua"
    r"|fpm\.toml|build\.zig|wscript|[Jj]ustfile|.+\.(mk|mak)|(?i:makefile)[._-](?!(win|bak|old)$).+"
)
TUNING_FLAG = re.compile(
    r"""[ "'=](-O(?:3|fast)|-(?!fopenmp\b|march=native\b)(?:[fm][a-z]{2}|D\w)[\w=.-]*)"""
)
# An IDE writes these files for every project, so they don't show that the participant chose any flags.
PROJECT_FILE = re.compile(
    r".+\.(vcxproj|vfproj|pbxproj|cbp|dev|pro|iml)|\.cproject|Makefile\.win|pom\.xml|build\.(gradle(\.kts)?|xml)"
)


def make_entry(found: Listing, *, is_new: bool) -> Entry:
    program = _choose(found.files) if found.is_archive else found.files[0]
    if program.link is not None:
        raise unpacking.link_error(program.path)
    if is_new and found.is_archive:
        refuse_other_builds(program, found.files)
    suffix = checked_suffix(program, is_new=is_new)
    name = _build_name(program, suffix, found.upload, is_new=is_new)
    placed = with_headers([program], found.files) if found.is_archive else {program.path: program}
    top = posixpath.commonpath([posixpath.dirname(path) for path in placed])
    chosen = [
        File(file.position, (program.folder + name if path == program.path else path)[len(top) :].lstrip("/"))
        for path, file in placed.items()
    ]
    unpacking.refuse_clashes([unpacking.safe_path(file.path) for file in chosen])
    said = note([program], list(placed.values()), found.files)
    return Entry(sources.LANGUAGES[suffix], found.upload, chosen, said, compiled=chosen[:1])


def java_stem_in_place_of(name: str, stream: IO[bytes], wanted: str) -> str:
    """Return the stem to rename a Java upload to: `wanted`, unless that would change which class is run."""
    classes = java.outline(Upload(stream).text(File(0, name)))
    sent = _first_word(name.strip())
    return wanted if classes.meant(wanted) == classes.meant(sent) else sent


def checked_suffix(program: File, *, is_new: bool) -> str:
    """Return the usual suffix of the program's language, or refuse a file that is no source."""
    name, suffix = quoted(program.name), sources.source_suffix(program.name)
    if program.size > LIMITS.packed_mb * MB:
        raise ArchiveError(f"{name} is larger than the limit of {LIMITS.packed_mb} MB.")
    if program.is_executable:
        raise ArchiveError(f"{name} is a compiled program. Send its source: entries are built on site.")
    if program.name.lower().endswith(sources.ARCHIVE_SUFFIXES):
        raise ArchiveError(f"{name} is named like an archive, but it is not a zip or tar file.")
    if suffix is None:
        raise ArchiveError(f"The name {name} doesn't say what language this is. {WHAT_TO_SEND}")
    if program.is_blank:
        raise ArchiveError(f"{name} is empty.")
    if is_new and not program.is_plain_text:
        raise ArchiveError(f"{name} is not plain text. Save it as plain text, in UTF-8.")
    return suffix


def _build_name(program: File, suffix: str, upload: Upload, *, is_new: bool) -> str:
    """Return a name that is safe on a compiler's command line."""
    stem = PurePosixPath(program.name.lstrip()).stem
    if suffix == ".java":
        # Finding classes is too slow to do for every file of a listing, so this one file is read again.
        stem = _java_stem(_first_word(stem), java.outline(upload.text(program)), is_new=is_new)
    # A Python file called random.py would hide the module that it imports.
    elif suffix == ".py" or not re.fullmatch(r"[A-Za-z][\w-]{0,63}", stem, re.ASCII):
        stem = "solve"
    return stem + sources.build_suffix(program.name)


def _java_stem(sent: str, classes: java.Outline, *, is_new: bool) -> str:
    """Name the file so that javac takes it, and so that the site runs the class that is meant."""
    meant = classes.meant(sent)
    if len(meant) > 1 and is_new:
        raise ArchiveError(
            f"The classes {quoted(meant[0])} and {quoted(meant[1])} both have a main method. "
            "Name the file after the one to run, and make no other class public."
        )
    name = classes.public or (meant[0] if meant else "")
    if not re.fullmatch(r"[A-Za-z_$][\w$]{0,99}", name or sent, re.ASCII):
        if name:
            raise ArchiveError(f"Give the class {quoted(name)} a short name in ASCII letters.")
        return "Main"
    return name or sent


def _first_word(name: str) -> str:
    return re.split(r"[^\w$]", name)[0]  # As in `Main (2).java`.


def _choose(files: list[File]) -> File:
    found = program_sources(files)
    if not found:
        if packed := [file for file in files if file.name.lower().endswith(sources.ARCHIVE_SUFFIXES)]:
            raise ArchiveError(
                f"The archive has no Makefile and no source file, but holds {_listed(packed, 3)}. The limit "
                "is one archive, alone inside another. Pack the program's own files."
            )
        raise ArchiveError(f"The archive has no Makefile and no source file. {WHAT_TO_SEND}")
    if not sources.source_suffix(found[0].path):
        raise ArchiveError(f"The archive has no Makefile to say how to build {quoted(found[0].path)}.")
    return found[0]


def refuse_other_builds(program: File, files: list[File]) -> None:
    """Compiling with the problem's flags would ignore what the participant asked for."""
    if sources.source_suffix(program.path) in (".java", ".py"):
        return
    advice = "Put its flags in a Makefile or CMakeLists.txt, or leave it out to get the problem's flags."
    for file in files:
        if sources.is_makefile(file.path) or is_in_side_folder(file, program):
            continue
        if OTHER_BUILD_FILE.fullmatch(file.name):
            raise ArchiveError(f"{quoted(file.path)} is a build file that sites don't use. {advice}")
        if sources.BUILD_SCRIPT.fullmatch(file.name.lower()):
            lines = (line for line in file.rules.splitlines() if re.search(r"\.(c|cc|cpp|f90)\b|FLAGS", line))
            if flag := TUNING_FLAG.search("\n".join(lines)):
                raise ArchiveError(f"{quoted(file.path)} asks for {flag[1][:40]}, but is not run. {advice}")


def with_headers(program: list[File], files: list[File]) -> dict[str, File]:
    """Return the sources and their headers, each under the path at which the compiler will look for it."""
    placed = {file.path: file for file in program}
    if sources.source_suffix(program[0].path) in (".java", ".py"):
        return placed
    files = [file for file in files if file.link is None]
    # An IDE also finds a header in any letter case, and in the project's other folders.
    by_path = {file.path.lower(): file for file in files} | {file.path: file for file in files}
    by_name = defaultdict(list)
    for file in files:
        if not is_in_side_folder(file, program[0]):
            by_name[file.name.lower()].append(file)
    waiting, copies = list(placed), Counter[int]()
    most_copies = MAX_COPIES + min(len({file.folder for file in program}) - 1, 10)
    while waiting:
        path = waiting.pop()
        for include in placed[path].includes:
            named = include[1:].replace("\\", "/")
            wanted = posixpath.normpath(posixpath.join(posixpath.dirname(path), named))
            if include.startswith("<") or wanted in placed or wanted.startswith(("../", "/")):
                continue
            beside = posixpath.normpath(placed[path].folder + named)
            alike = by_name[posixpath.basename(wanted).lower()]
            header = (
                by_path.get(beside) or by_path.get(beside.lower()) or (alike[0] if len(alike) == 1 else None)
            )
            if header and copies[header.position] < most_copies:
                copies[header.position] += 1
                placed[wanted] = header
                waiting.append(wanted)
    return placed


def included_by(placed: dict[str, File]) -> set[int]:
    """Return the positions of the files that another includes. Such a source is not compiled by itself."""
    paths = {
        posixpath.normpath(posixpath.join(posixpath.dirname(path), include[1:].replace("\\", "/")))
        for path, file in placed.items()
        for include in file.includes
    }
    return {file.position for path, file in placed.items() if path in paths}


def note(program: list[File], used: list[File], files: list[File]) -> str:
    """Return a note for the build log, if a file that might have mattered was left out."""
    positions = {file.position for file in used}
    unused = [
        file
        for file in files
        if file.position not in positions
        and (sources.is_code(file.path) or file.rules or PROJECT_FILE.fullmatch(file.name))
    ]
    if not unused:
        return ""
    unused.sort(key=lambda file: is_in_side_folder(file, program[0]))
    return (
        f"The program is {_listed(program, 8)}. Not used: {_listed(unused, 8)}.\n"
        "To choose the files or the compiler's flags yourself, add a Makefile.\n"
    )


def used_by(program: File, files: list[File]) -> list[File]:
    """Return the sources that looked like tools or tests, but that the program imports or includes."""
    if sources.source_suffix(program.path) == ".py":
        names = set(program.imports)
        modules = (
            file for file in files if file.path.startswith(program.folder) and file.name.endswith(".py")
        )
        return [
            file
            for file in modules
            if file is not program
            and names.issuperset(file.path[len(program.folder) : -3].removesuffix("/__init__").split("/"))
        ]
    included = with_headers([program], files).values()
    return [file for file in included if file is not program and sources.source_suffix(file.path)]


def _listed(files: list[File], most: int) -> str:
    return listed([quoted(file.path) for file in files], most)
