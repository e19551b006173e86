"""Who holds which role. A role is given only to an address that its owner has been shown to hold."""

from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from accounts.core import audit, mail
from accounts.errors import Refused
from accounts.models import Event, Installation, Invitation, Person, Registration, Role
from accounts.people.addresses import is_verified

EVENT_ROLES: dict[str, str] = {Role.JUROR: "a juror of", Role.ASSISTANT: "an assistant in"}


def verified_person(email: str) -> Person:
    """The person who has confirmed this address. Anyone can sign up with an address that isn't theirs."""
    email = email.strip().lower()
    person = Person.objects.filter(email=email, is_active=True).first()
    if person is None:
        raise Refused(f"Nobody has signed up as {email}. An organiser can invite them on the Roles page.")
    if not is_verified(person):
        raise Refused(
            f"{email} has signed up, but the address isn't confirmed yet. An organiser can invite them on "
            "the Roles page: following that link confirms it."
        )
    return person


def organisers() -> QuerySet[Person]:
    """The organisers who can still log in."""
    return Person.objects.filter(is_organiser=True, is_active=True)


def staff() -> QuerySet[Person]:
    """Organisers, assistants, jurors and site administrators."""
    in_an_event = Q(juried_events__isnull=False) | Q(assisted_events__isnull=False)
    has_role = Q(is_organiser=True) | in_an_event | Q(administered_sites__isnull=False)
    return Person.objects.filter(has_role).distinct()


def is_staff(person: Person) -> bool:
    return person.is_organiser or staff().filter(pk=person.pk).exists()


def sites() -> QuerySet[Any]:
    """All sites, found through the relation that testbed adds, since this app can't import it."""
    model: Any = Person._meta.get_field("administered_sites").related_model
    rows: QuerySet[Any] = model._default_manager.all()
    return rows


def why_incompatible(event: Event, email: str, role: str) -> str:
    """An assistant reads every team's entries, so nobody both assists and takes part in one event."""
    registered = event.registrations.exclude(state=Registration.State.REFUSED)
    if role == Role.ASSISTANT and registered.filter(person__email=email).exists():
        return (
            f"{email} is registered for {event}, and an assistant can't take part. "
            "An organiser has to refuse the registration first."
        )
    if role == Role.PARTICIPANT and event.assistants.filter(email=email).exists():
        return (
            f"{email} is an assistant in {event}, and so can't take part. "
            "An organiser has to remove the role first."
        )
    return ""


@transaction.atomic
def grant(person: Person, role: str, event: Event, actor: Person | None, site_name: str = "") -> None:
    """Give a staff role. Holding it already is no error."""
    person = verified_person(person.email)
    if role == Role.ORGANISER and not person.is_organiser:
        Person.objects.filter(pk=person.pk).update(is_organiser=True)
        audit.record(actor, "role.granted", "organiser", person=person)
        _notify(person, "You are now an organiser")
    elif role in EVENT_ROLES and not _holders(event, role).filter(pk=person.pk).exists():
        if reason := why_incompatible(event.locked(), person.email, role):
            raise Refused(reason)
        _holders(event, role).add(person)
        audit.record(actor, "role.granted", str(role), event=event, person=person)
        _notify(person, f"You are now {EVENT_ROLES[role]} {event}")
    elif role == Role.SITE_ADMIN:
        for site in sites().filter(name=site_name).exclude(administrators=person):
            person.administered_sites.add(site)
            audit.record(actor, "role.granted", f"administrator of {site_name}", person=person)
            _notify(person, f"You are now an administrator of the site {site_name}")


@transaction.atomic
def remove(person: Person, role: str, event: Event, actor: Person) -> int:
    """Return how many invitations are withdrawn with the role."""
    # An older link mustn't bring the role back.
    links = Q(email=person.email, role=role) & (Q() if role == Role.ORGANISER else Q(event=event))
    if role == Role.ORGANISER:
        Installation.locked()  # Or two organisers could remove each other at once.
        if not organisers().exclude(pk=person.pk).exists():
            raise Refused("The last organiser can't be removed. Appoint another one first.")
        if Person.objects.filter(pk=person.pk, is_organiser=True).update(is_organiser=False):
            audit.record(actor, "role.removed", "organiser", person=person)
            # They may have copies of these links. Where no mail is sent, every organiser can copy every link.
            links |= ~Q(role=Role.PARTICIPANT) & (Q(invited_by=person) if settings.MAIL_IS_SENT else Q())
    elif role not in EVENT_ROLES:
        raise Refused("Remove a site administrator on the site's page, and a participant under Participants.")
    elif _holders(event, role).filter(pk=person.pk).exists():
        _holders(event, role).remove(person)
        audit.record(actor, "role.removed", str(role), event=event, person=person)
    withdrawn = list(Invitation.objects.filter(links, state=Invitation.State.OPEN).select_related("event"))
    for invitation in withdrawn:
        invitation.state = Invitation.State.WITHDRAWN
        invitation.save(update_fields=["state"])
        audit.record(actor, "invitation.withdrawn", str(invitation), event=invitation.event)
    return len(withdrawn)


def _holders(event: Event, role: str) -> Any:
    return event.jurors if role == Role.JUROR else event.assistants


def _notify(person: Person, news: str) -> None:
    mail.send([person.email], news, f"{news}. The overview says what to do next:\n{mail.link('/')}\n")
