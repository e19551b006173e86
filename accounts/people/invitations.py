"""Offering a role by a one-time link. Following the link is what shows that the address is one's own."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from accounts.core import audit, bulk, compacting, mail
from accounts.errors import Refused
from accounts.models import Event, Invitation, Person, Registration, Role
from accounts.models.invitations import LIFETIME, new_expiry, new_nonce
from accounts.people import addresses, first_start, registrations, roles, scrubbing, teams

State = Invitation.State
DETAILS = ("affiliation", "student_id", "cluster_user")
BARRED = (Registration.State.REFUSED, Registration.State.SUSPENDED)


def link(invitation: Invitation) -> str:
    return mail.link(invitation.get_absolute_url())


def signed_up_person(invitation: Invitation) -> Person | None:
    """Whoever has signed up with the address. Unless it is confirmed, that may be anyone."""
    return Person.objects.filter(email=invitation.email).first()


def needs_policy(invitation: Invitation) -> bool:
    """Someone who takes over an unconfirmed login has accepted nothing yet, whatever that login did."""
    if invitation.role != Role.PARTICIPANT:
        return False
    registered = invitation.event.registrations.filter(addresses.verified("person"))
    return not registered.filter(person__email=invitation.email).exists()


@transaction.atomic
def offer(event: Event, email: str, role: str, actor: Person, **details: Any) -> tuple[Invitation, str]:
    """Give the role at once if the address is confirmed and there is no policy to accept; else send a link.

    Return the invitation, and what couldn't be done as asked.
    """
    event = event.locked()
    if reason := roles.why_incompatible(event, email, role):
        raise Refused(reason)
    if role == Role.PARTICIPANT:
        if event.has_ended:
            raise Refused(f"{event} has ended.")
        if barred := event.registrations.filter(person__email=email, state__in=BARRED).first():
            raise Refused(f"The registration of {email} is {barred.state}. Change that under Participants.")
        registrations.require_place(event, email)
    fresh = {"state": State.OPEN, "nonce": new_nonce(), "expires_at": new_expiry(), "invited_by": actor}
    invitation, _ = event.invitations.update_or_create(email=email, role=role, defaults=details | fresh)
    person = signed_up_person(invitation)
    if person and addresses.is_verified(person) and not needs_policy(invitation):
        return invitation, _grant(invitation, person)
    send(invitation)
    return invitation, ""


def send(invitation: Invitation) -> None:
    """Log a new link, and mail it."""
    event, actor, role = invitation.event, invitation.invited_by, invitation.role
    audit.record(actor, "invitation.created", f"{invitation}: {role}", event=event)
    what = {
        Role.PARTICIPANT: f"take part in {event}",
        Role.JUROR: f"be a juror of {event}",
        Role.ASSISTANT: f"be an assistant in {event}",
        Role.SITE_ADMIN: f"look after a site for {event}",
        Role.ORGANISER: f"help organise {event}",
    }[Role(role)]
    mail.send(
        [invitation.email],
        f"You are invited to {event}",
        f"{actor} invites you to {what}.\n\n"
        f"This link is yours alone. It works once, within {LIFETIME.days} days:\n{link(invitation)}\n",
    )


@transaction.atomic
def amend(invitation: Invitation, actor: Person, **details: Any) -> str:
    """Change what an invitation carries without a new link. Return what couldn't be done as asked.

    That part isn't saved, so the next import tries it again. If it is all there was to do, this refuses.
    """
    event = invitation.event.locked()
    refused: dict[str, str] = {}
    invitation.refresh_from_db()
    changed = {name: value for name, value in details.items() if getattr(invitation, name) != value}
    if (person := invitation.person) and invitation.state == State.ACCEPTED:
        if "site_name" in changed:
            roles.grant(person, invitation.role, event, actor, changed["site_name"])
        registration = event.registrations.filter(person=person).first()
        if registration and invitation.role == Role.PARTICIPANT:
            refused = _copy_details(invitation, registration, actor, changed)
    remark = " ".join(refused.values())
    if saved := {name: value for name, value in changed.items() if name not in refused}:
        Invitation.objects.filter(pk=invitation.pk).update(**saved)
        audit.record(actor, "invitation.changed", f"{invitation}: {', '.join(saved)}", event=event)
    elif remark:
        raise Refused(remark)
    return remark


@transaction.atomic
def renew(invitation: Invitation, actor: Person) -> Invitation:
    """Make a new link, with which the old one stops working."""
    _lock_unaccepted(invitation)
    return offer(invitation.event, invitation.email, invitation.role, actor)[0]


@transaction.atomic
def withdraw(invitation: Invitation, actor: Person) -> None:
    _lock_unaccepted(invitation)
    if Invitation.objects.filter(pk=invitation.pk, state=State.OPEN).update(state=State.WITHDRAWN):
        audit.record(actor, "invitation.withdrawn", str(invitation), event=invitation.event)


@transaction.atomic
def delete(invitation: Invitation, actor: Person) -> None:
    """Erasure for someone who was on a roster and never came, and so has no login to erase."""
    _lock_unaccepted(invitation)
    if invitation.is_open:
        raise Refused("Only an invitation that has expired or was withdrawn can be deleted.")
    audit.record(actor, "invitation.deleted", str(invitation), event=invitation.event)
    invitation.delete()
    if not (signed_up_person(invitation) or Invitation.objects.filter(email=invitation.email).exists()):
        scrubbing.forget_mail(invitation.email)
        compacting.request()


@transaction.atomic
def accept(token: str, person: Person | None, name: str = "", password: str = "") -> tuple[Person, str]:
    """Use a link up, as the person who is logged in, or else with a new name and password.

    Return who accepted, and what couldn't be done as the roster asked.
    """
    if invitation := Invitation.for_token(token):
        invitation.event.locked()
        invitation = Invitation.for_token(token)  # It may have been used while we waited.
    if invitation is None:
        raise Refused("This link has been used or withdrawn, or has expired.")
    owner, why_barred = signed_up_person(invitation), _why_barred(invitation)
    if person is not None:
        if person != owner:
            raise Refused("This invitation is for another address. Log out first.")
        if why_barred:
            raise Refused(why_barred)
        addresses.confirm(person, person)
    elif owner is None:
        person = first_start.create_verified_person(name, invitation.email, password)
    elif addresses.is_verified(owner) or not owner.is_active:
        raise Refused("This address has a login already. Log in to accept.")
    else:
        person = owner
        addresses.reclaim(person)
        person.set_password(password)
        person.save(update_fields=["password"])
        teams.rename_person(person, name, is_limited=False)  # An impostor may have used up the renamings.
        # An impostor may be the one who was barred, so the owner gets the login now and the place later.
        if why_barred:
            return person, why_barred
    audit.record(person, "invitation.accepted", str(invitation), event=invitation.event, person=person)
    return person, _grant(invitation, person)


def has_unused_invitation() -> Exists:
    """Whether a registration's address is on the roster, but has been given nothing by it."""
    rows = Invitation.objects.filter(role=Role.PARTICIPANT, state=State.OPEN)
    return Exists(rows.filter(event=OuterRef("event"), email=OuterRef("person__email")))


