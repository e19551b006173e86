"""The ranking rules. The portal and `gridchallenge verify` both use this module, which needs no Django."""

from __future__ import annotations  # A starter kit carries this module, for Python 3.9.

import bisect
import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

# The version of these rules. Results that were published under an earlier version keep their ranks.
RULES = 2
LIVE_ROUNDS = 5
CONFIRM_UNDER_PERCENT = 10  # A smaller gain on a team's best may be luck.
NOMINEE_PERCENT = 5  # How much slower than a team's best its latest entry may be, and still be its nominee.
FINAL_ROUNDS = 10
WINS_NEEDED = 9
MARGIN_PERCENT = 2
TIE_PERCENT = 5
TICKS_PER_SECOND = 10**9  # A harness may report nanoseconds. Whole numbers keep the 2% boundary exact.

Ticks = tuple[int, ...]


class Measured(NamedTuple):
    time: int  # What it is ordered by. In half ticks, since a median may lie between two.
    rounds: Ticks


@dataclass(frozen=True)
class Place(Generic[K]):
    key: K
    rank: int
    tied: bool


def median(times: Sequence[float]) -> float:
    return _twice_median(_ticks(times)) / (2 * TICKS_PER_SECOND)


def live_rounds(*, confirming: bool) -> int:
    return 2 * LIVE_ROUNDS if confirming else LIVE_ROUNDS


def needs_confirming(seconds: float, best: float | None) -> bool:
    """Whether an entry has to be measured again before it may replace its team's `best`."""
    if best is None:
        return False
    ours, theirs = _half_ticks(seconds), _half_ticks(best)
    return (100 - CONFIRM_UNDER_PERCENT) * theirs < 100 * ours < 100 * theirs


def interleaved(
    times: Mapping[K, Sequence[float]], rules: int = RULES, seconds: Mapping[K, float] | None = None
) -> list[Place[K]]:
    """Rank a promotion or final. Each entry's times are in the rounds' order.

    `seconds` orders the entries. With several cases it combines their medians, so it isn't that of `times`.
    """
    rounds = {key: _all_rounds(own) for key, own in times.items()}
    seconds = seconds or {key: median(own) for key, own in times.items()}
    ranks = _RANKS[rules](tuple(Measured(_half_ticks(seconds[key]), rounds[key]) for key in times))
    return _places(dict(zip(times, ranks, strict=True)), seconds)


def by_time(seconds: Mapping[K, float]) -> list[Place[K]]:
    """Rank a live board: a rank is 1 plus the number of lower times."""
    ordered = sorted(seconds.values())
    return _places({key: bisect.bisect_left(ordered, time) + 1 for key, time in seconds.items()}, seconds)


def _places(ranks: Mapping[K, int], seconds: Mapping[K, float]) -> list[Place[K]]:
    sharing = Counter(ranks.values())
    order = sorted(ranks, key=lambda key: (ranks[key], seconds[key]))
    return [Place(key, ranks[key], sharing[ranks[key]] > 1) for key in order]


def _by_median(entries: tuple[Measured, ...]) -> tuple[int, ...]:
    """Going down the medians, an entry shares the rank above only if it ties with that rank's leader."""
    ranks: dict[Measured, int] = {}
    leaders: list[Measured] = []
    rank = ahead = 0
    # Entries with equal medians are ranked together, so that their order in the input decides nothing.
    for _, group in itertools.groupby(sorted(entries), key=lambda entry: entry.time):
        equals = list(group)
        if not (leaders and all(_is_tie(leader, one) for leader in set(leaders) for one in set(equals))):
            leaders, rank = equals, ahead + 1
        ranks |= dict.fromkeys(equals, rank)
        ahead += len(equals)
    return tuple(ranks[entry] for entry in entries)


@functools.lru_cache(maxsize=16)  # Every pair is compared, and every view of a board ranks it again.
def _by_defeats(entries: tuple[Measured, ...]) -> tuple[int, ...]:
    """Version 1: an entry's rank is 1 plus the number of entries that beat it."""
    return tuple(1 + sum(_beats(theirs, ours) for theirs in entries) for ours in entries)


_RANKS: dict[int, Callable[[tuple[Measured, ...]], tuple[int, ...]]] = {1: _by_defeats, 2: _by_median}


def _is_tie(leader: Measured, other: Measured) -> bool:
    return not (_is_faster(leader, other, TIE_PERCENT) or _beats(leader, other))


def _beats(ours: Measured, theirs: Measured) -> bool:
    """Whether `ours` wins at least 9 of the 10 shared rounds, with a median that is over 2% lower."""
    wins = sum(map(operator.lt, ours.rounds, theirs.rounds))
    return wins >= WINS_NEEDED and _is_faster(ours, theirs, MARGIN_PERCENT)


def _is_faster(ours: Measured, theirs: Measured, by_over_percent: int) -> bool:
    return 100 * ours.time < (100 - by_over_percent) * theirs.time


def _all_rounds(times: Sequence[float]) -> Ticks:
    if len(times) != FINAL_ROUNDS:
        raise ValueError(f"An entry has {len(times)} rounds, not {FINAL_ROUNDS}.")
    return _ticks(times)


def _ticks(times: Sequence[float]) -> Ticks:
    return tuple(round(time * TICKS_PER_SECOND) for time in times)


def _half_ticks(seconds: float) -> int:
    return round(seconds * 2 * TICKS_PER_SECOND)


def _twice_median(ticks: Ticks) -> int:
    ordered = sorted(ticks)
    return ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]
