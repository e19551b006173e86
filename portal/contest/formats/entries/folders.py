"""Pack a participant's folder as an entry, for the command line and for a kit's try.py."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from portal.contest.formats.entries import sources
from portal.contest.formats.entries.listing import LIMITS
from portal.contest.formats.entries.unpacking import MB, ArchiveError


def pack(folder: Path, target: IO[bytes], say: Callable[[str], object]) -> None:
    """Write a zip file, without hidden files such as .git and .env, and without tools' own folders."""
    size = 0
    try:
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in _paths(folder, say):
                size += path.stat().st_size if path.is_file() else 0
                check_size(str(folder), len(archive.filelist) + 1, size)
                archive.write(path, path.relative_to(folder))
                if target.tell() > LIMITS.packed_mb * MB:
                    raise ArchiveError(
                        f"{folder}, packed, is larger than the limit of {LIMITS.packed_mb} MB."
                    )
    except OSError as error:
        raise ArchiveError(f"Can't read {error.filename}: {error.strerror}.") from error
    except UnicodeError as error:
        raise ArchiveError(f"A file's name in {folder} is not UTF-8. Rename it.") from error


def check_size(folder: str, count: int, size: int) -> None:
    if count > LIMITS.files or size > LIMITS.unpacked_mb * MB:
        raise ArchiveError(
            f"{folder} holds more than the limit of {LIMITS.unpacked_mb} MB or {LIMITS.files:,} files."
        )


def is_left_out(path: Path) -> bool:
    if path.name.startswith(".") or path.name == "__pycache__":
        return True
    is_environment = any((path / mark).is_file() for mark in sources.ENVIRONMENT_MARKS)
    return is_environment or (path.is_dir() and sources.TOOL_FOLDER.search(f"{path.name}/") is not None)


def _paths(folder: Path, say: Callable[[str], object]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if is_left_out(path):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and path.is_symlink():
            say(f"{path} is a link to a folder, and is left out.")
        elif path.is_dir():
            yield path
            yield from _paths(path, say)
