"""Long work in short transactions, so that a revocation or an upload never waits for the whole of it."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from django.db import connection, transaction

from accounts.core import work

T = TypeVar("T")

BATCH_SECONDS = 0.15
# SQLite keeps no queue: a writer that waits tries again every 0.1 s, and has to find the lock free.
PAUSE_SECONDS = 0.11
_pause_lock = threading.Lock()


def in_batches(items: Iterable[T], save: Callable[[Iterator[T]], object]) -> None:
    """Call `save` with as many items as it handles in BATCH_SECONDS, each batch in a new transaction.

    Other writers run between batches, so `save` must take its locks and read its inputs each time. A crash
    keeps the earlier batches, so repeating the whole call must be harmless.
    """
    left, is_first = deque(items), True
    while left:
        needs_pause = not is_first and connection.vendor == "sqlite" and not connection.in_atomic_block
        with (
            _after_a_pause() if needs_pause else contextlib.nullcontext(),
            work.in_bulk(),
            transaction.atomic(),
        ):
            save(_batch(left))
        is_first = False


@contextlib.contextmanager
def _after_a_pause() -> Iterator[None]:
    with _pause_lock:  # Otherwise several bulk writers would fill one another's pauses.
        time.sleep(PAUSE_SECONDS)
        yield


def _batch(left: deque[T]) -> Iterator[T]:
    end = time.monotonic() + BATCH_SECONDS
    yield left.popleft()
    while left and time.monotonic() < end:
        yield left.popleft()
