"""Make an input on disk equally warm or equally cold for every run, whatever the run before it did."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterable
from pathlib import Path

from ..job import MB
from . import cgroups
from .contents import Content, OnDisk

MAP_POPULATE = 0x8000  # Python names it from 3.10.
SPARE_MEMORY = 512 * MB
MAX_HELD = 64  # Each mapping keeps a descriptor open.


class PageCache:
    def __init__(self) -> None:
        # No entry can evict a page that the runner has mapped, so these files needn't be read again.
        self.held: dict[Path, mmap.mmap] = {}

    def prepare(self, given: Iterable[Content], run_memory: int) -> str:
        """Return "warm" if the inputs on disk fit in memory beside the run's, "cold" if not, or else ""."""
        inputs = [content for content in given if isinstance(content, OnDisk)]
        paths = [path for one in inputs for path in one.files if path.stat().st_size]
        is_warm = fits(sum(one.size for one in inputs), run_memory)
        stays_mapped = all(one.stays_mapped for one in inputs)
        for path in self.held.keys() - (paths if is_warm else []):
            self.held.pop(path).close()
        for path in paths:
            if path in self.held:
                continue
            with path.open("rb") as file:
                if not is_warm:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                    continue
                if not stays_mapped:
                    _read_through(file.fileno())
                    continue
                mapping = mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | MAP_POPULATE, mmap.PROT_READ)
            if len(self.held) < MAX_HELD:
                self.held[path] = mapping
        return ("warm" if is_warm else "cold") if inputs else ""


def fits(size: int, run_memory: int) -> bool:
    return size + run_memory + SPARE_MEMORY <= _memory()


def _read_through(descriptor: int) -> None:
    with open(os.devnull, "wb") as nowhere:
        while os.sendfile(nowhere.fileno(), descriptor, None, 1 << 30):
            pass


def _memory() -> int:
    """What the job may use. What is free just now would differ from one entry to the next."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(installed, cgroups.allowance() or installed)
