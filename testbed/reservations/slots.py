"""When a booking can start, given the sites' calendars and the event's dates."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Event
from testbed.models import MaintenanceWindow, Site
from testbed.reservations import capacity, planner
from testbed.reservations.planner import Diary, Span

GRACE = timedelta(minutes=5)  # A start that passed while the form was open means now.

Needs = dict[Site, int]


def earliest(event: Event, needs: Needs, minutes: int, not_before: datetime | None = None) -> datetime:
    return _earliest(event, _diaries(needs), needs, minutes, not_before)


def checked(event: Event, needs: Needs, minutes: int, asked: datetime) -> datetime:
    """The start that `asked` means. A refusal names what is in the way, and the next slot."""
    start = _checked_start(event, asked, timedelta(minutes=minutes))
    _refuse_obstacles(event, _diaries(needs), needs, start, minutes)
    return start


def clock(moment: datetime, event: Event) -> str:
    local = moment.astimezone(event.zone)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"


def _diaries(sites: Iterable[Site]) -> dict[Site, Diary]:
    diaries = {}
    for site in sites:
        calendar = capacity.calendar_of(site)
        stretch, rest = timedelta(minutes=calendar.stretch_minutes), timedelta(minutes=calendar.break_minutes)
        # Bookings that are over still count towards the length of a run.
        holds = site.holds.filter(booking__ends_at__gt=timezone.now() - stretch - rest)
        fields = ("booking__starts_at", "booking__ends_at", "booking__cancelled_at", "nodes")
        spans = (
            Span(start, _round_down(cancelled) if cancelled else end, nodes)
            for start, end, cancelled, nodes in holds.values_list(*fields)
        )
        windows = MaintenanceWindow.objects.unfinished().filter(site=site)
        closed = [Span(window.starts_at, window.ends_at) for window in windows]
        booked = [span for span in spans if span.start < span.end]
        diaries[site] = Diary(capacity.bookable(site), stretch, rest, booked, closed)
    return diaries


def _round_down(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0)


def _round_up(moment: datetime) -> datetime:
    floor = _round_down(moment)
    return floor if floor == moment else floor + timedelta(minutes=1)


def _earliest(
    event: Event, diaries: dict[Site, Diary], needs: Needs, minutes: int, not_before: datetime | None
) -> datetime:
    wanted = [(diaries[site], count) for site, count in needs.items()]
    start = min(max(timezone.now(), event.starts_at, not_before or event.starts_at), event.ends_at)
    start = start.astimezone(UTC)
    # Bookings start on the minute, which maintenance need not end on.
    while found := planner.earliest(wanted, timedelta(minutes=minutes), _round_up(start), event.ends_at):
        if found == _round_up(found):
            return found
        start = found
    raise Refused("There is no such slot before the event ends. Try fewer nodes or a shorter time.")


def _checked_start(event: Event, asked: datetime, length: timedelta) -> datetime:
    if asked < timezone.now() - GRACE:
        raise Refused(f"That start has passed: it is now {clock(timezone.now(), event)}.")
    start = _round_down(max(asked, timezone.now())).astimezone(UTC)  # A change of clocks alters no length.
    if not event.starts_at <= start <= event.ends_at - length:
        window = f"{clock(event.starts_at, event)} to {clock(event.ends_at, event)}"
        raise Refused(f"A booking has to lie within the event: {window}.")
    return start


def _refuse_obstacles(
    event: Event, diaries: dict[Site, Diary], needs: Needs, start: datetime, minutes: int
) -> None:
    end, faults = start + timedelta(minutes=minutes), []
    for site, count in needs.items():
        diary = diaries[site]
        match planner.obstacle(diary, Span(start, end, count)):
            case "maintenance":
                faults.append(f"{site} is under maintenance then.")
            case "full":
                free = max(0, diary.capacity - planner.peak(diary.booked, start, end))
                faults.append(f"{site} has {free} of {diary.capacity} nodes free then.")
            case "break":
                faults.append(f"{site} needs a break between bookings then, for ranked runs.")
    if faults:
        try:
            advice = f"The next slot is at {clock(_earliest(event, diaries, needs, minutes, start), event)}."
        except Refused:
            advice = "There is no later slot."
        raise Refused(" ".join(["Nothing was booked.", *faults, advice]))
