"""Forming teams. Everyone starts as a team of one, and a team is fixed once it has submitted."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts.core import access, audit, mail, relations
from accounts.errors import Refused
from accounts.formats import lookalikes
from accounts.formats.names import first_free
from accounts.models import AuditEntry, Event, Invitation, Person, Registration, Team, TeamInvitation
from accounts.people import addresses

MAX_INVITATIONS_A_DAY = 20
MAX_FORMER_NAMES = 20


def create(event: Event, wanted_name: str) -> Team:
    return event.teams.create(name=free_name(event, wanted_name))


def free_name(event: Event, wanted: str, team: Team | None = None) -> str:
    if team and team.name == wanted:
        return wanted
    taken = names_by_appearance(event, team)
    return first_free(wanted[:150], "{} ({})", lambda name: any(map(taken.get, lookalikes.looks(name))))


def names_by_appearance(event: Event, besides: Team | None = None) -> dict[tuple[str, str], str]:
    """The names of the event's teams, by each of their `lookalikes.looks`."""
    others = event.teams.exclude(pk=besides.pk) if besides else event.teams.all()
    return {look: name for name in others.values_list("name", flat=True) for look in lookalikes.looks(name)}


def why_cannot_change(registration: Registration) -> str:
    """Why this person can't change their team, or nothing."""
    if registration.event.has_ended:
        return f"{registration.event} has ended."
    if registration.team.is_fixed:
        return "Your team has submitted or booked nodes, so its name and members are fixed."
    if not registration.is_approved:
        return f"You can't change teams: your registration is {registration.get_state_display().lower()}."
    return ""


def awaiting_confirmation(event: Event) -> QuerySet[Registration]:
    """The participants who could form or join a team if only their address were confirmed."""
    rows = event.registrations.filter(
        ~addresses.verified("person"), state=Registration.State.APPROVED, team__is_fixed=False
    )
    return rows.none() if event.has_ended or event.max_team_size == 1 else rows


def invitations_for(person: Person, event: Event) -> QuerySet[TeamInvitation]:
    rows = TeamInvitation.objects.filter(team__event=event, team__is_fixed=False, email=person.email)
    return rows.select_related("team") if addresses.is_verified(person) else rows.none()


@transaction.atomic
def invite(member: Registration, email: str) -> None:
    """The answer is the same whether or not the address has signed up."""
    member = _lock_for_change(member)
    event, team, person = member.event, member.team, member.person
    if not addresses.is_verified(person):
        raise Refused(f"Your address has to be confirmed first. {addresses.how_to_confirm()}")
    if (
        team.registrations.filter(person__email=email).exists()
        or team.invitations.filter(email=email).exists()
    ):
        raise Refused(f"{email} is already in your team, or invited to it.")
    if team.registrations.count() + team.invitations.count() >= event.max_team_size:
        raise Refused(f"The largest team allowed is {event.max_team_size}, counting those you have invited.")
    today = AuditEntry.objects.filter(at__gt=timezone.now() - timedelta(days=1))
    if today.filter(actor=person, action="team.invited").count() >= MAX_INVITATIONS_A_DAY:
        raise Refused(f"You can invite {MAX_INVITATIONS_A_DAY} people a day. Try again tomorrow.")
    team.invitations.create(email=email)
    audit.record(person, "team.invited", f"Team {team.pk}", event=event)
    mail.send(
        [email],
        f"Join a team in {event}",
        f"{person} invites you to the team “{team}” in {event}.\n\n"
        f"Register with this address if you haven't yet, then answer here:\n"
        f"{mail.link(reverse('team', args=[event.slug]))}\n",
    )


@transaction.atomic
def accept(registration: Registration, invitation: int) -> Team:
    registration = _lock_for_change(registration)
    offer = invitations_for(registration.person, registration.event).filter(pk=invitation).first()
    if offer is None:
        raise Refused("This invitation has been withdrawn, or the team has submitted since.")
    move(registration, offer.team, registration.person)
    return offer.team


def drop_invitation(registration: Registration, invitation: int) -> None:
    """Decline an invitation to this person, or withdraw one that their team sent."""
    invitations_for(registration.person, registration.event).filter(pk=invitation).delete()
    if registration.is_approved:
        registration.team.invitations.filter(pk=invitation).delete()


@transaction.atomic
def leave(registration: Registration) -> None:
    registration = _lock_for_change(registration)
    if not release(registration, registration.person):
        raise Refused("You are on your own already.")


