"""Reads and packs a participant's code, within the limits of an entry."""

import os
import re
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from portal.cli.client import Upload
from portal.cli.output import say
from portal.contest.formats.entries import folders, sources
from portal.contest.formats.entries.listing import LIMITS
from portal.contest.formats.entries.unpacking import MB, ArchiveError
from portal.server.errors import CommandError


def read_file_or_folder(path: str) -> Upload:
    if not os.path.isdir(path):
        return Upload.open(path, LIMITS.packed_mb * MB, f"{LIMITS.packed_mb} MB")
    packed = tempfile.TemporaryFile()  # noqa: SIM115 (the upload closes it)
    try:
        folders.pack(Path(path), packed, say)
    except ArchiveError as error:
        packed.close()
        raise CommandError(str(error)) from error
    return Upload(f"{Path(path).resolve().name or 'code'}.zip", packed)


def pack_current_folder(target: IO[bytes]) -> None:
    """Write a tar file, without hidden files or what was compiled here, and with links followed."""
    count = size = 0

    def admit(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal count, size
        if folders.is_left_out(Path(member.name)) or not (member.isfile() or member.isdir()):
            return None
        if is_compiled(member.name):
            return None
        count, size = count + 1, size + member.size
        folders.check_size("This folder", count, size)
        member.mode |= 0o700 if member.isdir() else 0o600
        return member

    try:
        with tarfile.open(fileobj=target, mode="w:gz", compresslevel=1, dereference=True) as archive:
            for name in sorted(os.listdir()):
                archive.add(name, filter=admit)
    except OSError as error:
        raise CommandError(f"Can't send {error.filename or 'this folder'}: {error.strerror}.") from error
    except ArchiveError as error:
        raise CommandError(str(error)) from error
    target.seek(0)


def is_compiled(path: str) -> bool:
    """Whether a compiler wrote the file. A library doesn't count, since its source may not be there."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return not re.search(r"\.(a|so[\d.]*)$", path) and sources.is_build_product(path, file.read(4096))
