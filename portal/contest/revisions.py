"""Lets a process keep a live board for as long as nothing on it has changed.

A change draws a new `Problem.revision` in its own transaction, and each reading starts by fetching the
revision. So whoever has seen a verdict sees it on the board, whichever process answers.
"""

import functools
import threading
import uuid
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from django.db.models.signals import post_delete, post_save, pre_save
from django.dispatch import receiver

from accounts.models import Team
from portal.contest.models import Disqualification, Problem, Submission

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
    """Call this before reading what goes into it, which is then no older than its revision."""
    revision = Problem.objects.values_list("revision", flat=True).get(pk=problem.pk)
    kept = _kept(problem.pk)
    for old in kept.copy().keys() - {revision}:
        kept.pop(old, None)
    return kept.setdefault(revision, Memo())


@functools.lru_cache(maxsize=16)
def _kept(problem: int) -> dict[uuid.UUID, Memo]:
    return {}


@receiver(pre_save, sender=Problem)
def _problem_saved(instance: Problem, **_: Any) -> None:
    instance.revision = uuid.uuid4()  # Saving a copy that was read earlier must not bring its revision back.


@receiver([post_save, post_delete], sender=Submission)
def _entry_saved(instance: Submission, created: bool = False, **_: Any) -> None:
    if instance.seconds is not None or not created:
        Problem.objects.filter(pk=instance.problem_id).update(revision=uuid.uuid4())


# Before as well: an upload locks the problem and then the team, and the other order could deadlock.
@receiver([pre_save, post_save], sender=Team)
@receiver([pre_save, post_save, post_delete], sender=Disqualification)
def _team_changed(instance: Team | Disqualification, **_: Any) -> None:
    if team := instance.pk if isinstance(instance, Team) else instance.team_id:
        entered = Submission.objects.filter(team=team).values("problem")
        Problem.objects.filter(pk__in=entered).update(revision=uuid.uuid4())
