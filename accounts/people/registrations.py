"""Registering for an event, and the organiser's decision."""

from collections.abc import Callable, Iterable

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts.core import access, audit, bulk, mail
from accounts.errors import Refused
from accounts.formats.names import account_stem, first_free
from accounts.models import Event, Person, Registration, Role
from accounts.people import addresses, roles, teams

State = Registration.State


def why_cannot_register(event: Event, person: Person | None = None) -> str:
    """Why `person`, or a newcomer, can't register just now; or nothing."""
    now, opens, closes = timezone.now(), event.registration_opens_at, event.registration_closes_at
    if event.has_ended:
        return f"{event} has ended."
    if opens and now < opens:
        return f"Registration opens on {opens.astimezone(event.zone):%-d %b %Y at %H:%M} ({event.time_zone})."
    if closes and now >= closes:
        return (
            f"Registration closed on {closes.astimezone(event.zone):%-d %b %Y at %H:%M} ({event.time_zone})."
        )
    return _why_full(event, person.email if person else "")


def place_holders(event: Event) -> set[str]:
    """The addresses that take up a place. An open invitation keeps one, so that its link will work."""
    registered = event.registrations.exclude(state=State.REFUSED).values_list("person__email", flat=True)
    invited = event.invitations.open().filter(role=Role.PARTICIPANT).values_list("email", flat=True)
    return {*registered, *invited}


def require_place(event: Event, email: str) -> None:
    """Refuse if the event is full. Call this with the event locked."""
    if reason := _why_full(event, email):
        raise Refused(reason)


@transaction.atomic
def register(person: Person, event: Event, affiliation: str = "", *, invited: bool = False) -> Registration:
    """Record that `person` wants to take part and accepts the use policy. The invited may come late."""
    event = event.locked()
    if event.registrations.filter(person=person).exists():
        raise Refused(f"You have already registered for {event}.")
    _require_no_assistant(event, person)
    if invited and not event.has_ended:
        require_place(event, person.email)
    elif reason := why_cannot_register(event, person):
        raise Refused(reason)
    registration = event.registrations.create(
        person=person,
        team=teams.create(event, str(person)),
        affiliation=affiliation,
        accepted_policy=event.use_policy,
    )
    audit.record(person, "registration.created", event=event, person=person)
    return registration


@transaction.atomic
def approve(registration: Registration, actor: Person | None) -> None:
    """Approve someone who is waiting or was refused, or reinstate someone who was suspended."""
    event = registration.event.locked()
    registration.refresh_from_db(fields=["state"])
    person, before = Person.objects.get(pk=registration.person_id), registration.state
    if before == State.APPROVED:
        return
    if not person.is_active:
        raise Refused("This login is closed.")
    if settings.MAIL_IS_SENT and not addresses.is_verified(person):
        raise Refused(f"{person} hasn't confirmed their address yet.")
    if before == State.REFUSED:
        _require_no_assistant(event, person)
        require_place(event, person.email)
    _set_state(registration, State.APPROVED, actor, action="reinstated" if before == State.SUSPENDED else "")
    if not person.account_stem:  # `_set_state` locked the installation, so nobody else picks this stem.
        person.account_stem = first_free(
            account_stem(person.name, person.email),
            "{}{}",
            lambda stem: Person.objects.filter(account_stem=stem).exists(),
        )
        person.save(update_fields=["account_stem"])
    subject, news = f"You are in: {event}", f"Your registration for {event} is approved."
    if before == State.SUSPENDED:
        subject, news = f"Your access to {event}", f"Your access to the sites of {event} is open again."
    sites = f"Your accounts on the sites, and how to log in to each:\n{mail.link(reverse('my-sites'))}\n"
    mail.send([person.email], subject, f"{news}\n\n{sites}")


@transaction.atomic
def refuse(registration: Registration, actor: Person, reason: str) -> None:
    registration.event.locked()
    if _set_state(registration, State.REFUSED, actor, reason):
        teams.release(registration, actor)
        invited = registration.event.invitations.open().filter(email=registration.person.email)
        for invitation in invited.filter(role=Role.PARTICIPANT):
            invited.filter(pk=invitation.pk).update(state="withdrawn")
            audit.record(actor, "invitation.withdrawn", str(invitation), event=registration.event)
        body = f"Your registration for {registration.event} was not accepted.\n\n{reason}\n"
        mail.send([registration.person.email], f"Your registration for {registration.event}", body)


