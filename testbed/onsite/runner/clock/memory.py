"""Add up a program's memory, however it is held.

A shared anonymous mapping keeps its pages when no process has them mapped, and then only the node's count
of shared memory shows them. That count covers every account, so the program is charged only for what
appeared while it ran and disappeared when it ended.
"""

import os
import time

from . import buffers, procfs

MB = 1024 * 1024
FILE_BYTES, SEMAPHORE_BYTES = 1024, 64  # What the kernel keeps for each.
FILL_RATE = 4096 * MB  # About the most that one CPU can take from the kernel in a second.
MIN_CHECK_SECONDS, MIN_CHECK_SECONDS_IF_STEADY = 0.001, 0.005
MAX_BUFFER_PAUSE = 0.1  # Between two counts of the buffers.
MAX_SECONDS_OVER = 0.1  # How long a program may seem to be over its limit before it is stopped.


class Meter:
    def __init__(
        self, limit: int, filesystems: list[int], *, network: str, counts_files: bool = True, lent: int = 0
    ) -> None:
        self.limit, self.filesystems, self.network = limit, filesystems, network
        self.counts_files = counts_files  # Whether the pages of mapped files on disk count.
        self.lent = lent  # The size of inputs on a file system in memory. Mapped, they look like its own.
        self.cpus = len(os.sched_getaffinity(0))
        self.peak = 0
        # The node's use at the last sample, and the least shared memory that others were seen to hold.
        self.node_used, self.others_shared = _node()
        self.headroom = limit
        self.last_checked, self.is_growing = self.node_used, True
        self.buffered, self.buffers_due = 0, 0.0
        self.shares_anonymously = False
        self.most = 0  # The most that the program may have held at the last sample.
        self.over_since, self.is_lasting = 0.0, False

    def sample(self, processes: list[procfs.Process]) -> None:
        self.node_used, node_shared = _node()
        named, kernel = self._outside(processes)
        node_shared_after = _node()[1]
        self.others_shared = min(self.others_shared, max(node_shared, node_shared_after) - named)
        grown = min(node_shared, node_shared_after) - self.others_shared
        if grown > named + MB and not self.shares_anonymously:
            self.shares_anonymously = any(process.shares_anonymously() for process in processes)
        possible = grown if self.shares_anonymously else 0

        def add_up(parts: list[tuple[int, int]]) -> tuple[int, int]:
            """Lower and upper bounds of the program's memory. Both count mapped files and segments."""
            private = kernel + sum(own for own, _ in parts)
            certain = private + max(named, sum(shared for _, shared in parts) - self.lent)
            return certain, max(certain, private + possible)

        certain, most = add_up([process.resident(self.counts_files) for process in processes])
        if most > self.limit:
            shares = [process.proportional(self.counts_files) for process in processes]
            certain, most = add_up(shares)
        if most > self.limit:  # Memory that moved while it was being counted was counted twice.
            later = [process.resident_now(self.counts_files) for process in processes]
            shares = [(min(one[0], two[0]), min(one[1], two[1])) for one, two in zip(shares, later)]
            self.buffers_due = 0.0
            named, kernel = map(min, zip((named, kernel), self._outside(processes)))
            possible = min(possible, _node()[1] - self.others_shared)
            certain, most = add_up(shares)
        self.peak = max(self.peak, certain)
        self.most, self.headroom = most, max(self.limit - most, MB)
        self.over_since = (self.over_since or time.monotonic()) if most > self.limit else 0.0
        self.is_lasting = 0 < self.over_since < time.monotonic() - MAX_SECONDS_OVER

    @property
    def seems_over(self) -> bool:
        """Whether the upper bound is far over the limit, or has been over it for long.

        A brief, small excess proves nothing: the node's count is rough, and others' memory comes and goes.
        """
        return self.is_lasting or self.most > self.limit + max(self.limit // 4, 16 * MB)

    def settle(self) -> None:
        """Once the program has gone, the shared memory that is left can't have been its own."""
        left = _node()[1] - self._outside([])[0] - self.others_shared
        self.peak = max(self.peak, self.most - max(left, 0))

    def safe_seconds(self) -> float:
        """How long the program needs to reach its limit."""
        shortest = MIN_CHECK_SECONDS if self.is_growing else MIN_CHECK_SECONDS_IF_STEADY
        return max(self.headroom / (self.cpus * FILL_RATE), shortest)

    def may_be_over(self) -> bool:
        """A quick check of the node's totals, which costs far less than a sample."""
        used = _node()[0]
        self.last_checked, self.is_growing = used, used > self.last_checked
        return used - self.node_used > self.headroom

    def _outside(self, processes: list[procfs.Process]) -> tuple[int, int]:
        """The shared memory in files and segments, mapped or not, and what the kernel holds for it."""
        named, files = procfs.stored(self.filesystems)
        if time.monotonic() >= self.buffers_due:  # Buffers are slow to count, and most programs have none.
            before = time.process_time()
            self.buffered = buffers.unread_bytes(processes, self.network)
            pause = min(500 * (time.process_time() - before), MAX_BUFFER_PAUSE)
            self.buffers_due = time.monotonic() + pause
        kernel = files * FILE_BYTES + self.buffered
        if os.getpid() == 1:
            named += procfs.system_v("shm", b"rss", b"swap")
            kernel += procfs.system_v("sem", b"nsems") * SEMAPHORE_BYTES
        return named, kernel


def _node() -> tuple[int, int]:
    """The memory that all the node's programs hold, and the part of it that is shared."""
    text = procfs.read_if_there("/proc/meminfo")
    shared = procfs.size(text, b"Shmem")
    return shared + procfs.size(text, b"AnonPages", b"PageTables"), shared
