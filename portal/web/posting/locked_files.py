"""Small, short-lived files with which the web processes share data and exclude each other.

Each file is named and encrypted with a secret that only the browser has, so the disk reveals nothing that was
sent. The database would not do, since a request may be waiting for its write lock. On a full disk, nothing is
stored.
"""

import base64
import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac

from accounts.core import disk

MAX_BYTES = 512 * 1024
SMALL_BYTES = 16 * 1024  # Files up to this size may use the disk's reserve, as small database writes do.
SWEPT_AFTER_SECONDS = 900


class LockedFile:
    def __init__(self, file: BinaryIO | None, key: bytes) -> None:
        self._file, self._cipher = file, Fernet(base64.urlsafe_b64encode(key))

    def read(self) -> Any:
        """The stored value, or None if there is none or it has expired."""
        try:
            expiry, value = json.loads(self._cipher.decrypt(self._file.read() if self._file else b""))
        except InvalidToken:
            return None
        return value if time.time() < expiry else None

    def put(self, value: Any, seconds: float) -> None:
        content = self._cipher.encrypt(json.dumps([time.time() + seconds, value]).encode())
        if self._file and len(content) <= MAX_BYTES:
            with contextlib.suppress(OSError):
                if len(content) > SMALL_BYTES:
                    disk.require_room(len(content))
                self._file.truncate(0)
                self._file.write(content)


@contextlib.contextmanager
def opened(secret: str) -> Iterator[LockedFile]:
    """Open and lock the secret's file, waiting for any request that has it. A dead process loses its lock."""
    name, key = (salted_hmac(f"locked file {use}", secret, algorithm="sha256") for use in ("name", "key"))
    path = _folder() / name.hexdigest()
    file = _locked(path)
    try:
        yield LockedFile(file, key.digest())
    finally:
        if file:
            with file:
                if not os.fstat(file.fileno()).st_size:
                    path.unlink(missing_ok=True)


def sweep() -> None:
    for path in _folder().glob("*"):
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - SWEPT_AFTER_SECONDS:
                path.unlink()


def _folder() -> Path:
    return Path(settings.DATA_DIR, "cache", "lockers")


def _locked(path: Path) -> BinaryIO | None:
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        while True:
            file = path.open("a+b", buffering=0)
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink:
                file.seek(0)
                return file
            file.close()  # The request before us left it empty, and removed it.
    return None
