from collections.abc import Iterator

from django.urls import reverse
from django.utils import timezone

from accounts.models import Event, Person
from portal.contest.rules.phases import format_time
from portal.workflows.next_steps.step import Step
from testbed.models.bookings import Booking

MOST_SHOWN = 3


def steps(person: Person, event: Event) -> Iterator[Step]:
    """Show a team its future bookings that others cancelled, since not every portal sends mail."""
    if event.has_ended:
        return
    ours = Booking.objects.filter(team__event=event, team__registrations__person=person)
    for booking in ours.filter(ends_at__gt=timezone.now()).exclude(reason="")[:MOST_SHOWN]:
        if not ours.filter(made_at__gt=booking.cancelled_at).exists():
            title = f"Your booking for {format_time(booking.starts_at, event)} was cancelled"
            yield Step(title, booking.reason, reverse("bookings", args=[event.slug]))
