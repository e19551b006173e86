"""The free routine's arithmetic. It is exact, so the order of jurors or criteria can't break a tie."""

import math
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction

Weights = Mapping[int, int]  # By criterion. All are positive.
Marks = Mapping[int, int]  # One juror's points for one entry, by criterion.


def score(sheets: Collection[Marks], weights: Weights) -> Decimal:
    """The mean of the jurors' weighted means, to two places. Ranks use this rounded score."""
    total = sum(marks[criterion] * weight for marks in sheets for criterion, weight in weights.items())
    hundredths = Fraction(100 * total, len(sheets) * sum(weights.values()))
    return Decimal(math.floor(hundredths + Fraction(1, 2))).scaleb(-2)
