"""Creating and changing an event touches people, sites and problems."""

from django.db import transaction

from accounts import access, audit
from accounts.models import Event, Person
from portal.contest import packages, problems
from testbed.models import Site

FIRST_PROBLEM = "objects"


@transaction.atomic
def create(event: Event, actor: Person | None) -> Event:
    """Save a new event, with every enabled site and the object-counting problem."""
    event.save()
    audit.record(actor, "event.created", event=event)
    event.sites.set(Site.objects.filter(enabled=True))
    problems.add(event, packages.bundled()[FIRST_PROBLEM], actor)
    return event


@transaction.atomic
def change(event: Event, actor: Person, changed: list[str]) -> None:
    event.save()
    audit.record(actor, "event.changed", ", ".join(changed), event=event)
    access.changed()