@transaction.atomic
def suspend(registration: Registration, actor: Person, reason: str) -> None:
    """Close the person's accounts on all of the event's sites. Approving them again reopens the accounts."""
    registration.event.locked()
    registration.refresh_from_db(fields=["state"])
    if registration.state in (State.PENDING, State.REFUSED):
        raise Refused(f"{registration.person} isn't approved, so there is nothing to suspend.")
    if _set_state(registration, State.SUSPENDED, actor, reason):
        body = f"Your access to the sites of {registration.event} is suspended.\n\n{reason}\n"
        mail.send([registration.person.email], f"Your access to {registration.event}", body)


def decide(registration: Registration, actor: Person, decision: str, reason: str) -> None:
    if decision == "approve":
        approve(registration, actor)
    else:
        {"refuse": refuse, "suspend": suspend}[decision](registration, actor, reason)


def vouch_for(event: Event, keys: Iterable[int], actor: Person) -> int:
    """Confirm the addresses of these registrations, and count them."""
    rows = event.registrations.filter(person__is_active=True)
    return _change_each(event, rows, keys, lambda row: addresses.vouch_for(row.person, actor))


def decide_waiting(event: Event, keys: Iterable[int], actor: Person, refusal: str = "") -> int:
    """Approve the given registrations that are waiting, or refuse them with `refusal`. Return how many."""
    waiting = event.registrations.filter(state=State.PENDING, person__is_active=True)
    if settings.MAIL_IS_SENT and not refusal:
        waiting = waiting.filter(addresses.verified("person"))
    return _change_each(
        event, waiting, keys, lambda row: decide(row, actor, "refuse" if refusal else "approve", refusal)
    )


def _change_each(
    event: Event, rows: QuerySet[Registration], keys: Iterable[int], change: Callable[[Registration], None]
) -> int:
    """Change each given registration that is still in `rows` when its batch runs. Return how many."""
    changed = []

    def save(turn: Iterable[int]) -> None:
        event.locked()
        for key in turn:
            for row in rows.filter(pk=key).select_related("person"):
                change(row)
                changed.append(key)

    bulk.in_batches(rows.filter(pk__in=keys).values_list("pk", flat=True), save)
    return len(changed)


@transaction.atomic
def change_details(registration: Registration, actor: Person | None, **details: str) -> None:
    """Set the affiliation, student id or cluster user name."""
    others = registration.event.locked().registrations.exclude(pk=registration.pk)
    changed = {name: value for name, value in details.items() if getattr(registration, name) != value}
    for name, label in (("student_id", "student id"), ("cluster_user", "cluster user name")):
        if changed.get(name) and others.filter(**{name: changed[name]}).exists():
            raise Refused(f"Another participant has the {label} {changed[name]}.")
    if changed:
        Registration.objects.filter(pk=registration.pk).update(**changed)
        registration.refresh_from_db(fields=list(changed))
        audit.record(
            actor,
            "registration.changed",
            ", ".join(changed),
            event=registration.event,
            person=registration.person,
        )
        access.changed()


@transaction.atomic
def correct(registration: Registration, actor: Person, *, team: str, **details: str) -> None:
    """Change the details and the team's name, or neither."""
    teams.rename(registration.team, team, actor)
    change_details(registration, actor, **details)


@transaction.atomic
def change_rules(event: Event, actor: Person, changed: list[str]) -> None:
    """Save the registration period, the number of places or the team size."""
    if changed:
        event.save(update_fields=changed)
        values = ", ".join(f"{name}: {getattr(event, name) or 'none'}" for name in changed)
        audit.record(actor, "event.registration_changed", values, event=event)


def _require_no_assistant(event: Event, person: Person) -> None:
    if reason := roles.why_incompatible(event, person.email, Role.PARTICIPANT):
        raise Refused(reason)


def _why_full(event: Event, email: str) -> str:
    if event.max_participants is None or len(place_holders(event) - {email}) < event.max_participants:
        return ""
    return f"{event} is full: its limit is {event.max_participants}."


def _set_state(
    registration: Registration, state: State, actor: Person | None, reason: str = "", action: str = ""
) -> bool:
    rows = Registration.objects.filter(pk=registration.pk).exclude(state=state)
    moved = bool(rows.update(state=state, reason=reason))
    registration.refresh_from_db(fields=["state", "reason", "team"])
    if moved:
        audit.record(
            actor, f"registration.{action or state}", event=registration.event, person=registration.person
        )
        access.changed()
    return moved
