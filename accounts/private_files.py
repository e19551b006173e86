"""Files that only the portal's own user may read, written whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def writing(path: Path, *, replace: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path`, on disk and at mode 0600, when the block ends without an error."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if replace:
            os.replace(draft, path)
        else:
            with contextlib.suppress(FileExistsError):
                os.link(draft, path)
        _sync_folder(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


def read_or_create(path: Path, create: Callable[[], bytes]) -> bytes:
    """Return a secret, making it first if need be. Processes that race all get the same one."""
    if not path.exists():
        with writing(path, replace=False) as file:
            file.write(create())
    return path.read_bytes()


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
