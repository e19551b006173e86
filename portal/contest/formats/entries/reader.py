"""Turn what a participant uploads into the entry that a site builds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import IO

from portal.contest.formats.entries import hand_in as handed_in
from portal.contest.formats.entries import languages as language_rules
from portal.contest.formats.entries import listing, projects, several_sources, single_source, sources
from portal.contest.formats.entries.entry import Entry
from portal.contest.formats.entries.unpacking import ArchiveError

__all__ = ["ArchiveError", "Entry", "read_entry"]


def read_entry(
    name: str,
    stream: IO[bytes],
    accepted_as: str = "",
    *,
    hand_in: Sequence[str] = (),
    languages: Sequence[str] = (),
    reads_stdin: bool = False,
) -> Entry:
    """Read a seekable upload called `name`. At most one file of 4 MB is in memory at a time.

    For a stored entry, `accepted_as` is the `language` that it was given on arrival. The entry is then
    built as it was when it was ranked, and the checks for a participant's likely mistakes are skipped.

    The other arguments are the problem's `harness.hand_in`, `languages` and `inputs.stdin`.
    """
    found, is_new = listing.list_files(name, stream), not accepted_as
    if hand_in:
        return handed_in.make_entry(hand_in, found, is_new=is_new)
    if reads_stdin:
        for file in found.files:
            file.reads_arguments = file.reads_stdin
    entry = _built_by_itself(found, accepted_as)
    if languages and is_new:
        language_rules.require(languages, entry)
    return entry


def _built_by_itself(found: listing.Listing, accepted_as: str) -> Entry:
    is_new = not accepted_as
    if found.is_archive and accepted_as not in sources.LANGUAGES.values():
        if build_file := projects.find_build_file(found.files, accepted_as):
            return projects.make_entry(build_file, found, accepted_as)
        if len(program := several_sources.find(found.files)) > 1:
            return several_sources.make_entry(program, found, is_new=is_new)
    elif (
        found.is_archive
    ):  # Earlier releases didn't take Rust for a source, so it may lie beside the program.
        own = [file for file in found.files if not file.name.endswith(".rs") or accepted_as == "Rust"]
        found = replace(found, files=own)
    return single_source.make_entry(found, is_new=is_new)
