"""Lets a process keep a live board for as long as nothing on it has changed.

A change draws a new revision in its own transaction (see `triggers`), and each reading starts by fetching
the revision. So whoever has seen a verdict sees it on the board, whichever process answers.
"""

import functools
import threading
import uuid
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from portal.contest.boards import triggers
from portal.contest.models import BoardRevision, Problem

T = TypeVar("T")


class Memo:
    """What has been worked out from one revision. Threads share the values, so nobody may change them."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._values:
            with self._lock:  # After a verdict, every reader would otherwise do the same work at once.
                if key not in self._values:
                    self._values[key] = make()
        value: T = self._values[key]
        return value


def memo(problem: Problem) -> Memo:
    """Call this before reading the rows for the memo, so that they are no older than its revision."""
    rows = BoardRevision.objects.filter(problem_id=problem.pk, team_id=BoardRevision.WHOLE)
    revision = frozenset(rows.exclude(source=triggers.VERDICTS).values_list("revision", flat=True))
    kept = _kept(problem.pk)
    for old in kept.copy().keys() - {revision}:
        kept.pop(old, None)
    return kept.setdefault(revision, Memo())


@functools.lru_cache(maxsize=32)
def _kept(problem: int) -> dict[frozenset[uuid.UUID], Memo]:
    return {}
