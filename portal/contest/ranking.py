"""The ranking rules. The portal and `gridchallenge verify` both use this module, which needs no Django."""

import bisect
import functools
import operator
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

LIVE_ROUNDS = 5
FINAL_ROUNDS = 10
WINS_NEEDED = 9
MARGIN_PERCENT = 2
TICKS_PER_SECOND = 1_000_000  # The runner reports microseconds. Whole numbers keep the 2% boundary exact.

Ticks = tuple[int, ...]


@dataclass(frozen=True)
class Place(Generic[K]):
    key: K
    rank: int
    tied: bool


def median(times: Sequence[float]) -> float:
    return _twice_median(_ticks(times)) / (2 * TICKS_PER_SECOND)


def beats(ours: Sequence[float], theirs: Sequence[float]) -> bool:
    """Whether `ours` wins at least 9 of the 10 shared rounds, with a median that is over 2% lower."""
    return _interleaved_ranks((_all_rounds(ours), _all_rounds(theirs)))[1] > 1


def interleaved(times: Mapping[K, Sequence[float]]) -> list[Place[K]]:
    """Rank is 1 plus the number of entries that beat one. Each entry's times are in the rounds' order."""
    ranks = _interleaved_ranks(tuple(_all_rounds(rounds) for rounds in times.values()))
    return _places(dict(zip(times, ranks, strict=True)), {key: median(times[key]) for key in times})


def by_time(seconds: Mapping[K, float]) -> list[Place[K]]:
    """The live order: rank is 1 plus the number of lower times."""
    ordered = sorted(seconds.values())
    return _places({key: bisect.bisect_left(ordered, time) + 1 for key, time in seconds.items()}, seconds)


def _places(ranks: Mapping[K, int], seconds: Mapping[K, float]) -> list[Place[K]]:
    sharing = Counter(ranks.values())
    order = sorted(ranks, key=lambda key: (ranks[key], seconds[key]))
    return [Place(key, ranks[key], sharing[ranks[key]] > 1) for key in order]


@functools.lru_cache(maxsize=16)  # Every pair is compared, and each reader of a board asks again.
def _interleaved_ranks(entries: tuple[Ticks, ...]) -> tuple[int, ...]:
    field = [(rounds, _twice_median(rounds)) for rounds in entries]
    return tuple(
        1
        + sum(
            100 * their_median < (100 - MARGIN_PERCENT) * our_median
            and sum(map(operator.lt, theirs, ours)) >= WINS_NEEDED
            for theirs, their_median in field
        )
        for ours, our_median in field
    )


def _all_rounds(times: Sequence[float]) -> Ticks:
    if len(times) != FINAL_ROUNDS:
        raise ValueError(f"An entry has {len(times)} rounds, not {FINAL_ROUNDS}.")
    return _ticks(times)


def _ticks(times: Sequence[float]) -> Ticks:
    return tuple(round(time * TICKS_PER_SECOND) for time in times)


def _twice_median(ticks: Ticks) -> int:
    ordered = sorted(ticks)
    return ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]
