"""A practice run's profile, as a table of its hottest functions and as the boxes of a flame graph."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator

from portal.contest.models.practice import PracticeRun
from testbed.formats.job_results import Stack

MAX_FUNCTIONS = 15
ROW_PIXELS = 24
NARROWEST_PERCENT = 0.3


@dataclasses.dataclass(frozen=True)
class Function:
    name: str
    self_percent: float  # Of the samples, those in its own code.
    total_percent: float  # With those in what it calls.


@dataclasses.dataclass(frozen=True)
class Box:
    name: str
    depth: int
    left: float  # In percent, as is the width.
    width: float


@dataclasses.dataclass(frozen=True)
class Summary:
    stacks: list[Stack]
    note: str

    @property
    def samples(self) -> int:
        return sum(stack.samples for stack in self.stacks)

    @property
    def functions(self) -> list[Function]:
        own, total, share = Counter[str](), Counter[str](), 100 / max(self.samples, 1)
        for stack in self.stacks:
            own[stack.frames[-1]] += stack.samples
            total.update(dict.fromkeys(stack.frames, stack.samples))
        names = sorted(total, key=lambda name: (-own[name], -total[name], name))[:MAX_FUNCTIONS]
        return [Function(name, round(own[name] * share, 1), round(total[name] * share, 1)) for name in names]

    @property
    def height(self) -> int:
        return ROW_PIXELS * (max((box.depth for box in self._all_boxes()), default=0) + 1)

    @property
    def rows(self) -> list[tuple[Box, int]]:
        """Each box with the pixels above it. A function stands on its caller."""
        height = self.height
        return [(box, height - ROW_PIXELS * (box.depth + 1)) for box in self._all_boxes()]

    def _all_boxes(self) -> Iterator[Box]:
        ordered = sorted(self.stacks, key=lambda stack: stack.frames)
        return _boxes(ordered, 0, 0, 100 / max(self.samples, 1))


def of(run: PracticeRun) -> Summary | None:
    if run.profile is None:
        return None
    return Summary([Stack.model_construct(**stack) for stack in run.profile["stacks"]], run.profile["note"])


def _boxes(stacks: list[Stack], depth: int, left: float, share: float) -> Iterator[Box]:
    """`stacks` are sorted, and have the same callers below `depth`. `share` is the width of one sample."""
    deeper = (stack for stack in stacks if len(stack.frames) > depth)
    for name, grouped in itertools.groupby(deeper, key=lambda stack: stack.frames[depth]):
        group = list(grouped)
        width = share * sum(stack.samples for stack in group)
        if width >= NARROWEST_PERCENT:
            yield Box(name, depth, left, width)
            yield from _boxes(group, depth + 1, left, share)
        left += width
