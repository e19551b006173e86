"""Whose turn it is. Parties take turns, and each party's jobs keep their order."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Protocol, TypeVar


class Waiting(Protocol):
    @property
    def party(self) -> str: ...


W = TypeVar("W", bound=Waiting)


def in_turn(waiting: Iterable[W], on_site: Mapping[str, int], last_served: Mapping[str, float]) -> list[W]:
    """Order jobs that are given oldest first.

    A party that has fewer jobs on the site goes first, and then the one that was served longer ago.
    """
    ahead = Counter(on_site)
    turns = []
    for age, job in enumerate(waiting):
        turns.append(((ahead[job.party], last_served.get(job.party, 0), age), job))
        ahead[job.party] += 1
    return [job for _, job in sorted(turns, key=lambda turn: turn[0])]