def approved_without_link(event: Event) -> QuerySet[Registration]:
    """Registrations approved without their link. Until their address is confirmed, they may be anyone."""
    return event.registrations.filter(has_unused_invitation(), state=Registration.State.APPROVED)


def apply_to_confirmed(actor: Person | None = None) -> list[str]:
    """Give the roster's team and details to people who came without their link, once approved and confirmed.

    Return what couldn't be done as the roster asked. Without an actor to read that, it is mailed.
    """
    ready = Registration.objects.filter(
        has_unused_invitation(),
        addresses.verified("person"),
        state=Registration.State.APPROVED,
        person__is_active=True,
    ).filter(event__ends_at__gt=timezone.now())
    remarks: list[str] = []

    def save(keys: Iterable[tuple[int, int]]) -> None:
        for event_key, key in keys:
            event = Event(pk=event_key).locked()
            for row in ready.filter(pk=key).select_related("person"):
                person = row.person
                invitation = event.invitations.get(email=person.email, role=Role.PARTICIPANT)
                audit.record(actor, "invitation.accepted", str(invitation), event=event, person=person)
                if remark := _grant(invitation, person):
                    remarks.append(f"{person} didn't get all that the roster has for them. {remark}")
                    if actor is None and invitation.invited_by:
                        mail.send([invitation.invited_by.email], f"{event}: The roster", f"{remarks[-1]}\n")

    bulk.in_batches(ready.order_by("event_id", "pk").values_list("event", "pk"), save)
    return remarks


