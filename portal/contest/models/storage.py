"""Uploads, stored under their SHA-256. A file is on disk before any row names it."""

import contextlib
import dataclasses
import hashlib
import io
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from django.conf import settings
from django.http import FileResponse

from accounts import private_files
from accounts.core import disk
from accounts.errors import Refused
from portal.contest.formats.entries import reader
from portal.contest.formats.problems.manifests import Manifest

CHUNK_BYTES = 256 * 1024


@dataclasses.dataclass(frozen=True)
class Incoming:
    """A file that has been hashed but not stored, so that it can still be refused."""

    file: IO[bytes]
    sha256: str
    size: int

    @classmethod
    def of(cls, file: IO[bytes]) -> "Incoming":
        file.seek(0)
        digest = hashlib.sha256()
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
        return cls(file, digest.hexdigest(), file.tell())

    def store(self, *, may_use_reserve: bool = False) -> str:
        if not path(self.sha256).exists():
            if not may_use_reserve:
                disk.require_room(self.size)
            self.file.seek(0)
            with private_files.writing(path(self.sha256)) as target:
                shutil.copyfileobj(self.file, target)
        return self.sha256


def store(content: bytes) -> str:
    """Store what the portal itself wrote. A run's end or an erasure must not wait for free disk."""
    return Incoming.of(io.BytesIO(content)).store(may_use_reserve=True)


class UnreadableEntry(Exception):
    """A stored upload is missing or damaged."""


def check_entry(name: str, upload: IO[bytes], manifest: Manifest | None = None) -> reader.Entry:
    """Read a new upload as an entry for the problem of `manifest`, or refuse it with the reason."""
    try:
        return _read_entry(name, upload, "", manifest)
    except reader.ArchiveError as error:
        raise Refused(str(error)) from error


def add_entry(
    bundle: tarfile.TarFile,
    folder: str,
    digest: str,
    name: str,
    language: str = "",
    manifest: Manifest | None = None,
) -> None:
    """Add a stored upload's files to a job's bundle. `language` is what the entry was accepted as."""
    with opened_entry(digest, name, language, manifest) as entry:
        entry.write_tar(bundle, folder)


@contextlib.contextmanager
def opened_entry(digest: str, name: str, language: str, manifest: Manifest | None) -> Iterator[reader.Entry]:
    try:
        with path(digest).open("rb") as upload:
            yield _read_entry(name, upload, language, manifest)
    except (FileNotFoundError, reader.ArchiveError) as error:
        raise UnreadableEntry(str(error)) from error


def _read_entry(name: str, upload: IO[bytes], language: str, manifest: Manifest | None) -> reader.Entry:
    if manifest is None:
        return reader.read_entry(name, upload, language)
    hand_in = manifest.harness.hand_in if manifest.harness else []
    return reader.read_entry(
        name,
        upload,
        language,
        hand_in=hand_in,
        languages=manifest.languages,
        reads_stdin=manifest.inputs.stdin,
    )


def path(digest: str) -> Path:
    return Path(settings.MEDIA_ROOT) / digest[:2] / digest


def download(digest: str, name: str) -> FileResponse:
    """Send the file as an attachment, so that a browser never shows users' files as a page of this portal."""
    return FileResponse(
        path(digest).open("rb"), as_attachment=True, filename=name, content_type="application/octet-stream"
    )


def display_name(name: str) -> str:
    """Make an upload's name safe for a page and for a download's header."""
    base = name.replace("\\", "/").rpartition("/")[2]
    return "".join(char for char in base if char.isprintable())[-200:] or "upload"