def take_out(registration: Registration, organiser: Person) -> None:
    if not release(registration, organiser):
        raise Refused("They are on their own already, or their team has submitted or booked nodes.")


@transaction.atomic
def release(registration: Registration, actor: Person) -> bool:
    """Make this person a team of one again, unless they are one or their team is fixed."""
    event = registration.event.locked()
    team = Team.objects.select_for_update().get(registrations=registration)
    others = team.registrations.exclude(pk=registration.pk)
    if team.is_fixed or not others.exists():
        return False
    _pass_on_name(team, registration)
    move(registration, create(event, str(registration.person)), actor)
    return True


@transaction.atomic
def move(registration: Registration, team: Team, actor: Person | None) -> None:
    event = registration.event.locked()
    registration.refresh_from_db(fields=["team"])
    # Submitting updates the team's row, so these locks stop a move from racing with a first entry.
    locked = Team.objects.select_for_update().order_by("pk").in_bulk([registration.team_id, team.pk])
    old, new = locked[registration.team_id], locked[team.pk]
    if old == new:
        return
    for one in (old, new):
        if one.is_fixed:
            raise Refused(f"“{one}” has submitted or booked nodes, so its members are fixed.")
    if new.registrations.count() >= event.max_team_size:
        raise Refused(f"“{new}” is full: the largest team allowed is {event.max_team_size}.")
    _pass_on_name(old, registration)
    registration.team = new
    registration.save(update_fields=["team"])
    new.invitations.filter(email=registration.person.email).delete()
    audit.record(
        actor, "team.joined", f"Team {new.pk}, from {old.pk}", event=event, person=registration.person
    )
    _dissolve_if_empty(old)
    access.changed()


@transaction.atomic
def rename_own(member: Registration, name: str) -> None:
    member = _lock_for_change(member)
    rename(member.team, name, member.person)


@transaction.atomic
def rename(team: Team, name: str, actor: Person | None) -> None:
    """An organiser may rename a fixed team too."""
    event = team.event.locked()
    if name == team.name:
        return
    taken = names_by_appearance(event, team)
    if rivals := [taken[look] for look in lookalikes.looks(name) if look in taken]:
        # The rival isn't quoted, since the boards may show only pseudonyms.
        is_same = lookalikes.fold(name) in map(lookalikes.fold, rivals)
        raise Refused(
            f"Another team is called “{name}”." if is_same else f"“{name}” looks like another team's name."
        )
    team.name = name
    team.save(update_fields=["name"])
    audit.record(actor, "team.renamed", f"Team {team.pk}", event=team.event)


@transaction.atomic
def rename_person(person: Person, name: str, *, is_limited: bool = True) -> None:
    """Change someone's name, and with it that of their teams which bear it and haven't submitted."""
    if name == person.name:
        return
    person.former_names.filter(name=name).delete()
    person.former_names.get_or_create(name=str(person)[:160])
    if is_limited and person.former_names.count() > MAX_FORMER_NAMES:
        raise Refused(f"You have had {MAX_FORMER_NAMES} other names, which is the limit. Choose one of them.")
    for team in Team.objects.filter(registrations__person=person, is_fixed=False).order_by("event_id"):
        if is_named_after(team, str(person)):
            rename(team, free_name(team.event.locked(), name, team), person)
    person.name = name
    person.save(update_fields=["name"])
    audit.record(person, "person.renamed", person=person)


def is_named_after(team: Team, name: str) -> bool:
    return team.name == name or team.name.startswith(f"{name} (")


def _lock_for_change(registration: Registration) -> Registration:
    fresh = registration.event.locked().registrations.select_related("team", "person").get(pk=registration.pk)
    if reason := why_cannot_change(fresh):
        raise Refused(reason)
    return fresh


def _pass_on_name(team: Team, leaver: Registration) -> None:
    heir = team.registrations.exclude(pk=leaver.pk).first()
    if heir and is_named_after(team, str(leaver.person)):
        team.name = free_name(team.event, str(heir.person), team)
        team.save(update_fields=["name"])


def _dissolve_if_empty(team: Team) -> None:
    if team.registrations.exists():
        return
    team.invitations.all().delete()
    # A team that other apps still refer to, such as by a booking, is kept.
    referring = relations.pointing_at(Team.objects.filter(pk=team.pk))
    if not any(rows.exists() for _, rows in referring if rows.model is not Invitation):
        team.delete()
