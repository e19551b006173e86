"""Registering for an event, and the organiser's decision."""

import itertools
from collections.abc import Callable

from django.db import transaction
from django.urls import reverse

from accounts import access, audit, mail
from accounts.errors import Refused
from accounts.models import Event, Person, Registration, Team
from accounts.names import account_stem


@transaction.atomic
def register(person: Person, event: Event, affiliation: str = "") -> Registration:
    """Record that `person` wants to take part and accepts the use policy."""
    if event.has_ended:
        raise Refused(f"{event} has ended.")
    if event.registrations.filter(person=person).exists():
        raise Refused(f"You have already registered for {event}.")
    name = _first_free(str(person), "{} ({})", lambda name: event.teams.filter(name=name).exists())
    registration = event.registrations.create(
        person=person,
        team=Team.objects.create(event=event, name=name),
        affiliation=affiliation,
        accepted_policy=event.use_policy,
    )
    audit.record(person, "registration.created", event=event, person=person)
    return registration


@transaction.atomic
def approve(registration: Registration, actor: Person | None) -> None:
    if not _move(registration, Registration.State.APPROVED, actor):
        return
    person = Person.objects.get(pk=registration.person_id)
    if not person.account_stem:
        person.account_stem = _first_free(
            account_stem(person.name, person.email),
            "{}{}",
            lambda stem: Person.objects.filter(account_stem=stem).exists(),
        )
        person.save(update_fields=["account_stem"])
    mail.send(
        [person.email],
        f"You are in: {registration.event}",
        f"Your registration for {registration.event} is approved.\n\n"
        f"Your accounts on the sites, and how to log in to each:\n{mail.link(reverse('my-sites'))}\n",
    )


@transaction.atomic
def refuse(registration: Registration, actor: Person, reason: str) -> None:
    if _move(registration, Registration.State.REFUSED, actor, reason):
        body = f"Your registration for {registration.event} was not accepted.\n\n{reason}\n"
        mail.send([registration.person.email], f"Your registration for {registration.event}", body)


@transaction.atomic
def suspend(registration: Registration, actor: Person, reason: str) -> None:
    """Close the person's accounts on all of the event's sites. Approving them again reopens the accounts."""
    if _move(registration, Registration.State.SUSPENDED, actor, reason):
        body = f"Your access to the sites of {registration.event} is suspended.\n\n{reason}\n"
        mail.send([registration.person.email], f"Your access to {registration.event}", body)


def _move(
    registration: Registration, state: Registration.State, actor: Person | None, reason: str = ""
) -> bool:
    rows = Registration.objects.filter(pk=registration.pk).exclude(state=state)
    moved = bool(rows.update(state=state, reason=reason))
    registration.refresh_from_db(fields=["state", "reason"])
    if moved:
        audit.record(actor, f"registration.{state}", event=registration.event, person=registration.person)
        access.changed()
    return moved


def _first_free(wanted: str, numbered: str, is_taken: Callable[[str], bool]) -> str:
    candidates = itertools.chain([wanted], (numbered.format(wanted, n) for n in itertools.count(2)))
    return next(name for name in candidates if not is_taken(name))
