"""Who sits on an event's jury."""

from accounts import roles
from accounts.models import Event, Person, Role


def add(event: Event, email: str, actor: Person | None) -> Person:
    person = roles.verified_person(email)
    roles.grant(person, Role.JUROR, event, actor)
    return person
