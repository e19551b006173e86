"""Shares a worker's threads out, so that slow sites, judging and mail can't starve one another.

A task whose lane is full ends at once. Its row stays due, and the next sweep sends it again.
"""

import contextlib
import threading
from collections.abc import Iterator

# The sites' threads mostly wait, and a site that hangs holds up to three.
WIDTHS = {"sites": 44, "judging": 6, "mail": 2, "webhooks": 2}
THREADS = sum(WIDTHS.values()) + 4  # The rest are for the sweep, and for tasks that find their lane full.
_free = {name: threading.BoundedSemaphore(width) for name, width in WIDTHS.items()}


def of(task_name: str) -> str:
    if task_name == "testbed.post_webhook":
        return "webhooks"
    return {"accounts": "mail", "testbed": "sites"}.get(task_name.partition(".")[0], "judging")


@contextlib.contextmanager
def entered(task_name: str) -> Iterator[bool]:
    """Yield whether the task has a place in its lane."""
    lane = _free[of(task_name)]
    has_place = lane.acquire(blocking=False)
    try:
        yield has_place
    finally:
        if has_place:
            lane.release()
