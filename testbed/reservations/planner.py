"""Whether an interval can be booked, and the first one that can. Pure. Intervals exclude their ends."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

Obstacle = Literal["maintenance", "full", "break"]


class Span(NamedTuple):
    start: datetime
    end: datetime
    nodes: int = 0


@dataclasses.dataclass(frozen=True)
class Diary:
    """One site. Bookings less than `rest` apart form a run, which may last `stretch` at most."""

    capacity: int
    stretch: timedelta
    rest: timedelta
    booked: Sequence[Span] = ()
    closed: Sequence[Span] = ()


def levels(spans: Iterable[Span], start: datetime, end: datetime) -> Iterator[Span]:
    """Cut the interval wherever a span starts or ends, and give the nodes taken in each piece."""
    steps = {start: 0, end: 0}
    for span in spans:
        if span.start < end and start < span.end:
            for moment, step in ((max(span.start, start), span.nodes), (min(span.end, end), -span.nodes)):
                steps[moment] = steps.get(moment, 0) + step
    moments, taken = sorted(steps), 0
    for first, second in itertools.pairwise(moments):
        taken += steps[first]
        yield Span(first, second, taken)


def peak(spans: Iterable[Span], start: datetime, end: datetime) -> int:
    return max((piece.nodes for piece in levels(spans, start, end)), default=0)


def obstacle(diary: Diary, wanted: Span) -> Obstacle | None:
    if any(span.start < wanted.end and wanted.start < span.end for span in diary.closed):
        return "maintenance"
    if peak(diary.booked, wanted.start, wanted.end) + wanted.nodes > diary.capacity:
        return "full"
    run = next(run for run in _runs([*diary.booked, wanted], diary.rest) if run.end >= wanted.end)
    return "break" if run.end - run.start > diary.stretch else None


def earliest(
    needs: Sequence[tuple[Diary, int]], length: timedelta, not_before: datetime, end_by: datetime
) -> datetime | None:
    """The first start at which every diary has its number of nodes for `length`."""
    # Moving an interval later removes an obstacle only at one of these moments.
    starts = {not_before}
    for diary, _ in needs:
        starts.update(span.end for span in (*diary.closed, *diary.booked))
        for run in _runs(diary.booked, diary.rest):
            starts.update((run.end + diary.rest, run.end - diary.stretch))
    for start in sorted(start for start in starts if not_before <= start <= end_by - length):
        if not any(obstacle(diary, Span(start, start + length, nodes)) for diary, nodes in needs):
            return start
    return None


def _runs(spans: Iterable[Span], rest: timedelta) -> list[Span]:
    runs: list[Span] = []
    for span in sorted(spans):
        if runs and span.start - runs[-1].end < rest:
            runs[-1] = Span(runs[-1].start, max(runs[-1].end, span.end))
        else:
            runs.append(Span(span.start, span.end))
    return runs
