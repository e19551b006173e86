"""An entry for a problem with a harness: only the files that the problem asks for."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Sequence

from accounts.formats.messages import listed
from portal.contest.formats.entries import sources, unpacking
from portal.contest.formats.entries.entry import Entry
from portal.contest.formats.entries.listing import File, Listing
from portal.contest.formats.entries.program_files import SIDE_FOLDER
from portal.contest.formats.entries.unpacking import ArchiveError, quoted


def make_entry(names: Sequence[str], found: Listing, *, is_new: bool) -> Entry:
    """A stored entry may be older than the harness. What it lacks then fails its build, not the job."""
    taken = _by_name(names, found.files, is_new=is_new) or _lone_file(names, found)
    if is_new:
        _check(names, taken, found)
    taken = {name: taken[name] for name in names if name in taken and taken[name].link is None}
    language = ", ".join(sources.language_names(names)) or "Files for a harness"
    chosen = [File(file.position, name) for name, file in taken.items()]
    return Entry(language, found.upload, chosen, _note(names, taken, found.files), repair=sources.clean_code)


def _by_name(names: Sequence[str], files: list[File], *, is_new: bool) -> dict[str, File]:
    """Return the named files of the uppermost folder that has the most of them."""
    by_folder: dict[str, dict[str, File]] = defaultdict(dict)
    for file in files:
        for name in names:
            # Windows and macOS ignore letter case, and Notepad adds a suffix.
            for path in (file.path, sources.without_notepad_suffix(file.path)):
                folder, end = path[: -len(name)], path[-len(name) :]
                is_match = end.lower() == name.lower() and folder[-1:] in ("", "/")
                if is_match and (name not in by_folder[folder] or file.path == folder + name):
                    by_folder[folder][name] = file

    def rank(folder: str) -> tuple[int, int, bool]:
        is_aside = SIDE_FOLDER.fullmatch(posixpath.basename(folder[:-1])) is not None
        return -len(by_folder[folder]), folder.count("/"), is_aside

    def content(folder: str) -> dict[str, tuple[int, int]]:
        return {name: (file.size, file.checksum) for name, file in by_folder[folder].items()}

    if not by_folder:
        return {}
    best, *others = sorted(by_folder, key=lambda folder: (rank(folder), folder))
    rivals = [folder for folder in others if rank(folder) == rank(best) and content(folder) != content(best)]
    if is_new and rivals and len(by_folder[best]) == len(names):
        raise ArchiveError(
            f"The folders {quoted(best)} and {quoted(rivals[0])} both have {listed(names, 8)}. Pack only one."
        )
    return by_folder[best]


def _lone_file(names: Sequence[str], found: Listing) -> dict[str, File]:
    """Take the only source file as the only name, if it is of the same kind."""
    code = [file for file in found.files if not found.is_archive or sources.is_source(file.path)]
    # In an archive, a source with a main is more likely a copy of the harness than what was asked for.
    if len(names) != 1 or len(code) != 1 or (found.is_archive and code[0].has_main):
        return {}
    kinds = {sources.source_suffix(path) or sources.suffix_of(path) for path in (names[0], code[0].path)}
    return {names[0]: code[0]} if len(kinds) == 1 else {}


def _check(names: Sequence[str], taken: dict[str, File], found: Listing) -> None:
    if missing := [name for name in names if name not in taken]:
        if found.is_archive:
            cause = f"The archive has no {listed(missing, 8)}."
        elif len(names) == 1:
            cause = f"{quoted(found.files[0].name)} is not the same kind of file as {names[0]}."
        else:
            cause = f"The entry has no {listed(missing, 8)}."
        packed = ", together in a zip or tar archive" if len(names) > 1 else ""
        raise ArchiveError(f"{cause} This problem takes {listed(names, 8)}{packed}.")
    for name, file in taken.items():
        if file.link is not None:
            raise unpacking.link_error(file.path)
        if sources.is_code(name) and not file.is_plain_text:
            raise ArchiveError(f"{quoted(file.path)} is not plain text. Save it as plain text, in UTF-8.")
        if sources.is_source(name) and file.is_blank:
            raise ArchiveError(f"{quoted(file.path)} is empty.")


def _note(names: Sequence[str], taken: dict[str, File], files: list[File]) -> str:
    lines = [
        f"{quoted(file.path)} is taken as {name}.\n"
        for name, file in taken.items()
        if file.name != posixpath.basename(name)
    ]
    positions = {file.position for file in taken.values()}
    unused = [file for file in files if file.position not in positions]
    unused.sort(key=lambda file: not (sources.is_code(file.path) or file.rules))
    if unused:
        paths = listed([quoted(file.path) for file in unused], 8)
        lines.append(f"The problem's harness takes only {listed(names, 8)}. Not used: {paths}.\n")
    return "".join(lines)
