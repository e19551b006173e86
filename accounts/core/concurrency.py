"""Divides a worker's threads among groups of tasks, so that no group can starve another.

A task whose group has no free thread ends at once. Its row stays due, so it is sent again within a second.
"""

import contextlib
import threading
from collections.abc import Iterator

# Tasks for sites mostly wait for SSH, and a site that hangs blocks up to three threads.
LIMITS = {"sites": 44, "judging": 6, "mail": 2, "webhooks": 2}
THREADS = sum(LIMITS.values()) + 4  # The rest run periodic tasks, and tasks whose group is full.
_free = {group: threading.BoundedSemaphore(limit) for group, limit in LIMITS.items()}


@contextlib.contextmanager
def thread_of(group: str) -> Iterator[bool]:
    """Yield whether the group had a free thread."""
    was_free = _free[group].acquire(blocking=False)
    try:
        yield was_free
    finally:
        if was_free:
            _free[group].release()
