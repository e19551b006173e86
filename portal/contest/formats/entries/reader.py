"""Turn what a participant uploads into the entry that a site builds."""

from __future__ import annotations

from typing import IO

from portal.contest.formats.entries import listing, projects, single_source, sources
from portal.contest.formats.entries.entry import Entry
from portal.contest.formats.entries.unpacking import ArchiveError

__all__ = ["ArchiveError", "Entry", "read_entry"]


def read_entry(name: str, stream: IO[bytes], accepted_as: str = "") -> Entry:
    """Read a seekable upload called `name`. At most one file of 4 MB is in memory at a time.

    For a stored entry, `accepted_as` is the `language` that it was given on arrival. The entry is then
    built as it was when it was ranked, and the checks for a participant's likely mistakes are skipped.
    """
    found, is_new = listing.list_files(name, stream), not accepted_as
    if found.is_archive and accepted_as not in sources.LANGUAGES.values():
        build_file = projects.find_build_file(found.files, prefers_make="Makefile" in accepted_as)
        if build_file:
            return projects.make_entry(build_file, found, is_new=is_new)
    return single_source.make_entry(found, is_new=is_new)
