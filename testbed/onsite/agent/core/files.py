"""File operations that are safe to interrupt."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
import time
from collections.abc import Iterator


def read(path: str) -> bytes:
    """Return the content of one of root's files; a missing one is empty."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError:
        return b""


def replace(path: str, content: bytes, mode: int, *, like: str | None = None, durable: bool = True) -> None:
    """Put a new file at `path` in one step. A symlink there is replaced, not followed."""
    folder, name = os.path.split(path)
    temporary = f"{folder}/.{name}.gridchallenge-new"
    remove(temporary)
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(file.fileno(), mode)
            if like:
                _copy_attributes(like, file.fileno())
            if durable:
                os.fsync(file.fileno())
        os.rename(temporary, path)
    except OSError as error:
        remove(temporary)
        raise OSError(error.errno, error.strerror, path) from None


def rewrite(path: str, content: bytes, mode: int = 0o644) -> None:
    """Replace one of the site's own files, keeping its owner, mode, ACL, label and any link to it."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), 0o755, exist_ok=True)
    replace(path, content, mode, like=path if os.path.exists(path) else None)


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


@contextlib.contextmanager
def locked(path: str, seconds: float) -> Iterator[None]:
    """Hold the kind of lock that lckpwdf(3) takes. The kernel drops it if we are killed."""
    deadline = time.monotonic() + seconds
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        while True:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except (BlockingIOError, PermissionError):
                if time.monotonic() > deadline:
                    raise LockHeld(f"Another program has held {path} for {seconds:g} s.") from None
                time.sleep(0.02)
        yield


class LockHeld(OSError):
    pass


@contextlib.contextmanager
def as_user(uid: int, gid: int) -> Iterator[None]:
    """Touch files with only that user's rights.

    Whatever they have put in their home then leads nowhere that they couldn't go themselves, and it works
    on NFS with root squashed. The real uid stays 0, so they can't signal us. Not for use with threads.
    """
    try:
        os.setegid(gid)
        os.seteuid(uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)


def _copy_attributes(source: str, descriptor: int) -> None:
    status = os.stat(source)
    os.fchown(descriptor, status.st_uid, status.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
    for name in ("security.selinux", "system.posix_acl_access"):
        try:
            value = os.getxattr(source, name)
        except OSError:
            continue
        os.setxattr(descriptor, name, value)
