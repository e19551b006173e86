"""The differences between the files of two uploads, in bounded time and memory."""

import dataclasses
import difflib
import hashlib
import posixpath
from collections.abc import Iterator
from typing import IO

from portal.contest.formats.entries import listing, sources, unpacking
from portal.contest.formats.entries.unpacking import ArchiveError, Member

# Of each upload: how far it is read, and how much of its text is kept.
LIMITS = unpacking.Limits(packed_mb=listing.LIMITS.packed_mb, unpacked_mb=32, files=500)
MAX_FILE_BYTES, MAX_KEPT_BYTES, MAX_KEPT_LINES = 256 * 1024, 2 * unpacking.MB, 50_000
# Of a comparison.
MAX_STEPS, MAX_SHOWN_LINES, MAX_LINE_CHARACTERS = 2_000_000, 2000, 500


@dataclasses.dataclass(frozen=True)
class File:
    digest: bytes
    lines: list[str] | None = None  # None if it is binary or too large.


@dataclasses.dataclass(frozen=True)
class Tree:
    files: dict[str, File]
    is_whole: bool = True


@dataclasses.dataclass(frozen=True)
class Line:
    earlier: int | None  # Its number in the earlier file, unless it was added.
    later: int | None
    text: str

    @property
    def sign(self) -> str:
        return "+" if self.earlier is None else "-" if self.later is None else " "


@dataclasses.dataclass(frozen=True)
class FileDiff:
    path: str
    change: str  # "added", "removed" or "changed".
    hunks: list[list[Line]]
    note: str = ""  # Why some or all of its changes aren't shown.


def read_tree(name: str, stream: IO[bytes]) -> Tree:
    """Read an upload called `name`, without the folder that all its files are in."""
    names: list[bytes] = []
    files: list[File] = []
    is_whole = True
    bytes_left, lines_left = MAX_KEPT_BYTES, MAX_KEPT_LINES
    try:
        for member in _members(name, stream):
            LIMITS.check_count(len(files) + 1)
            file = _read_file(member, min(MAX_FILE_BYTES, bytes_left), lines_left)
            if file.lines is not None:
                bytes_left, lines_left = bytes_left - member.size, lines_left - len(file.lines)
            names.append(member.name)
            files.append(file)
    except ArchiveError:
        is_whole = False
    paths = [sources.printable_name(one).replace("\\", "/") for one in sources.decode_names(names)]
    paths = [posixpath.normpath(path) for path in paths]
    top = posixpath.commonprefix(paths).rfind("/") + 1
    return Tree({path[top:]: file for path, file in zip(paths, files, strict=True)}, is_whole)


def compare(earlier: Tree, later: Tree) -> list[FileDiff]:
    """The files that differ, with code first so that other files don't use up the lines that are shown."""
    old, new = earlier.files, later.files
    if len(old) == len(new) == 1 and earlier.is_whole and later.is_whole:
        old = dict(zip(new, old.values(), strict=True))  # People often put a version in a lone file's name.
    differ, found = _Differ(), []
    for path in sorted(old | new, key=lambda path: (not sources.is_build_text(path, b""), path)):
        before, after = old.get(path), new.get(path)
        is_unknown = (not before and not earlier.is_whole) or (not after and not later.is_whole)
        if is_unknown or (before and after and before.digest == after.digest):
            continue
        change = "added" if not before else "removed" if not after else "changed"
        old_lines, new_lines = before.lines if before else [], after.lines if after else []
        if old_lines is None or new_lines is None:
            found.append(FileDiff(path, change, [], "It is binary, or too large to show."))
        else:
            found.append(FileDiff(path, change, *differ.hunks(old_lines, new_lines)))
    return found


def _members(name: str, stream: IO[bytes]) -> Iterator[Member]:
    with unpacking.without_gzip(stream, LIMITS) as opened:
        if unpacking.is_archive(opened):
            yield from (member for member in unpacking.members(opened, LIMITS) if not member.is_folder)
        else:
            yield Member(name.encode(), opened, unpacking.check_upload(opened, LIMITS))


def _read_file(member: Member, most_bytes: int, most_lines: int) -> File:
    if member.link is not None:
        return File(member.link, [f"A link to {member.link.decode(errors='replace')}"])
    if member.size > MAX_FILE_BYTES:
        digest = hashlib.sha256()
        while chunk := member.read(unpacking.CHUNK):
            digest.update(chunk)
        return File(digest.digest())
    # So a file that another editor saved, with other line ends, is the same file.
    content = sources.clean_text("", member.read(member.size))
    digest = hashlib.sha256(content.removesuffix(b"\n"))
    if b"\0" in content or member.size > most_bytes or content.count(b"\n") > most_lines:
        return File(digest.digest())
    lines = content.decode(errors="backslashreplace").removesuffix("\n").split("\n") if content else []
    return File(digest.digest(), lines)


class _Differ(difflib.SequenceMatcher[str]):
    """difflib takes cubic time on some files. Past its budget, this shows what is left as rewritten."""

    a: list[str]
    b2j: dict[str, list[int]]

    def __init__(self) -> None:
        super().__init__()
        self.steps_left, self.lines_left = MAX_STEPS, MAX_SHOWN_LINES

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        if self.steps_left > 0:
            self.steps_left -= sum(1 + len(self.b2j.get(line, ())) for line in self.a[alo:ahi])
        return (
            super().find_longest_match(alo, ahi, blo, bhi)
            if self.steps_left > 0
            else difflib.Match(alo, blo, 0)
        )

    def hunks(self, old: list[str], new: list[str]) -> tuple[list[list[Line]], str]:
        """Each change with three lines around it, and a note if that is not all."""
        self.set_seqs(old, new)
        hunks: list[list[Line]] = []
        for group in self.get_grouped_opcodes():
            lines = []
            for tag, old_start, old_end, new_start, new_end in group:
                for at in range(old_start, old_end):
                    lines.append(
                        _line(at + 1, at + 1 + new_start - old_start if tag == "equal" else None, old[at])
                    )
                if tag != "equal":
                    lines += (_line(None, at + 1, new[at]) for at in range(new_start, new_end))
            if self.lines_left > 0:
                hunks.append(lines[: self.lines_left])
            self.lines_left -= len(lines)
            if self.lines_left < 0:
                return hunks, f"The rest is left out: a comparison shows at most {MAX_SHOWN_LINES:,} lines."
        return hunks, ""


def _line(earlier: int | None, later: int | None, text: str) -> Line:
    return Line(earlier, later, text[:MAX_LINE_CHARACTERS] + "…" * (len(text) > MAX_LINE_CHARACTERS))
