"""What each role's home page says to do next."""

from accounts.models import Event, Person
from portal.next_steps import bookings, credentials, logins, organising, people, ranking, sites
from portal.next_steps.step import Step


def for_person(person: Person | None, event: Event) -> list[Step]:
    if person is None:
        return []
    return [
        step
        for part in (sites, people, logins, credentials, ranking, bookings, organising)
        for step in part.steps(person, event)
    ]
