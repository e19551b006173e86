"""Write, await and remove files safely."""

from __future__ import annotations

import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from ..faults import ClockLost, SiteFault

POLL_SECONDS = 0.05
Member = tuple[str, int, bytes]  # A path, its mode, and its content or where it links to.


def write_json(path: Path, content: object, *, durable: bool = False) -> None:
    """Replace `path` in one step, so that a reader never sees half of it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with draft.open("w") as file:
        json.dump(content, file)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)


def await_json(path: Path, is_too_late: Callable[[], bool], message: str) -> Any:
    """Read a file that another machine is going to write. `message` is the fault if it never comes."""
    while not is_too_late():
        with suppress(OSError, ValueError):
            os.listdir(path.parent)  # Makes NFS forget that the file was missing.
            return json.loads(path.read_bytes())
        time.sleep(POLL_SECONDS)
    raise SiteFault(message)


def write_tree(folder: Path, members: Iterable[Member]) -> None:
    """Write what a build left. Nothing is written through a link: a parent must be a folder made here."""
    folder.mkdir(parents=True)
    made = {PurePosixPath()}
    for name, mode, content in members:
        relative = PurePosixPath(name)
        if relative.parent not in made or relative.name in ("", ".."):
            raise ClockLost("The clock reported a file outside the build's folder.")
        path = folder / relative
        if stat.S_ISDIR(mode):
            path.mkdir()
            made.add(relative)
        elif stat.S_ISLNK(mode):
            path.symlink_to(os.fsdecode(content))
        else:
            with path.open("xb") as file:
                file.write(content)
            path.chmod(0o700 if mode & stat.S_IXUSR else 0o600)


def read_tree(folder: Path, prefix: str = "") -> list[Member]:
    """What `write_tree` needs to make a copy. No link is followed."""
    members = []
    for path in folder.iterdir():
        name, mode = prefix + path.name, path.lstat().st_mode
        if stat.S_ISDIR(mode):
            members += [(name, mode, b""), *read_tree(path, f"{name}/")]
        else:
            content = os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else path.read_bytes()
            members.append((name, mode, content))
    return members


def allows_programs(folder: Path) -> bool:
    """Hardened sites mount /tmp or homes noexec, and a sandbox inherits that."""
    return not os.statvfs(folder).f_flag & os.ST_NOEXEC


def is_in_memory(path: Path) -> bool:
    device = path.stat().st_dev
    wanted = b"%d:%d" % (os.major(device), os.minor(device))
    mounts = Path("/proc/self/mountinfo").read_bytes().splitlines()
    return any(line.split()[2] == wanted and b" - tmpfs " in line for line in mounts)


def remove(folder: Path) -> None:
    """Remove a tree, even one in which a program has taken away its own permissions."""
    for parent, children, _ in os.walk(folder):
        for child in children:
            path = Path(parent, child)
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
