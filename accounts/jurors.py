"""Who sits on an event's jury."""

from django.db import transaction

from accounts import audit
from accounts.errors import Refused
from accounts.models import Event, Person


@transaction.atomic
def add(event: Event, email: str, actor: Person | None) -> Person:
    person = Person.objects.filter(email__iexact=email).first()
    if person is None:
        raise Refused(f"Nobody has signed up as {email} yet.")
    event.jurors.add(person)
    audit.record(actor, "role.granted", "juror", event=event, person=person)
    return person
