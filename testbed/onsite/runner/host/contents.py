"""Inputs and outputs of any size: bytes while they are small, and otherwise a file or folder on disk."""

from __future__ import annotations

import hashlib
import os
import shutil
import weakref
from pathlib import Path
from typing import BinaryIO, Union

from ..faults import SiteFault
from ..job import MB

# A run's sandbox has a copy of an input that is in memory, and a job has 1 GB to spare.
MAX_INPUT_IN_MEMORY, MAX_OUTPUT_IN_MEMORY = 256 * MB, 16 * MB
DISK_RESERVE = 256 * MB


class OnDisk:
    def __init__(self, path: Path, *, stays_mapped: bool = True) -> None:
        """`stays_mapped` lets the runner map it between runs, which adds to the runner's resident memory."""
        self.path, self.stays_mapped = path, stays_mapped

    @classmethod
    def temporary(cls, folder: Path) -> OnDisk:
        """A new name in `folder`. Its file is removed when nothing refers to it any more."""
        made = cls(folder / f".content-{os.urandom(8).hex()}")
        weakref.finalize(made, made.path.unlink, missing_ok=True)
        return made

    @property
    def files(self) -> list[Path]:
        return (
            sorted(path for path in self.path.rglob("*") if path.is_file())
            if self.path.is_dir()
            else [self.path]
        )

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files)


Content = Union[bytes, OnDisk]


class Spool:
    """Takes a generator's output, and moves it to a file in `folder` once it is too large for memory."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.digest, self.kept = folder, hashlib.sha256(), bytearray()
        self.spilled: OnDisk | None = None

    def write(self, chunk: bytes) -> None:
        self.digest.update(chunk)
        self.kept += chunk
        if len(self.kept) > (MAX_OUTPUT_IN_MEMORY if self.spilled else MAX_INPUT_IN_MEMORY):
            self._spill().close()

    def finish(self) -> Content:
        if not self.spilled:
            return bytes(self.kept)
        with self._spill() as file:
            flush(file)
        return self.spilled

    def _spill(self) -> BinaryIO:
        if not has_room(self.folder, len(self.kept)):
            raise SiteFault(f"A generated input doesn't fit on the disk of {self.folder}.")
        self.spilled = self.spilled or OnDisk.temporary(self.folder)
        file = self.spilled.path.open("ab")
        file.write(self.kept)
        self.kept.clear()
        return file


def taken(path: Path, folder: Path) -> Content:
    """What a run wrote to `path`. A large file is moved to `folder`."""
    with path.open("rb") as file:
        if path.stat().st_size <= MAX_OUTPUT_IN_MEMORY:
            return file.read()
        flush(file)
    kept = OnDisk.temporary(folder)
    path.rename(kept.path)
    return kept


def start(content: Content, size: int = MB) -> bytes:
    """All of what is in memory, or the first `size` bytes of a file."""
    if isinstance(content, bytes):
        return content
    with content.path.open("rb") as file:
        return file.read(size)


def has_room(folder: Path, size: int) -> bool:
    return shutil.disk_usage(folder).free >= size + DISK_RESERVE


def flush(file: BinaryIO) -> None:
    """Otherwise the kernel would write the file out during somebody's timed run."""
    file.flush()
    os.fsync(file.fileno())
