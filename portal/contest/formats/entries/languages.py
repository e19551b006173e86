"""Refuse an entry in a language that its problem doesn't take. Only the files' names can tell."""

from __future__ import annotations

import re
from collections.abc import Sequence

from portal.contest.formats.entries import sources
from portal.contest.formats.entries.entry import Entry
from portal.contest.formats.entries.listing import File, within
from portal.contest.formats.entries.program_files import program_sources
from portal.contest.formats.entries.unpacking import ArchiveError, quoted

LINKABLE = re.compile(r".+\.(o|a|so[\d.]*|class)")


def require(allowed: Sequence[str], entry: Entry) -> None:
    """`allowed` has the manifest's words, such as "cpp"."""
    names = [name for key, name in sources.LANGUAGE_NAMES.items() if key in allowed]
    rule = f"This problem takes only {' or '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}."
    used = _project_sources(entry.chosen) if entry.is_project else entry.compiled
    for file in used:
        if sources.language_of(file.path) not in allowed:
            (language,) = sources.language_names([file.path]) or ["assembly language"]
            what = f"{quoted(file.path)} is" if len(entry.chosen) > 1 else "The entry is"
            raise ArchiveError(f"{what} in {language}. {rule}")
    if not used:
        raise ArchiveError(f"The archive has no source file. {rule}")
    for file in entry.chosen:
        if file.is_compiled and LINKABLE.fullmatch(file.name):
            raise ArchiveError(f"{quoted(file.path)} is compiled already, so its language is unknown. {rule}")


def _project_sources(files: list[File]) -> list[File]:
    """Return the sources that look like the program, and any other that a build file names."""
    is_vendored = within(file.folder for file in files if file.name == sources.CRATE_CHECKSUMS)
    own = [file for file in files if sources.is_source(file.path) and not is_vendored(file.path)]
    program = program_sources(own)
    if not any(file.path == "solve" for file in files):  # Unless a script starts them, these are tools.
        program = [file for file in program if sources.language_of(file.path) != "python"] or program
    words = {word for file in files for word in re.findall(r"[\w+.-]+", file.rules)}
    # A Makefile often has a rule that plots or checks, which is no part of the program.
    return program + [file for file in own if file.name in words and not file.name.endswith(".py")]
