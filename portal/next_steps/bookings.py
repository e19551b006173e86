from collections.abc import Iterator

from django.urls import reverse
from django.utils import timezone

from accounts.models import Event, Person
from portal.contest.phases import spell
from portal.next_steps.step import Step
from testbed.models.reservations import Booking

MOST_SHOWN = 3


def steps(person: Person, event: Event) -> Iterator[Step]:
    """Bookings that a team still counts on, but has lost. Not every portal sends mail."""
    if event.has_ended:
        return
    ours = Booking.objects.filter(team__event=event, team__registrations__person=person)
    for booking in ours.filter(ends_at__gt=timezone.now()).exclude(reason="")[:MOST_SHOWN]:
        if not ours.filter(made_at__gt=booking.cancelled_at).exists():
            title = f"Your booking for {spell(booking.starts_at, event)} was cancelled"
            yield Step(title, booking.reason, reverse("bookings", args=[event.slug]))
