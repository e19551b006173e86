"""What bookings mean for the portal's own jobs."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from django.db.models import Sum
from django.utils import timezone

from testbed.bookings import capacity, planner
from testbed.bookings.planner import Span
from testbed.models import Job, Site
from testbed.models.bookings import Reservation, SiteCalendar

SUBMITTING_SECONDS = 10  # A shortened job must still fit when it reaches the scheduler.
SOON = timedelta(minutes=2)


@dataclasses.dataclass(frozen=True)
class Need:
    nodes: int
    wall_seconds: float
    party: str
    least_seconds: int | None = None  # The wall time may be cut to this, to fit the party's booking.

    @classmethod
    def of(cls, job: Job) -> "Need":
        return cls(job.node_count, job.wall_seconds, job.party, job.least_seconds)


NOBODY = Need(1, 0, "")


class Bookings:
    """A site's bookings, read once."""

    def __init__(self, site: Site) -> None:
        self.site, self.now = site, timezone.now()
        self.reservations = list(Reservation.objects.live().filter(site=site).select_related("booking"))

    def why_deferred(self, need: Need) -> str:
        """Empty if a job may start now without running into a booking that it can't use."""
        reservation = self._in_the_way(self.fitted(need), self.now)
        if reservation is None:
            return ""
        booking = reservation.booking
        if _party(reservation) != need.party:
            return f"A team has booked nodes on {self.site} until {_clock(booking.ends_at)}."
        ours = f"The team's own booking on {self.site}"
        if need.nodes > reservation.nodes:
            return f"{ours} has too few nodes for this run, and keeps it out until {_clock(booking.ends_at)}."
        if not self._has_room(reservation, need):
            minutes = math.ceil((need.least_seconds or need.wall_seconds) / 60)
            return (
                f"{ours} ends at {_clock(booking.ends_at)}, too soon for a run that may take {minutes} min, "
                "so it waits until then."
            ) + (" One with a shorter time limit may fit." if need.least_seconds else "")
        if booking.starts_at > self.now:
            return f"{ours} starts at {_clock(booking.starts_at)}, and it will run then."
        return f"{ours} is waiting for the scheduler's answer."

    def seconds_deferred(self, need: Need) -> float:
        """How long the bookings that exist keep a job waiting."""
        edges = {edge for each in self.reservations for edge in _span(each)[:2] if edge > self.now}
        free = (at for at in [self.now, *sorted(edges)] if not self._in_the_way(self.fitted(need, at), at))
        return (next(free) - self.now).total_seconds()

    def is_booked_for(self, need: Need) -> bool:
        """Whether the party has a booking that the job fits in, now or very soon."""
        begun = (each for each in self._own(need.party) if each.booking.starts_at <= self.now + SOON)
        return any(self._has_room(each, need) for each in begun)

    def fitted(self, need: Need, at: datetime | None = None) -> Need:
        """The need, with its wall time cut to the rest of the party's booking if that lets the job use it."""
        at = at or self.now
        if need.least_seconds is None or self._reserved_for(need, at):
            return need
        for reservation in sorted(
            self._own(need.party), key=lambda reservation: reservation.booking.ends_at, reverse=True
        ):
            shorter = dataclasses.replace(need, wall_seconds=_usable_seconds(reservation, at))
            if (
                reservation.booking.starts_at > at
                or not need.least_seconds <= shorter.wall_seconds < need.wall_seconds
            ):
                continue
            if self._reserved_for(shorter, at) or (
                self._in_the_way(need, at) and not self._in_the_way(shorter, at)
            ):
                return shorter
        return need

    def reservation(self, need: Need) -> str:
        """The scheduler reservation that the job should run in now, if any."""
        if reservation := self._reserved_for(need, self.now):
            return reservation.name
        return self._calendar.named_reservation if capacity.has_reservations(self.site) else ""

    def seconds_free(self, nodes: int) -> float:
        """How long until bookings leave fewer than this many nodes; infinite if they never do."""
        for piece in _levels(self.reservations, self.now):
            if piece.nodes and piece.nodes + nodes > capacity.total(self.site):
                return (piece.start - self.now).total_seconds()
        return math.inf

    def seconds_booked(self, party: str, nodes: int) -> float:
        """For how long from now the party's bookings give it this many nodes."""
        return (_covered_until(self._own(party), nodes, self.now) - self.now).total_seconds()

    def _reserved_for(self, need: Need, at: datetime) -> Reservation | None:
        # Slurm counts in minutes, and ends a reservation's jobs with it.
        end = at + timedelta(minutes=max(1, math.ceil(need.wall_seconds / 60)))
        for reservation in self._own(need.party):
            fits = (
                reservation.booking.starts_at <= at
                and end <= reservation.booking.ends_at
                and need.nodes <= reservation.nodes
            )
            if fits and reservation.name:
                return reservation
        return None

    def _in_the_way(self, need: Need, at: datetime) -> Reservation | None:
        # A job outside its party's reservations is kept off their nodes like anyone else's.
        is_inside = self._reserved_for(need, at) is not None
        usable = [each for each in self._own(need.party) if is_inside or not _is_enforced(each)]
        taken = [each for each in self.reservations if each not in usable]
        if not taken:
            return None
        in_use = self._in_use if at == self.now else Counter[str]()
        start = _covered_until(usable, need.nodes + in_use[need.party], at)
        # Looking no further than half a break lets any job start in the first half of one, however long its
        # limit, so bookings can't keep it out for ever.
        end = at + timedelta(seconds=max(1, min(need.wall_seconds, self._calendar.break_minutes * 30)))
        booked: Counter[str] = Counter()  # The jobs in these bookings must not be counted twice.
        for reservation in taken:
            booked[_party(reservation)] += reservation.nodes if reservation.booking.starts_at <= at else 0
        spare = capacity.total(self.site) - need.nodes - (in_use - booked).total()
        pieces = planner.levels(map(_span, taken), start, end) if start < end else []
        clash = next((piece.start for piece in pieces if piece.nodes > max(spare, 0)), None)
        if clash is None:
            return None
        there = [each for each in taken if each.booking.starts_at <= clash < each.booking.ends_at]
        return min(there, key=lambda each: (_party(each) != need.party, each.booking.ends_at))

    def _has_room(self, reservation: Reservation, need: Need) -> bool:
        left = _usable_seconds(reservation, max(self.now, reservation.booking.starts_at))
        return need.nodes <= reservation.nodes and (need.least_seconds or need.wall_seconds) <= left

    def _own(self, party: str) -> list[Reservation]:
        return [each for each in self.reservations if _party(each) == party]

    @functools.cached_property
    def _calendar(self) -> SiteCalendar:
        return SiteCalendar.objects.filter(site=self.site).first() or SiteCalendar()

    @functools.cached_property
    def _in_use(self) -> Counter[str]:
        on_site = Job.objects.filter(site=self.site, state__in=Job.ON_SITE).order_by()
        return Counter(dict(on_site.values_list("party").annotate(Sum("node_count"))))


