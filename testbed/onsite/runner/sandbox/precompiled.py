"""Write modules as .pyc files. Given sources, a read-only sandbox would compile them at every start."""

from __future__ import annotations

import functools
import importlib.util
import marshal
import pkgutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


@functools.cache
def compiled(package: str, module: str) -> bytes:
    with suppress(OSError):  # The front end has usually compiled the runner, perhaps with another Python.
        ready = pkgutil.get_data(package, f"{module}.pyc") or b""
        if ready.startswith(importlib.util.MAGIC_NUMBER):
            return ready
    header = importlib.util.MAGIC_NUMBER + bytes(12)  # No flags, and no source to compare with.
    source = pkgutil.get_data(package, f"{module}.py") or b""
    return header + marshal.dumps(compile(source, f"{module}.py", "exec", dont_inherit=True))


def install(folder: Path, package: str, modules: Iterable[str]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for module in modules:
        if not (path := folder / f"{module}.pyc").exists():
            path.write_bytes(compiled(package, module))
    return folder
