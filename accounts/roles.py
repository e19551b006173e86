"""Who holds which role. A role is given only to an address that its owner has been shown to hold."""

from allauth.account.models import EmailAddress
from django.db.models import Q, QuerySet

from accounts.errors import Refused
from accounts.models import Person


def is_verified(person: Person) -> bool:
    return bool(EmailAddress.objects.filter(user=person, email=person.email, verified=True).exists())


def verified_person(email: str) -> Person:
    """The person who has confirmed this address. Anyone can sign up with an address that isn't theirs."""
    email = email.strip().lower()
    person = Person.objects.filter(email=email, is_active=True).first()
    if person is None:
        raise Refused(f"Nobody has signed up as {email}. An organiser can invite them on the Roles page.")
    if not is_verified(person):
        raise Refused(
            f"{email} has signed up, but the address isn't confirmed yet. They can follow the link in "
            "their mail, or an organiser can confirm it on their page under Participants."
        )
    return person


def staff() -> QuerySet[Person]:
    """Organisers, jurors and site administrators."""
    # The sites app adds administered_sites to Person.
    has_role = Q(is_organiser=True) | Q(juried_events__isnull=False) | Q(administered_sites__isnull=False)
    return Person.objects.filter(has_role).distinct()


def is_staff(person: Person) -> bool:
    return person.is_organiser or staff().filter(pk=person.pk).exists()
