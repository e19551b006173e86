"""An entry with no build file, whose program is in several source files."""

from __future__ import annotations

import posixpath
from pathlib import PurePosixPath

from accounts.formats.messages import listed
from portal.contest.formats.entries import single_source, sources, unpacking
from portal.contest.formats.entries.entry import Entry
from portal.contest.formats.entries.listing import File, Listing
from portal.contest.formats.entries.program_files import (
    PROGRAM_NAMES,
    TOOL_NAME,
    is_in_side_folder,
    program_sources,
)
from portal.contest.formats.entries.unpacking import ArchiveError, quoted
from testbed.onsite.runner.building import recipes

LABEL = "several files"
MAX_SOURCES = 500  # They all go on one command line.
FINDS_MODULES = ("python", "rust")  # These are given the main file, and find the others themselves.


def find(files: list[File]) -> list[File]:
    """Return the sources that seem to make up the program, however many."""
    found = program_sources(files)
    if not found:
        return found
    if len(found) == 1:
        found += single_source.used_by(found[0], files)
    family, taken = _family(found[0]), {(file.size, file.checksum) for file in found}
    if family == "python":
        return found
    if family == "rust" and len(found) == 1:  # A module may have any name, such as tools/mod.rs.
        below = (file for file in files if _family(file) == family and file.path.startswith(found[0].folder))
        if found[0].has_main:
            return found + [file for file in below if not file.has_main and file.link is None]
    # A file that is named like a tool belongs to the program, unless it would be a second program.
    alike = [
        file
        for file in files
        if _family(file) == family
        and TOOL_NAME.fullmatch(PurePosixPath(file.name).stem)
        and not (file.is_blank or file.link is not None or is_in_side_folder(file, found[0]))
        and (file.size, file.checksum) not in taken
    ]
    mains = [file for file in alike if file.has_main]
    needs_main = len(mains) == 1 and not any(file.has_main for file in found)
    return found + [file for file in alike if needs_main or not file.has_main]


def make_entry(program: list[File], found: Listing, *, is_new: bool) -> Entry:
    """`program` is what `find` returned."""
    families = set(map(_family, program))
    if len(families) > 1 or "" in families:
        raise _unclear(program, "They can't be built together.")
    if len(program) > MAX_SOURCES:
        raise _unclear(program, f"Without one, the limit is {MAX_SOURCES} sources.")
    for file in program:
        if file.link is not None:
            raise unpacking.link_error(file.path)
        if not file.is_blank:
            single_source.checked_suffix(file, is_new=is_new)
    if families.issubset(FINDS_MODULES):
        built = [_main(program)]
        modules = (file for file in found.files if _family(file) in families and file.link is None)
        placed = {file.path: file for file in modules if file.path.startswith(built[0].folder)}
    else:
        placed = single_source.with_headers(program, found.files)
        included = single_source.included_by(placed)
        separate = [file for file in program if file.position not in included] or program
        main = _main(separate)
        built = [main, *(file for file in separate if file is not main)]
    if is_new:
        single_source.refuse_other_builds(built[0], found.files)
    top = posixpath.commonpath([posixpath.dirname(path) for path in placed])
    renamed = {file.path: file.path.rpartition(".")[0] + sources.build_suffix(file.path) for file in built}
    chosen = {
        path: File(file.position, renamed.get(path, path)[len(top) :].lstrip("/"))
        for path, file in ({file.path: file for file in built} | placed).items()
    }
    unpacking.refuse_clashes([unpacking.safe_path(file.path) for file in chosen.values()])
    return Entry(
        f"{', '.join(sources.language_names(renamed))} ({LABEL})",
        found.upload,
        list(chosen.values()),
        single_source.note(built, list(placed.values()), found.files),
        compiled=[chosen[file.path] for file in built],
    )


def _family(file: File) -> str:
    """Sources of one family can make one program."""
    language = sources.language_of(file.path) or ""
    return "linked" if language in recipes.RUNTIMES else language


def _main(program: list[File]) -> File:
    if _family(program[0]) == "python":
        imported = {"__init__", *(name for file in program for name in file.imports)}
        mains = [file for file in program if PurePosixPath(file.name).stem not in imported] or program
    else:
        mains = [file for file in program if file.has_main]
    if len(mains) > 1 and _family(program[0]) != "linked":  # Their modules often have a main for a test.
        mains = [file for file in mains if PurePosixPath(file.name).stem.lower() in PROGRAM_NAMES] or mains
    if len(mains) != 1:
        raise _unclear(mains or program, "Each is a program." if mains else "None has a main program.")
    return mains[0]


def _unclear(files: list[File], cause: str) -> ArchiveError:
    return ArchiveError(
        "The archive has no Makefile to say how to build `solve` from "
        f"{listed([quoted(file.path) for file in files], 3)}. {cause} "
        "Add a Makefile, or pack the sources of just one program."
    )
