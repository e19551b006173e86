"""Offering a role by a one-time link. Following the link is what shows that the address is one's own."""

from django.db import transaction

from accounts import addresses, audit, first_start, mail, registrations, roles, scrubbing, teams
from accounts.errors import Refused
from accounts.models import Event, Invitation, Person, Registration, Role
from accounts.models.invitations import LIFETIME, new_expiry, new_nonce

State = Invitation.State
DETAILS = ("affiliation", "student_id", "cluster_user")


def link(invitation: Invitation) -> str:
    return mail.link(invitation.get_absolute_url())


def holder(invitation: Invitation) -> Person | None:
    """Whoever has signed up with the address. Unless it is confirmed, that may be anyone."""
    return Person.objects.filter(email=invitation.email).first()


def needs_policy(invitation: Invitation) -> bool:
    """Someone who takes over an unconfirmed login has accepted nothing yet, whatever that login did."""
    if invitation.role != Role.PARTICIPANT:
        return False
    registered = invitation.event.registrations.filter(addresses.verified("person"))
    return not registered.filter(person__email=invitation.email).exists()


@transaction.atomic
def offer(event: Event, email: str, role: str, actor: Person, **details: str) -> tuple[Invitation, str]:
    """Give the role at once if the address is confirmed and there is no policy to accept; else send a link.

    Return the invitation, and what couldn't be done as asked.
    """
    event = event.locked()
    if role == Role.PARTICIPANT:
        if event.has_ended:
            raise Refused(f"{event} has ended.")
        if barred := event.registrations.filter(
            person__email=email, state__in=["refused", "suspended"]
        ).first():
            raise Refused(f"The registration of {email} is {barred.state}. Change that under Participants.")
        registrations.need_place(event, email)
    fresh = {"state": State.OPEN, "nonce": new_nonce(), "expires_at": new_expiry(), "invited_by": actor}
    invitation, _ = event.invitations.update_or_create(email=email, role=role, defaults=details | fresh)
    person = holder(invitation)
    if person and addresses.is_verified(person) and not needs_policy(invitation):
        return invitation, _bind(invitation, person)
    send(invitation)
    return invitation, ""


def send(invitation: Invitation) -> None:
    """Log a new link, and mail it."""
    event, actor, role = invitation.event, invitation.invited_by, invitation.role
    audit.record(actor, "invitation.created", f"{invitation}: {role}", event=event)
    what = {
        Role.PARTICIPANT: f"take part in {event}",
        Role.JUROR: f"be a juror of {event}",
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
def amend(invitation: Invitation, actor: Person, **details: str) -> str:
    """Change what an invitation carries without a new link. Return what couldn't be done as asked."""
    invitation.event.locked()
    changed = [name for name, value in details.items() if getattr(invitation, name) != value]
    Invitation.objects.filter(pk=invitation.pk).update(**details)
    invitation.refresh_from_db()
    audit.record(actor, "invitation.changed", f"{invitation}: {', '.join(changed)}", event=invitation.event)
    if invitation.person is None or invitation.state != State.ACCEPTED:
        return ""
    if "site_name" in changed:
        roles.grant(invitation.person, invitation.role, invitation.event, actor, invitation.site_name)
    registration = invitation.event.registrations.filter(person=invitation.person).first()
    if registration and invitation.role == Role.PARTICIPANT:
        return _carry_over(invitation, registration, actor, changed)
    return ""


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
def forget(invitation: Invitation, actor: Person) -> None:
    """Erasure for someone who was on a roster and never came, and so has no login to erase."""
    _lock_unaccepted(invitation)
    if invitation.is_open:
        raise Refused("Only an invitation that has expired or was withdrawn can be deleted.")
    audit.record(actor, "invitation.deleted", str(invitation), event=invitation.event)
    invitation.delete()
    if not (holder(invitation) or Invitation.objects.filter(email=invitation.email).exists()):
        scrubbing.forget_mail(invitation.email)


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
    owner = holder(invitation)
    if person is not None:
        if person != owner:
            raise Refused("This invitation is for another address. Log out first.")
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
        teams.rename_person(person, name)
    audit.record(person, "invitation.accepted", str(invitation), event=invitation.event, person=person)
    return person, _bind(invitation, person)


def _lock_unaccepted(invitation: Invitation) -> None:
    invitation.event.locked()
    invitation.refresh_from_db()
    if invitation.state == State.ACCEPTED:
        raise Refused(f"{invitation.email} has accepted already.")


def _bind(invitation: Invitation, person: Person) -> str:
    event, actor, remark = invitation.event, invitation.invited_by, ""
    if invitation.role == Role.PARTICIPANT:
        registration = event.registrations.filter(person=person).first()
        registration = registration or registrations.register(person, event, invited=True)
        if registration.state == Registration.State.PENDING:
            registrations.approve(registration, actor)
        remark = _carry_over(invitation, registration, actor, [*DETAILS, "team_name"])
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


def _carry_over(
    invitation: Invitation, registration: Registration, actor: Person | None, fields: list[str]
) -> str:
    """Copy these fields to the registration. One that can't be copied doesn't cost the person their place."""
    remarks = []
    for name in (name for name in fields if getattr(invitation, name)):
        try:
            if name == "team_name":
                _join_team(invitation, registration, actor)
            elif name in DETAILS:
                registrations.change_details(registration, actor, **{name: getattr(invitation, name)})
        except Refused as refusal:
            remarks.append(str(refusal))
    return " ".join(remarks)


@transaction.atomic
def _join_team(invitation: Invitation, registration: Registration, actor: Person | None) -> None:
    event, name, own = invitation.event, invitation.team_name, registration.team
    mates = event.invitations.filter(team_name=name, team__isnull=False).exclude(pk=invitation.pk)
    mate = mates.select_related("team").first()
    listed = event.invitations.filter(team_name=name, role=Role.PARTICIPANT).values("email")
    if mate and mate.team:
        team = mate.team
    elif not own.is_fixed and not own.registrations.exclude(person__email__in=listed).exists():
        team = own
        teams.rename(team, teams.free_name(event, name, team), actor)
    elif own.name == name:
        team = own
    else:
        team = teams.found(event, name)
    teams.move(registration, team, actor)
    Invitation.objects.filter(pk=invitation.pk).update(team=team)
