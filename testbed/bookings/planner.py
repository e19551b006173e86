"""Whether an interval can be booked, and the first one that can. Intervals exclude their ends."""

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
class Availability:
    """One site's calendar. Bookings less than `break_length` apart form a stretch, up to `max_stretch`."""

    capacity: int
    max_stretch: timedelta
    break_length: timedelta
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


def obstacle(site: Availability, wanted: Span) -> Obstacle | None:
    if any(span.start < wanted.end and wanted.start < span.end for span in site.closed):
        return "maintenance"
    if peak(site.booked, wanted.start, wanted.end) + wanted.nodes > site.capacity:
        return "full"
    stretches = _stretches([*site.booked, wanted], site.break_length)
    stretch = next(each for each in stretches if each.end >= wanted.end)
    return "break" if stretch.end - stretch.start > site.max_stretch else None


def earliest(
    needs: Sequence[tuple[Availability, int]], length: timedelta, not_before: datetime, end_by: datetime
) -> datetime | None:
    """The first start at which every site has its number of nodes for `length`."""
    # Moving an interval later removes an obstacle only at one of these moments.
    starts = {not_before}
    for site, _ in needs:
        starts.update(span.end for span in (*site.closed, *site.booked))
        for stretch in _stretches(site.booked, site.break_length):
            starts.update((stretch.end + site.break_length, stretch.end - site.max_stretch))
    for start in sorted(start for start in starts if not_before <= start <= end_by - length):
        if not any(obstacle(site, Span(start, start + length, nodes)) for site, nodes in needs):
            return start
    return None


def _stretches(spans: Iterable[Span], break_length: timedelta) -> list[Span]:
    stretches: list[Span] = []
    for span in sorted(spans):
        if stretches and span.start - stretches[-1].end < break_length:
            stretches[-1] = Span(stretches[-1].start, max(stretches[-1].end, span.end))
        else:
            stretches.append(Span(span.start, span.end))
    return stretches