def _why_barred(invitation: Invitation) -> str:
    rows = invitation.event.registrations.filter(person__email=invitation.email, state__in=BARRED)
    if invitation.role == Role.PARTICIPANT and (barred := rows.first()):
        return f"Your registration is {barred.state}, so this invitation gives you no place or team."
    return roles.why_incompatible(invitation.event, invitation.email, invitation.role)


def _lock_unaccepted(invitation: Invitation) -> None:
    invitation.event.locked()
    invitation.refresh_from_db()
    if invitation.state == State.ACCEPTED:
        raise Refused(f"{invitation.email} has accepted already.")


def _grant(invitation: Invitation, person: Person) -> str:
    event, actor, remark = invitation.event, invitation.invited_by, ""
    if invitation.role == Role.PARTICIPANT:
        registration = event.registrations.filter(person=person).first()
        registration = registration or registrations.register(person, event, invited=True)
        if registration.state == Registration.State.PENDING:
            registrations.approve(registration, actor)
        carried = {name: getattr(invitation, name) for name in (*DETAILS, "team_name")}
        remark = " ".join(_copy_details(invitation, registration, actor, carried).values())
    else:
        roles.grant(person, invitation.role, event, actor, invitation.site_name)
        if (
            invitation.role == Role.SITE_ADMIN
            and not roles.sites().filter(name=invitation.site_name).exists()
        ):
            remark = "The invitation names no known site. An organiser gives the role on the site's page."
    invitation.state, invitation.person = State.ACCEPTED, person
    invitation.save(update_fields=["state", "person"])
    return remark


def _copy_details(
    invitation: Invitation, registration: Registration, actor: Person | None, fields: dict[str, str]
) -> dict[str, str]:
    """Copy the fields to the registration. Return the reason for each that failed; the others still apply."""
    refused = {}
    for name, value in fields.items():
        try:
            if value and name == "team_name":
                _join_team(invitation, registration, actor, value)
            elif value and name in DETAILS:
                registrations.change_details(registration, actor, **{name: value})
        except Refused as refusal:
            refused[name] = str(refusal)
    return refused


@transaction.atomic
def _join_team(invitation: Invitation, registration: Registration, actor: Person | None, name: str) -> None:
    event, own = invitation.event, registration.team
    if registration.state in BARRED:
        raise Refused(f"A registration that is {registration.state} can't change teams.")
    mates = event.invitations.filter(team_name=name, team__isnull=False).exclude(pk=invitation.pk)
    mate = mates.select_related("team").first()
    listed = event.invitations.filter(team_name=name, role=Role.PARTICIPANT).values("email")
    others = own.registrations.exclude(pk=registration.pk)
    if mate and mate.team:
        team = mate.team
    elif not own.is_fixed and not others.exclude(person__email__in=listed).exists():
        team = own
        teams.rename(team, teams.free_name(event, name, team), actor)
    elif own.name == name:
        team = own
    else:
        team = teams.create(event, name)
    teams.move(registration, team, actor)
    Invitation.objects.filter(pk=invitation.pk).update(team=team)
