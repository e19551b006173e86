"""What bookings mean for the portal's own jobs. A party is `team:<pk>`, or empty for the portal."""

import math
from collections import Counter
from datetime import UTC, datetime, timedelta

from django.db.models import Sum
from django.utils import timezone

from testbed.models import Job, Site
from testbed.models.reservations import Hold, SiteCalendar
from testbed.reservations import capacity, planner
from testbed.reservations.planner import Span

LAST_CALL_SECONDS = 60


def why_held(site: Site, *, nodes: int, wall_seconds: float, party: str) -> str:
    """Empty if a job may start now without running into another party's booking."""
    holds = _holds(site)
    others = [_span(hold) for hold in holds if _party(hold) != party]
    if not others:
        return ""
    # Looking no further than half a break lets any job start in the first half of one, however long its
    # limit, so bookings can't keep it out for ever.
    start = now = timezone.now()
    end = now + timedelta(seconds=max(1, min(wall_seconds, _calendar(site).break_minutes * 30)))
    current = [hold for hold in holds if hold.booking.starts_at <= now]
    on_site = Job.objects.filter(site=site, state__in=Job.ON_SITE).order_by()
    in_use = Counter(dict(on_site.values_list("party").annotate(Sum("node_count"))))
    booked: Counter[str] = Counter()
    for hold in current:
        booked[_party(hold)] += hold.nodes
    start += timedelta(seconds=_seconds_booked(holds, party, nodes + in_use[party], now))
    pieces = [piece for piece in planner.levels(others, start, end) if piece.nodes] if start < end else []
    if not pieces:
        return ""
    del booked[party]  # Other parties' jobs in their bookings are already in the pieces.
    spare = capacity.total(site) - nodes - (in_use - booked).total()
    clash = next((piece for piece in pieces if piece.nodes > spare), None)
    if clash is None:
        return ""
    until = min(span.end for span in others if span.start <= clash.start < span.end)
    return f"A team has booked nodes on {site} until {until.astimezone(UTC):%H:%M} UTC."


def reservation_for(site: Site, party: str, *, nodes: int = 1, wall_seconds: float = 0) -> str:
    """The scheduler reservation that this party's job should run in now, if any."""
    now = timezone.now()
    # Slurm ends a reservation's jobs with it, so a job that might not finish waits outside.
    end = now + timedelta(seconds=max(wall_seconds, LAST_CALL_SECONDS))
    for hold in _holds(site) if party else []:
        fits = hold.booking.starts_at <= now and end <= hold.booking.ends_at and nodes <= hold.nodes
        if fits and hold.reservation and _party(hold) == party:
            return hold.reservation
    return _calendar(site).named_reservation if capacity.has_reservations(site) else ""


def seconds_free(site: Site, *, nodes: int) -> float:
    """How long until bookings leave fewer than this many nodes; infinite if they never do."""
    spans, now = [_span(hold) for hold in _holds(site)], timezone.now()
    for piece in planner.levels(spans, now, max([now, *(span.end for span in spans)])):
        if piece.nodes and piece.nodes + nodes > capacity.total(site):
            return (piece.start - now).total_seconds()
    return math.inf


def seconds_booked(site: Site, party: str, *, nodes: int) -> float:
    """For how long from now the party's bookings give it this many nodes."""
    return _seconds_booked(_holds(site), party, nodes, timezone.now())


def _seconds_booked(holds: list[Hold], party: str, nodes: int, now: datetime) -> float:
    own = [_span(hold) for hold in holds if _party(hold) == party and hold.booking.starts_at <= now]
    pieces = planner.levels(own, now, max([now, *(span.end for span in own)]))
    return (max([now, *(piece.end for piece in pieces if piece.nodes >= nodes)]) - now).total_seconds()


def _holds(site: Site) -> list[Hold]:
    return list(Hold.objects.live().filter(site=site).select_related("booking"))


def _calendar(site: Site) -> SiteCalendar:
    return SiteCalendar.objects.filter(site=site).first() or SiteCalendar()


def _span(hold: Hold) -> Span:
    return Span(hold.booking.starts_at, hold.booking.ends_at, hold.nodes)


def _party(hold: Hold) -> str:
    return f"team:{hold.booking.team_id}"
