"""What each role's home page says to do next."""

from accounts.models import Event, Person
from portal.workflows.next_steps import (
    bookings,
    logins,
    marking,
    operating,
    organising,
    people,
    ranking,
    sites,
)
from portal.workflows.next_steps.step import Step


def for_person(person: Person | None, event: Event) -> list[Step]:
    if person is None:
        return []
    return [
        step
        for part in (operating, sites, people, logins, ranking, bookings, marking, organising)
        for step in part.steps(person, event)
    ]
