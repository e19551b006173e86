"""Reads and packs a participant's code, within the limits of an entry."""

import io
import os
import tarfile
import zipfile
from pathlib import Path
from typing import IO

from portal.cli.client import Upload
from portal.cli.errors import CommandError
from portal.cli.output import say

MB = 1024 * 1024
MAX_PACKED_MB, MAX_UNPACKED_MB, MAX_FILES = 50, 500, 10_000


def read_file(path: str) -> Upload:
    return Upload.read(path, MAX_PACKED_MB * MB, f"{MAX_PACKED_MB} MB")


def read_file_or_folder(path: str) -> Upload:
    if not os.path.isdir(path):
        return read_file(path)
    packed, size = io.BytesIO(), 0
    try:
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in _files(Path(path)):
                size += file.stat().st_size
                _require_within_limits(path, len(archive.filelist) + 1, size)
                archive.write(file, file.relative_to(path))
                if packed.tell() > MAX_PACKED_MB * MB:
                    raise CommandError(f"{path}, packed, is larger than the limit of {MAX_PACKED_MB} MB.")
    except OSError as error:
        raise CommandError(f"Can't read {error.filename}: {error.strerror}.") from error
    except UnicodeError as error:
        raise CommandError(f"A file's name in {path} is not UTF-8. Rename it.") from error
    return Upload(f"{Path(path).resolve().name or 'code'}.zip", packed.getvalue())


def pack_current_folder(target: IO[bytes]) -> None:
    """As a tar file, without hidden files, and with links followed."""
    count = size = 0

    def admit(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal count, size
        if Path(member.name).name.startswith(".") or not (member.isfile() or member.isdir()):
            return None
        count, size = count + 1, size + member.size
        _require_within_limits("This folder", count, size)
        member.mode |= 0o700 if member.isdir() else 0o600
        return member

    try:
        with tarfile.open(fileobj=target, mode="w:gz", compresslevel=1, dereference=True) as archive:
            for name in sorted(name for name in os.listdir() if not name.startswith(".")):
                archive.add(name, filter=admit)
    except OSError as error:
        raise CommandError(f"Can't send {error.filename or 'this folder'}: {error.strerror}.") from error
    target.seek(0)


def _require_within_limits(folder: str, count: int, size: int) -> None:
    if count > MAX_FILES or size > MAX_UNPACKED_MB * MB:
        raise CommandError(
            f"{folder} holds more than the limit of {MAX_UNPACKED_MB} MB or {MAX_FILES:,} files."
        )


def _files(folder: Path) -> list[Path]:
    """Leaves out hidden files and folders, such as .git and .env."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__":
            continue
        if path.is_file():
            found.append(path)
        elif path.is_dir() and path.is_symlink():
            say(f"{path} is a link to a folder, and is left out.")
        elif path.is_dir():
            found += _files(path)
    return found
