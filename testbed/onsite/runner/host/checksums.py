"""A data set's checksum and size, the same on its author's machine, on the portal and on a site."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

MB = 1024 * 1024
REPORT_EVERY = 64 * MB
Listing = dict[Path, os.stat_result]


class Unfit(Exception):
    """The message says why this can't be a data set."""


def listing(root: Path) -> Listing:
    """`root` and all that is in it. A link would lead elsewhere in a sandbox, so none is allowed inside."""
    found, waiting = {}, [root.resolve()]
    while waiting:
        path = waiting.pop()
        found[path] = status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            waiting += path.iterdir()
        elif stat.S_ISLNK(status.st_mode):
            raise Unfit(f"{path} is a link. Put what it points to in its place.")
        elif not stat.S_ISREG(status.st_mode):
            raise Unfit(f"{path} is neither a file nor a folder.")
    return found


def files(found: Listing) -> list[Path]:
    return sorted((path for path, status in found.items() if stat.S_ISREG(status.st_mode)), key=os.fsencode)


def size_mb(found: Listing) -> int:
    return max(1, -(-sum(found[path].st_size for path in files(found)) // MB))


def checksum(found: Listing, report: Callable[[int], object] = id) -> str:
    """A file's SHA-256. For a folder, that of a line `SHA256  NAME` for each file, in the names' order."""
    root, whole, done = next(iter(found)), hashlib.sha256(), 0
    for path in files(found):
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while chunk := file.read(MB):
                digest.update(chunk)
                if (done := done + len(chunk)) % REPORT_EVERY < len(chunk):
                    report(done)
        if path == root:
            return digest.hexdigest()
        whole.update(f"{digest.hexdigest()}  ".encode() + os.fsencode(path.relative_to(root)) + b"\n")
    return whole.hexdigest()
