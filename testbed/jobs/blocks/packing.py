"""Which runs go into which blocks, and which are jobs of their own. It reads no rows."""

import dataclasses
import math
from collections.abc import Callable, Sequence

RESERVE_SECONDS = 60  # Of a block's wall time, for starting and stopping. Swift's default.
WORTH_A_BLOCK = 2


@dataclasses.dataclass(frozen=True)
class Limits:
    max_nodes: int = 1
    node_granularity: int = 1
    workers_per_node: int = 1
    max_seconds: int = 3600
    low_overallocation: float = 10
    high_overallocation: float = 1
    overallocation_decay: float = 0.001

    def overallocated(self, wall_seconds: int) -> int:
        """Swift's curve: the factor falls from the low one, for no time at all, towards the high one."""
        fading = math.exp(-wall_seconds * self.overallocation_decay)
        factor = self.high_overallocation + (self.low_overallocation - self.high_overallocation) * fading
        return max(int(wall_seconds * factor), wall_seconds)


@dataclasses.dataclass(frozen=True)
class Run:
    id: int
    wall_seconds: int
    memory_mb: int = 0
    nodes: int = 1
    packable: bool = True
    timed: bool = True
    reservation: str = ""


@dataclasses.dataclass
class Space:
    """A block that takes runs, or one that is to be submitted."""

    id: int | None
    nodes: int
    seconds: float  # Of wall time that is left.
    memory_mb: int
    reservation: str = ""
    taken: float = 0  # How many nodes its runs occupy. Untimed runs count as fractions.
    offers: list[Run] = dataclasses.field(default_factory=list)

    def fits(self, run: Run) -> bool:
        return (
            run.packable
            and run.reservation == self.reservation
            and run.memory_mb <= self.memory_mb
            and run.wall_seconds + RESERVE_SECONDS / 2 <= self.seconds
        )


@dataclasses.dataclass
class Room:
    """What the site can still give."""

    slots: int
    node_seconds: float = math.inf
    nodes: float = math.inf  # All of the site's nodes.
    seconds_free: Callable[[int], float] = lambda _: math.inf  # Until bookings need that many nodes.


@dataclasses.dataclass
class Plan:
    blocks: list[Space]
    own_jobs: list[Run] = dataclasses.field(default_factory=list)
    wants_slot: bool = False  # A run lacks a slot, so idle blocks should close.


def plan(runs: Sequence[Run], blocks: Sequence[Space], limits: Limits, room: Room) -> Plan:
    """`runs` are in the order of their turns."""
    made = Plan([dataclasses.replace(block, offers=[]) for block in blocks])
    room = dataclasses.replace(room)
    packed: list[Run] = []
    backlog: list[Run] = []
    for index, run in enumerate(runs):
        if not any(block.fits(run) for block in made.blocks):
            if run.wall_seconds * run.nodes > room.node_seconds:
                continue
            if room.slots <= 0:
                made.wants_slot = True
                break  # Otherwise later runs could keep a block busy, and this run out, for ever.
            unplaced = [later for later in runs[index:] if not any(one.fits(later) for one in made.blocks)]
            if not _add_block(made, unplaced, limits, room, room.nodes):
                made.own_jobs.append(run)
                room.slots -= 1
                room.node_seconds -= run.wall_seconds * run.nodes
                continue
        packed.append(run)
        if not _assign(run, made.blocks, limits):
            backlog.append(run)
    while len(backlog) >= WORTH_A_BLOCK and room.slots > 0:
        if not _add_block(made, backlog, limits, room, room.nodes - sum(one.nodes for one in made.blocks)):
            break
        backlog = [run for run in backlog if not _assign(run, made.blocks, limits)]
    for block in made.blocks:
        block.offers = [run for run in packed if block.fits(run)]
    return made


def _add_block(made: Plan, runs: Sequence[Run], limits: Limits, room: Room, spare_nodes: float) -> bool:
    """Add a block for the first run and others like it, if one is allowed and worth having."""
    first, step = runs[0], limits.node_granularity
    if not first.packable:
        return False
    alike = [run for run in runs if run.packable and run.reservation == first.reservation]
    wanted = math.ceil(sum(_share(run, limits) for run in alike) / step - 1e-9) * step
    occupied = sum(block.nodes for block in made.blocks)
    for nodes in range(int(min(wanted, limits.max_nodes, spare_nodes)) // step * step, 0, -step):
        longest = min(limits.max_seconds, room.node_seconds / nodes, room.seconds_free(occupied + nodes))
        if first.wall_seconds + RESERVE_SECONDS > longest:
            continue
        fitting = [run for run in alike if run.wall_seconds + RESERVE_SECONDS <= longest]
        if len(fitting) < WORTH_A_BLOCK and step == 1:
            return False
        seconds = int(
            min(max(limits.overallocated(run.wall_seconds) for run in fitting) + RESERVE_SECONDS, longest)
        )
        memory = max(run.memory_mb * (1 if run.timed else limits.workers_per_node) for run in fitting)
        made.blocks.append(Space(None, nodes, seconds, memory, first.reservation))
        room.slots -= 1
        room.node_seconds -= nodes * seconds
        return True
    return False


def _assign(run: Run, blocks: Sequence[Space], limits: Limits) -> bool:
    """Count the run against a worker that is free, if there is one."""
    share = _share(run, limits)
    for block in blocks:
        if block.fits(run) and block.taken + share <= block.nodes + 1e-9:
            block.taken += share
            return True
    return False


def _share(run: Run, limits: Limits) -> float:
    return 1 if run.timed else 1 / limits.workers_per_node
