"""Which rank gets which fragments of an input. Starter kits have this file too, so it imports no other.

A deal is JSON, and each of its fields is optional:

- `order`: "blocks" gives each rank one stretch of fragments, and "cyclic" goes round the ranks.
- `run`: in a cyclic deal, how many consecutive fragments make a turn.
- `weights`: each rank's share, relative to the others'. In a cyclic deal, it is the runs in the rank's turn.
- `pattern`: in place of weights, the rank that gets each block or each turn. A rank may come several times.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

ORDERS = ("blocks", "cyclic")
FIELDS = ("order", "run", "weights", "pattern")
MAX_FRAGMENTS = 1_000_000
MAX_WEIGHT = 1000
MAX_PATTERN = 4096


def why_invalid(deal: object, ranks: int) -> str:
    """Why `deal` can't be used with so many ranks, or an empty string."""
    if not isinstance(deal, Mapping) or not set(deal).issubset(FIELDS):
        return f"A deal has only these fields: {', '.join(FIELDS)}."
    order, run = deal.get("order", "blocks"), deal.get("run", 1)
    weights, pattern = deal.get("weights"), deal.get("pattern")
    if order not in ORDERS:
        return "A deal's order is blocks or cyclic."
    if not _are_whole([run], 1, MAX_FRAGMENTS):
        return f"A deal's run is a whole number from 1 to {MAX_FRAGMENTS:,}."
    if run > 1 and order != "cyclic":
        return "Only a cyclic deal has a run."
    if weights is not None and pattern is not None:
        return "A deal has weights or a pattern, not both."
    if weights is not None and not (_are_whole(weights, 0, MAX_WEIGHT) and any(weights)):
        return f"A deal's weights are whole numbers from 0 to {MAX_WEIGHT:,}, and not all 0."
    if weights is not None and len(weights) != ranks:
        return f"A deal has one weight for each rank: {ranks} here, not {len(weights)}."
    if pattern is not None and not (_are_whole(pattern, 0, ranks - 1) and 0 < len(pattern) <= MAX_PATTERN):
        return f"A deal's pattern lists up to {MAX_PATTERN:,} ranks, each from 0 to {ranks - 1}."
    return ""


def owners(count: int, ranks: int, deal: Mapping[str, Any] | None = None) -> list[int]:
    """The rank that has each of `count` fragments. Some ranks may get none. The default is equal blocks."""
    deal = deal or {}
    if why := why_invalid(deal, ranks):
        raise ValueError(why)
    if deal.get("pattern"):
        turns = [(rank, 1) for rank in deal["pattern"]]
    else:
        turns = list(enumerate(deal.get("weights") or [1] * ranks))
    dealt: list[int] = []
    if deal.get("order") == "cyclic":
        turns = [(rank, weight * deal.get("run", 1)) for rank, weight in turns if weight]
        while len(dealt) < count:
            for rank, length in turns:
                dealt += [rank] * min(length, count - len(dealt))
        return dealt
    total, so_far = sum(weight for _, weight in turns), 0
    for rank, weight in turns:
        so_far += weight
        dealt += [rank] * (-(-count * so_far // total) - len(dealt))
    return dealt


def _are_whole(values: object, low: int, high: int) -> bool:
    return isinstance(values, list) and all(type(one) is int and low <= one <= high for one in values)
