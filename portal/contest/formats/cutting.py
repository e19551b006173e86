"""Cuts a runoff's rounds into pieces that each fit in a short job. No Django.

A piece has whole rounds of all the entries if it can, so that its node is the same for them all. If one
round is too long for that, each round's entries are dealt to jobs by a draw of its own. A node's speed is
then noise in a team's times, and never the same favour in every round.
"""

import dataclasses
import heapq
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

FILL = 2 / 3  # How much of a job's time is planned. The rest is for repeats, and for a wrong estimate.
START_SECONDS = 3  # For the runner's own start.
SHORTEST_SECONDS = 60  # Fewer seconds of rounds than this aren't worth a job of their own.
YARDSTICKS = 3  # The most times that a piece runs the reference on the input that all pieces share.
ROUNDING = 1e-9

Demand = Mapping[int, float]  # The share of each site that a job takes, up to 1.
Job = tuple[float, Demand]  # With its seconds.


class Cost(NamedTuple):
    """The seconds of a job that one program is likely to take."""

    build: float
    gates: float
    round: float


class Piece(NamedTuple):
    entries: tuple[int, ...]
    rounds: range  # Counted from 0. An entry's gates go with its round 0.


@dataclasses.dataclass(frozen=True)
class Costs:
    reference: Cost  # With the generator.
    entries: Mapping[int, Cost]
    # In place of `reference`, where it depends on an entry's shape, which the rest of its piece shares.
    in_shape: Mapping[int, Cost] = dataclasses.field(default_factory=dict)

    def of(self, piece: Piece, *, is_alone: bool = False) -> float:
        """A piece that has a whole series of rounds to itself needs no yardstick."""
        yardsticks = 0 if is_alone else min(YARDSTICKS, len(piece.rounds))
        reference = next(
            (self.in_shape[key] for key in piece.entries if key in self.in_shape), self.reference
        )
        programs = [reference, *(self.entries[key] for key in piece.entries)]
        shared = START_SECONDS + yardsticks * self.reference.round
        return shared + sum(_seconds(cost, piece.rounds) for cost in programs)

    def of_series(self, pieces: list[Piece]) -> list[float]:
        return [self.of(piece, is_alone=len(pieces) == 1) for piece in pieces]


def cut(whole: Piece, costs: Costs, limit: float, at_once: int, chance: random.Random) -> list[Piece]:
    """Pieces for jobs of `limit` seconds, of which `at_once` can run side by side."""
    if not (whole.entries and whole.rounds):
        return []
    count, room = len(whole.rounds), FILL * limit

    def fits(parts: int) -> bool:
        return max(costs.of_series(_by_rounds(whole, parts))) <= room

    if not (fewest := next(filter(fits, range(1, count + 1)), 0)):
        pieces = [
            piece for one in _by_rounds(whole, count) for piece in _by_entries(one, costs, room, chance)
        ]
        return chance.sample(pieces, len(pieces))  # A scheduler may deal jobs to nodes in a pattern.
    # More pieces keep every node busy, but each builds all the entries again.
    own = [costs.entries[key] for key in whole.entries]
    timing, building = count * sum(cost.round for cost in own), sum(cost.build for cost in own)
    worthwhile = int(timing / max(SHORTEST_SECONDS, building))
    return _by_rounds(whole, max(fewest, min(count, worthwhile, math.ceil(fewest / at_once) * at_once)))


def halves(piece: Piece, chance: random.Random) -> list[Piece]:
    """Nothing if it is one round of one entry."""
    if len(piece.rounds) > 1:
        return _by_rounds(piece, 2)
    drawn = chance.sample(piece.entries, len(piece.entries))
    return [Piece(tuple(drawn[half::2]), piece.rounds) for half in (0, 1)] if len(drawn) > 1 else []


def starts(jobs: Iterable[Job]) -> list[float]:
    """When each job starts, if it does so once its sites have room, and passes no other on any of them."""
    running: dict[int, list[tuple[float, float]]] = defaultdict(list)  # Each job's end and its share.
    latest: dict[int, float] = defaultdict(float)
    found = []
    for seconds, demand in jobs:
        for site, share in demand.items():
            while share + sum(taken for _, taken in running[site]) > 1 + ROUNDING:
                latest[site] = max(latest[site], heapq.heappop(running[site])[0])
        found.append(start := max((latest[site] for site in demand), default=0))
        for site, share in demand.items():
            latest[site] = start
            heapq.heappush(running[site], (start + seconds, share))
    return found


def elapsed(jobs: Sequence[Job]) -> float:
    return max((start + seconds for start, (seconds, _) in zip(starts(jobs), jobs, strict=True)), default=0)


def _by_rounds(whole: Piece, parts: int) -> list[Piece]:
    """The first is never the longer, since it may have the gates."""
    edges = [len(whole.rounds) * part // parts for part in range(parts + 1)]
    return [Piece(whole.entries, whole.rounds[edges[part] : edges[part + 1]]) for part in range(parts)]


def _by_entries(whole: Piece, costs: Costs, room: float, chance: random.Random) -> list[Piece]:
    groups: list[list[int]] = []
    left = 0.0
    for key in chance.sample(whole.entries, len(whole.entries)):
        seconds = _seconds(costs.entries[key], whole.rounds)
        if not groups or seconds > left:
            groups.append([])
            left = room - costs.of(Piece((key,), whole.rounds)) + seconds
        groups[-1].append(key)
        left -= seconds
    return [Piece(tuple(group), whole.rounds) for group in groups]


def _seconds(cost: Cost, rounds: range) -> float:
    return cost.build + cost.gates * (rounds.start == 0) + cost.round * len(rounds)
