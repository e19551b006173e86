"""One day of the calendar, as boxes whose measures are percentages."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from django.utils import timezone

from accounts.models import Event, Team
from testbed.bookings import capacity, planner, scheduler
from testbed.bookings.planner import Span
from testbed.models import MaintenanceWindow, Site
from testbed.models.bookings import Reservation


class Box(NamedTuple):
    kind: str
    x: str
    width: str
    y: str
    height: str
    title: str


class Row(NamedTuple):
    site: Site
    nodes: int
    is_advisory: bool
    boxes: list[Box]
    words: list[str]  # The same, for those who can't see or point at the boxes.


@dataclasses.dataclass(frozen=True)
class Day:
    event: Event
    date: date

    @property
    def start(self) -> datetime:
        return self._at(0)

    @property
    def end(self) -> datetime:
        return Day(self.event, self.date + timedelta(days=1)).start

    def hours(self) -> list[tuple[str, int]]:
        return [(f"{self._share(self._at(hour)):.3f}%", hour) for hour in range(0, 24, 3)]

    def now(self) -> str:
        now = timezone.now()
        return f"{self._share(now):.3f}%" if self.start <= now < self.end else ""

    def rows(self, sites: Sequence[Site], team: Team | None, proposal: Mapping[str, Span]) -> list[Row]:
        reservations = Reservation.objects.filter(
            site__in=sites,
            booking__cancelled_at=None,
            booking__starts_at__lt=self.end,
            booking__ends_at__gt=self.start,
        ).select_related("booking")
        windows = MaintenanceWindow.objects.filter(
            site__in=sites, starts_at__lt=self.end, ends_at__gt=self.start
        )
        rows = []
        for site in sites:
            own = [each for each in reservations if each.site_id == site.pk]
            closed = [window for window in windows if window.site_id == site.pk]
            boxes = [
                *self._booked(site, own, team, proposal.get(site.name)),
                *(self._box("closed", Span(w.starts_at, w.ends_at), "maintenance") for w in closed),
            ]
            words = [box.title for box in boxes]
            is_advisory = bool(scheduler.why_advisory(site))
            rows.append(Row(site, capacity.bookable(site), is_advisory, [*self._unbookable(), *boxes], words))
        return rows

    def _booked(
        self, site: Site, reservations: list[Reservation], team: Team | None, new: Span | None
    ) -> Iterator[Box]:
        layers: dict[str, list[Span]] = {"others": [], "own": [], "proposed": [new] if new else []}
        for reservation in reservations:
            kind = "own" if team and reservation.booking.team_id == team.pk else "others"
            layers[kind].append(
                Span(reservation.booking.starts_at, reservation.booking.ends_at, reservation.nodes)
            )
        spans = [span for layer in layers.values() for span in layer]
        most = max(1, capacity.bookable(site), planner.peak(spans, self.start, self.end))
        names = {"others": "booked", "own": "for your team", "proposed": "proposed"}
        for piece in planner.levels(spans, self.start, self.end):
            below = 0
            for kind, layer in layers.items():
                if nodes := planner.peak(layer, piece.start, piece.end):
                    below += nodes
                    what = f"{nodes} of {most} {names[kind]}"
                    yield self._box(kind, piece, what, 100 - 100 * below / most, 100 * nodes / most)

    def _unbookable(self) -> Iterator[Box]:
        opens = max(timezone.now(), self.event.starts_at)
        for span in (Span(self.start, opens), Span(self.event.ends_at, self.end)):
            if span.start < span.end:
                yield self._box("gone", span, "can't be booked")

    def _box(self, kind: str, span: Span, what: str, top: float = 0, height: float = 100) -> Box:
        start, end = (min(max(moment, self.start), self.end) for moment in (span.start, span.end))
        left, zone = self._share(start), self.event.zone
        title = f"{start.astimezone(zone):%H:%M}–{end.astimezone(zone):%H:%M %Z}: {what}"
        x, width, y, tall = (f"{share:.3f}%" for share in (left, self._share(end) - left, top, height))
        return Box(kind, x, width, y, tall, title)

    def _at(self, hour: int) -> datetime:
        # In UTC, so that a day on which the clocks change has its true length.
        return datetime.combine(self.date, time(hour), self.event.zone).astimezone(UTC)

    def _share(self, moment: datetime) -> float:
        return 100 * ((moment - self.start) / (self.end - self.start))


def day_of(event: Event, wanted: date | None) -> Day:
    """Today by default, and never outside the event."""
    first, last = _first_and_last(event)
    return Day(event, min(max(wanted or timezone.localdate(timezone=event.zone), first), last))


def week_of(day: Day) -> list[date]:
    first, last = _first_and_last(day.event)
    start = max(first, min(day.date - timedelta(days=1), last - timedelta(days=6)))
    return [one for number in range(7) if (one := start + timedelta(days=number)) <= last]


def _first_and_last(event: Event) -> tuple[date, date]:
    return event.starts_at.astimezone(event.zone).date(), event.ends_at.astimezone(event.zone).date()
