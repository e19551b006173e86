"""A checked entry: which of an upload's files a site gets, and under which names."""

from __future__ import annotations

import io
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO

from portal.contest.formats.entries import sources
from portal.contest.formats.entries.listing import MAX_TEXT_BYTES, File, Upload
from testbed.onsite.runner.building import recipes


@dataclass(frozen=True)
class Entry:
    language: str
    upload: Upload
    chosen: list[File]
    note: str = ""  # For the top of the build log.
    folders: dict[str, float | None] = field(default_factory=dict)  # With their modification times.
    repair: Callable[[str, bytes], bytes] = sources.clean_text  # Takes a file's path and content.
    is_project: bool = False
    compiled: list[File] = field(
        default_factory=list
    )  # With no build file: the sources to build, main first.

    @property
    def files(self) -> tuple[str, ...]:
        """The files' printable paths. A single source file comes before its headers."""
        paths = [sources.printable_name(file.path) for file in self.chosen]
        return tuple(sorted(paths) if self.is_project else paths)

    def write_tar(self, tar: tarfile.TarFile, prefix: str) -> None:
        """Add the entry under the folder `prefix`. The upload's stream must still be open."""
        for info, content in self._contents():
            info.name = str(PurePosixPath(prefix, info.name))
            # Zip tools lose execute bits, and nothing says which files had them.
            info.mode = 0o755 if self.is_project else 0o644
            tar.addfile(info, content)

    def texts(self) -> Iterator[tuple[str, bytes | None]]:
        """Each file's path and text, which is None if it is a link, very large or not text."""
        for info, content in self._contents():
            if not (info.isdir() or info.name in (recipes.NOTE, recipes.SOURCES)):
                text = content.read() if content and info.size <= MAX_TEXT_BYTES else None
                yield info.name, None if text is None or b"\0" in text else text

    def _contents(self) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
        if self.note:
            yield _header(recipes.NOTE, len(self.note.encode())), io.BytesIO(self.note.encode())
        if self.compiled and sum(bool(recipes.language_of(file.path)) for file in self.chosen) > 1:
            names = "\n".join(file.path for file in self.compiled).encode(errors="surrogateescape")
            yield _header(recipes.SOURCES, len(names)), io.BytesIO(names)
        for path, modified in sorted(self.folders.items()):
            yield _header(path, 0, modified, tarfile.DIRTYPE), None
        by_position = defaultdict(list)  # A header may be needed at several paths.
        for file in self.chosen:
            if file.link is None:
                by_position[file.position].append(file)
            else:
                yield _header(file.path, 0, kind=tarfile.SYMTYPE, link=file.link), None
        for position, member in enumerate(self.upload.members()):
            if not (files := by_position.get(position)):
                continue
            if member.size > MAX_TEXT_BYTES:
                yield _header(files[0].path, member.size, files[0].modified), member.source
                continue
            content = self.repair(files[0].path, member.read(member.size))
            for file in files:
                yield _header(file.path, len(content), file.modified), io.BytesIO(content)


def _header(
    path: str, size: int, modified: float | None = None, kind: bytes = tarfile.REGTYPE, link: str = ""
) -> tarfile.TarInfo:
    info = tarfile.TarInfo(path)
    info.size, info.mtime, info.type, info.linkname = size, int(modified or recipes.OLDEST), kind, link
    return info
