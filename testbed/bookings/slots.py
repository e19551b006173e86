"""When a booking can start, given the sites' calendars and the event's dates."""

from datetime import UTC, datetime, timedelta

from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Event
from testbed.bookings import capacity, planner
from testbed.bookings.planner import Availability, Span
from testbed.models import MaintenanceWindow, Site

GRACE = timedelta(minutes=5)  # A start that passed while the form was open means now.

Needs = dict[Site, int]


def earliest(event: Event, needs: Needs, minutes: int, not_before: datetime | None = None) -> datetime:
    wanted = [(_availability(site), count) for site, count in needs.items()]
    start = min(max(timezone.now(), event.starts_at, not_before or event.starts_at), event.ends_at)
    start = start.astimezone(UTC)
    # Bookings start on the minute, which maintenance need not end on.
    while found := planner.earliest(wanted, timedelta(minutes=minutes), _round_up(start), event.ends_at):
        if found == _round_up(found):
            return found
        start = found
    raise Refused("There is no such slot before the event ends. Try fewer nodes or a shorter time.")


def checked(event: Event, needs: Needs, minutes: int, asked: datetime) -> datetime:
    """The start that `asked` means. A refusal names what is in the way, and the next slot."""
    start = _checked_start(event, asked, timedelta(minutes=minutes))
    end, faults = start + timedelta(minutes=minutes), []
    for site, count in needs.items():
        availability = _availability(site)
        match planner.obstacle(availability, Span(start, end, count)):
            case "maintenance":
                faults.append(f"{site} is under maintenance then.")
            case "full":
                free = max(0, availability.capacity - planner.peak(availability.booked, start, end))
                faults.append(f"{site} has {free} of {availability.capacity} nodes free then.")
            case "break":
                faults.append(f"{site} needs a break between bookings then, for ranked runs.")
    if faults:
        try:
            advice = f"The next slot is at {clock(earliest(event, needs, minutes, start), event)}."
        except Refused:
            advice = "There is no later slot."
        raise Refused(" ".join(["Nothing was booked.", *faults, advice]))
    return start


def clock(moment: datetime, event: Event) -> str:
    local = moment.astimezone(event.zone)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"


def _availability(site: Site) -> Availability:
    calendar = capacity.calendar_of(site)
    stretch = timedelta(minutes=calendar.stretch_minutes)
    break_length = timedelta(minutes=calendar.break_minutes)
    # Bookings that are over still count towards the length of a stretch.
    reservations = site.reservations.filter(booking__ends_at__gt=timezone.now() - stretch - break_length)
    fields = ("booking__starts_at", "booking__ends_at", "booking__cancelled_at", "nodes")
    spans = (
        Span(start, _round_down(cancelled) if cancelled else end, nodes)
        for start, end, cancelled, nodes in reservations.values_list(*fields)
    )
    windows = MaintenanceWindow.objects.unfinished().filter(site=site)
    closed = [Span(window.starts_at, window.ends_at) for window in windows]
    booked = [span for span in spans if span.start < span.end]
    return Availability(capacity.bookable(site), stretch, break_length, booked, closed)


def _round_down(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0)


def _round_up(moment: datetime) -> datetime:
    floor = _round_down(moment)
    return floor if floor == moment else floor + timedelta(minutes=1)


def _checked_start(event: Event, asked: datetime, length: timedelta) -> datetime:
    if asked < timezone.now() - GRACE:
        raise Refused(f"That start has passed: it is now {clock(timezone.now(), event)}.")
    start = _round_down(max(asked, timezone.now())).astimezone(UTC)  # In UTC, which has no summer time.
    if not event.starts_at <= start <= event.ends_at - length:
        window = f"{clock(event.starts_at, event)} to {clock(event.ends_at, event)}"
        raise Refused(f"A booking has to lie within the event: {window}.")
    return start
