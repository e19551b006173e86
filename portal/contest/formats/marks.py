"""The arithmetic of rubrics. It is exact, so the order of jurors or criteria can't break a tie."""

import math
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction

MAX_POINTS = 10

Weights = Mapping[int, int]  # By criterion. All are positive.
Marks = Mapping[int, int]  # One juror's points for one entry, by criterion.


def score(sheets: Collection[Marks], weights: Weights) -> Decimal:
    """The mean of the jurors' weighted means, to two places. Ranks use this rounded score."""
    total = sum(marks[criterion] * weight for marks in sheets for criterion, weight in weights.items())
    return _rounded(Fraction(total, len(sheets) * sum(weights.values())))


def share_of(worth: Decimal, marks: Marks, weights: Weights) -> Decimal | None:
    """What a report earns of its worth, to two places. None unless every criterion has a mark."""
    if not weights or not weights.keys() <= marks.keys():
        return None
    total = sum(marks[criterion] * weight for criterion, weight in weights.items())
    return _rounded(Fraction(worth) * total / (MAX_POINTS * sum(weights.values())))


def _rounded(value: Fraction) -> Decimal:
    return Decimal(math.floor(100 * value + Fraction(1, 2))).scaleb(-2)