def party(team_id: int) -> str:
    """Whose turn and bookings a team's jobs use. The portal's own jobs use no booking."""
    return f"team:{team_id}"


def whole_minutes(seconds: float) -> int:
    """The seconds, rounded down to whole minutes."""
    return int(seconds // 60) * 60


def _usable_seconds(reservation: Reservation, at: datetime) -> int:
    return whole_minutes((reservation.booking.ends_at - at).total_seconds() - SUBMITTING_SECONDS)


def _covered_until(reservations: Iterable[Reservation], nodes: int, at: datetime) -> datetime:
    pieces = _levels([each for each in reservations if each.booking.starts_at <= at], at)
    return max([at, *(piece.end for piece in pieces if piece.nodes >= nodes)])


def _levels(reservations: list[Reservation], start: datetime) -> Iterable[Span]:
    return planner.levels(
        map(_span, reservations), start, max([start, *(each.booking.ends_at for each in reservations)])
    )


def _is_enforced(reservation: Reservation) -> bool:
    return bool(reservation.name) or reservation.state == Reservation.State.PENDING


def _span(reservation: Reservation) -> Span:
    return Span(reservation.booking.starts_at, reservation.booking.ends_at, reservation.nodes)


def _party(reservation: Reservation) -> str:
    return party(reservation.booking.team_id)


def _clock(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%H:%M} UTC"
