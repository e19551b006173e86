"""What the contest adds to the testbed's rules for bookings."""

from collections.abc import Mapping
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Event, Person, Registration
from accounts.people.permissions import registration_of
from portal.contest.models import Disqualification
from testbed.bookings import bookings
from testbed.models.bookings import Booking


def may_see(person: Person, event: Event) -> bool:
    if person.is_organiser or event.sites.filter(administrators=person).exists():
        return True
    return registration_of(person, event) is not None


def book(
    person: Person, event: Event, nodes: Mapping[str, int], minutes: int, starts_at: datetime | None
) -> Booking:
    if Disqualification.objects.filter(team=bookings.team_of(person, event)).exists():
        raise Refused("Your team is disqualified, so it can't book nodes.")
    return bookings.book(person, event, nodes, minutes, starts_at)


def release_forfeited() -> None:
    """Cancel the bookings of teams that are disqualified, or whose members are all suspended or gone."""
    approved = Registration.objects.filter(state=Registration.State.APPROVED, person__is_active=True)
    live = Booking.objects.filter(cancelled_at=None, ends_at__gt=timezone.now())
    barred = Q(team__disqualification__isnull=False) | ~Q(team__in=approved.values("team"))
    for booking in live.filter(barred).select_related("team__event"):
        bookings.forfeit(booking)
