"""The one-time link that creates the first organiser."""

import secrets

from allauth.account.models import EmailAddress
from django.db import transaction

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Installation, Person
from accounts.people import tokens


def new_token() -> str | None:
    """Return a token that replaces any earlier one, or None if there is an organiser already."""
    if Person.objects.filter(is_organiser=True).exists():
        return None
    token = secrets.token_urlsafe(24)
    Installation.get()
    Installation.objects.update(setup_token_hash=tokens.digest(token))
    return token


def is_valid(token: str) -> bool:
    return Installation.objects.filter(setup_token_hash=tokens.digest(token)).exists()


@transaction.atomic
def create_organiser(token: str, name: str, email: str, password: str) -> Person:
    if not Installation.objects.filter(setup_token_hash=tokens.digest(token)).update(setup_token_hash=""):
        raise Refused("This link has been used.")
    person = create_verified_person(name, email, password, is_organiser=True)
    audit.record(person, "role.granted", "organiser", person=person)
    return person


def create_verified_person(
    name: str, email: str, password: str | None, *, is_organiser: bool = False
) -> Person:
    if Person.objects.filter(email__iexact=email).exists():
        raise Refused("Someone has already signed up with this address. Use another one.")
    person = Person.objects.create_user(email, password, name=name, is_organiser=is_organiser)
    EmailAddress.objects.create(user=person, email=person.email, primary=True, verified=True)
    return person
