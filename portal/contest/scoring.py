"""The free routine's arithmetic. It is exact, so the order of jurors or criteria can't break a tie."""

import math
from collections.abc import Collection, Mapping
from decimal import Decimal
from fractions import Fraction

Weights = Mapping[int, int]  # By criterion. All are positive.
Marks = Mapping[int, int]  # One juror's points for one entry, by criterion.


def is_complete(marks: Marks, weights: Weights) -> bool:
    return bool(weights) and all(criterion in marks for criterion in weights)


def score(sheets: Collection[Marks], weights: Weights) -> Decimal:
    """The mean of the jurors' weighted means, to two places. Ranks go by this, as people read it."""
    total = sum(marks[criterion] * weight for marks in sheets for criterion, weight in weights.items())
    hundredths = Fraction(100 * total, len(sheets) * sum(weights.values()))
    return Decimal(math.floor(hundredths + Fraction(1, 2))).scaleb(-2)


def ranks(scores: Mapping[int, Decimal]) -> dict[int, int]:
    """For each key, best first, 1 plus the number of higher scores."""
    first_place: dict[Decimal, int] = {}
    ordered = sorted(scores, key=lambda key: (-scores[key], key))
    return {key: first_place.setdefault(scores[key], place) for place, key in enumerate(ordered, 1)}
