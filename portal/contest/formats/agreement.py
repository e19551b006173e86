"""Whether the reference takes the same time on two sites: a test of equivalence on paired jobs.

A job is one sample, however many rounds it has, since its rounds share a node and that node's mood.
"""

import dataclasses
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import TypedDict

MARGIN_PERCENT = 3
# After so many pairs, Student's t for a 95% interval. With two looks, sites that are just outside the margin
# pass at most 5% of the time.
LOOKS = {4: 3.182, 8: 2.365}
STRAY_PERCENT = 5  # Beyond what the inputs explain, for a later job on inputs of its own.
LEAST_ROUNDS = 3  # A job whose entries failed early has too few to tell.

Times = Mapping[str, Sequence[float]]  # By case, in the order of the rounds.


class Pair(TypedDict):
    """The reference's times on the same inputs, in a job on the board's site and in one on the other."""

    seeds: list[str]
    own: dict[str, list[float]]
    other: dict[str, list[float]]


@dataclasses.dataclass(frozen=True)
class Difference:
    """How much longer the other site takes, in percent, with the ends of its interval."""

    case: str
    percent: float
    low: float
    high: float

    @property
    def reach(self) -> float:
        return max(-self.low, self.high)

    def __str__(self) -> str:
        case = f" in the case {self.case}" if self.case else ""
        return (
            f"The reference's time{case} differs by {self.percent:+.1f}%"
            f" (95% interval: {self.low:+.1f}% to {self.high:+.1f}%)."
        )


def decide(pairs: Sequence[Pair]) -> tuple[bool, Difference] | None:
    """Whether every case is shown to be within the margin, and the worst. None if it takes more pairs."""
    if len(pairs) not in LOOKS:
        return None
    found = [_difference(pairs, case) for case in pairs[0]["own"]]
    worst = max(found, key=lambda one: one.reach)
    is_outside = any(one.low > MARGIN_PERCENT or one.high < -MARGIN_PERCENT for one in found)
    if worst.reach <= MARGIN_PERCENT or is_outside or len(pairs) == max(LOOKS):
        return worst.reach <= MARGIN_PERCENT, worst
    return None


def stray(pairs: Sequence[Pair], times: Times) -> float | None:
    """By how many percent a later job's reference is off, if that is more than its inputs explain."""
    for case in pairs[0]["own"]:
        if len(times.get(case, ())) < LEAST_ROUNDS:
            continue
        usual = [_log(statistics.median(pair["own"][case])) for pair in pairs]
        off = _log(statistics.median(times[case])) - statistics.fmean(usual)
        if abs(off) > math.log1p(STRAY_PERCENT / 100) + 2 * statistics.stdev(usual):
            return _percent(off)
    return None


def _difference(pairs: Sequence[Pair], case: str) -> Difference:
    ratios = [
        statistics.median(
            _log(other) - _log(own) for own, other in zip(pair["own"][case], pair["other"][case], strict=True)
        )
        for pair in pairs
    ]
    mean, half = (
        statistics.fmean(ratios),
        LOOKS[len(pairs)] * statistics.stdev(ratios) / math.sqrt(len(pairs)),
    )
    return Difference(case, *map(_percent, (mean, mean - half, mean + half)))


def _log(seconds: float) -> float:
    return math.log(max(seconds, 1e-9))


def _percent(log_ratio: float) -> float:
    return 100 * math.expm1(log_ratio)
