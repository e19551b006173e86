"""The ranking rules. The portal and `gridchallenge verify` both use this module, which needs no Django."""

from __future__ import annotations  # A starter kit carries this module, for Python 3.9.

import bisect
import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

# The version of these rules. Results that were published under an earlier version keep their ranks.
RULES = 3
LIVE_ROUNDS = 5
CONFIRM_UNDER_PERCENT = 10  # A smaller gain on a team's best may be luck.
NOMINEE_PERCENT = 5  # How much slower than a team's best its latest entry may be, and still be its nominee.
FINAL_ROUNDS = 10
FURTHER_ROUNDS = 40
PLACES = 3  # The places that matter, unless a promotion says how many teams go on.
MOST_CONTENDERS = 10
MOST_WITH_EQUALS = 20  # With those whose time equals that of the first or the last of them.
CLEAR_PERCENT = 10  # A lead that needs no further rounds.
CHANCE_PER_MILLE = 11  # How seldom chance may give an entry the wins that beat its equal.
MARGIN_PERCENT = 2
TIE_PERCENT = 5
TICKS_PER_SECOND = 10**9  # A harness may report nanoseconds. Whole numbers keep the 2% boundary exact.

Ticks = tuple[int, ...]


class Timed(NamedTuple):
    seconds: float  # With several cases this combines their medians, so it isn't the median of `times`.
    times: Sequence[float]  # In the rounds' order.


class Lead(NamedTuple):
    """How an entry compares with one that is no faster, in the same rounds."""

    percent: float  # How much lower its time is.
    wins: int
    is_wide: bool  # That alone parts them.
    has_margin: bool
    has_wins: bool

    @property
    def is_tie(self) -> bool:
        return not (self.is_wide or (self.has_margin and self.has_wins))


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


@functools.lru_cache
def wins_needed(rounds: int) -> int:
    """9 of 10, or 28 of 40. With under 7 rounds, it is more than there are."""
    outcomes = itertools.accumulate(math.comb(rounds, losses) for losses in range(rounds + 1))
    return rounds + 1 - sum(1000 * count <= CHANCE_PER_MILLE * 2**rounds for count in outcomes)


def lead(ours: Timed, theirs: Timed) -> Lead:
    return _lead(_measured(ours), _measured(theirs))


def contenders(
    first: Mapping[K, Timed], promoted: int | None = None, *, most: int = MOST_WITH_EQUALS
) -> list[K]:
    """Who gets further rounds: a stretch of the order around the places that matter, if one is in doubt.

    Equal times at its edge join it if that makes no more than `most`.
    """
    order = sorted(first, key=lambda key: first[key].seconds)
    entries, count = [_measured(first[key]) for key in order], len(order)
    cuts = [promoted] if promoted else range(1, PLACES + 1)
    doubts = [
        (above, below)
        for cut in cuts
        for above in range(max(0, cut - MOST_CONTENDERS + 1), cut)
        for below in range(cut, min(count, above + MOST_CONTENDERS))
        if not _is_clear(entries[above], entries[below])
    ]
    if not doubts:
        return []
    start, end = min(above for above, _ in doubts), max(below for _, below in doubts) + 1
    while end - start > MOST_CONTENDERS:
        start, end = (start + 1, end) if cuts[0] - start > end - cuts[0] else (start, end - 1)
    # Equal times are in or out together, so that their order in the input decides nothing.
    times = [entry.time for entry in entries]
    if (wider := bisect.bisect_right(times, times[end - 1])) - start <= most:
        end = wider
    if end - (wider := bisect.bisect_left(times, times[start])) <= most:
        start = wider
    while start < end < count and times[end - 1] == times[end]:
        end -= 1
    while 0 < start < end and times[start - 1] == times[start]:
        start += 1
    return order[start:end] if any(start < cut < end for cut in cuts) else []


def interleaved(
    first: Mapping[K, Timed], further: Mapping[K, Timed] | None = None, rules: int = RULES
) -> list[Place[K]]:
    """Rank a promotion or final. The contenders keep their stretch of the order, and `further` orders it."""
    further = further or {}
    edge = min((first[key].seconds for key in further), default=math.inf)
    ahead = {key: one for key, one in first.items() if one.seconds < edge}
    behind = {key: one for key, one in first.items() if key not in ahead and key not in further}
    ranks: dict[K, int] = {}
    for part in (ahead, further, behind):
        if len({len(one.times) for one in part.values()}) > 1:
            raise ValueError("entries have different numbers of rounds")
        own, before = _RANKS[rules](tuple(map(_measured, part.values()))), len(ranks)
        ranks |= {key: before + rank for key, rank in zip(part, own, strict=True)}
    return _places(
        {key: ranks[key] for key in first}, {key: further.get(key, first[key]).seconds for key in first}
    )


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
        if not (leaders and all(_lead(leader, one).is_tie for leader in set(leaders) for one in set(equals))):
            leaders, rank = equals, ahead + 1
        ranks |= dict.fromkeys(equals, rank)
        ahead += len(equals)
    return tuple(ranks[entry] for entry in entries)


@functools.lru_cache(maxsize=16)  # Every pair is compared, and every view of a board ranks it again.
def _by_defeats(entries: tuple[Measured, ...]) -> tuple[int, ...]:
    """Version 1: an entry's rank is 1 plus the number of entries that beat it."""
    return tuple(1 + sum(_beats(theirs, ours) for theirs in entries) for ours in entries)


_RANKS: dict[int, Callable[[tuple[Measured, ...]], tuple[int, ...]]] = {
    1: _by_defeats,
    2: _by_median,
    3: _by_median,  # It adds the further rounds.
}


def _lead(ours: Measured, theirs: Measured) -> Lead:
    wins = _wins(ours, theirs)
    return Lead(
        percent=100 * (1 - ours.time / (theirs.time or 1)),
        wins=wins,
        is_wide=_is_faster(ours, theirs, TIE_PERCENT),
        has_margin=_is_faster(ours, theirs, MARGIN_PERCENT),
        has_wins=wins >= wins_needed(len(ours.rounds)),
    )


def _beats(ours: Measured, theirs: Measured) -> bool:
    return _is_faster(ours, theirs, MARGIN_PERCENT) and _wins(ours, theirs) >= wins_needed(len(ours.rounds))


def _is_clear(ours: Measured, theirs: Measured) -> bool:
    count = len(ours.rounds)
    return _is_faster(ours, theirs, CLEAR_PERCENT) and _wins(ours, theirs) >= min(count, wins_needed(count))


def _wins(ours: Measured, theirs: Measured) -> int:
    return sum(map(operator.lt, ours.rounds, theirs.rounds))


def _is_faster(ours: Measured, theirs: Measured, by_over_percent: int) -> bool:
    return 100 * ours.time < (100 - by_over_percent) * theirs.time


def _measured(entry: Timed) -> Measured:
    return Measured(_half_ticks(entry.seconds), _ticks(entry.times))


def _ticks(times: Sequence[float]) -> Ticks:
    return tuple(round(time * TICKS_PER_SECOND) for time in times)


def _half_ticks(seconds: float) -> int:
    return round(seconds * 2 * TICKS_PER_SECOND)


def _twice_median(ticks: Ticks) -> int:
    ordered = sorted(ticks)
    return ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]
