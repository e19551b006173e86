"""Who may enter."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from accounts.core import audit, mail
from accounts.errors import Refused
from accounts.models import Event, Person, Registration, Team
from accounts.people.permissions import registration_of
from portal.contest.models import Disqualification


def approved_team(person: Person | None, event: Event) -> Team:
    """The team that `person` acts for, whatever the time."""
    registration = registration_of(person, event)
    if registration is None:
        raise Refused(f"Register for {event} first.")
    if not registration.is_approved:
        raise Refused(f"You can't submit: your registration is {registration.get_state_display().lower()}.")
    if found := Disqualification.objects.filter(team=registration.team).first():
        raise Refused(f"Your team is disqualified: {found.reason}")
    return registration.team


def freeze_members(team: Team, person: Person) -> None:
    """Stop a team's members from changing. Call this in the transaction that stores its entry."""
    # The update waits for any move between teams that is under way, so the check below sees its result.
    Team.objects.filter(pk=team.pk).update(is_fixed=True)
    if approved_team(person, team.event) != team:
        raise Refused("Your team changed during the upload. Send it again.")


def teams_with_files(event: Event) -> QuerySet[Registration, Any]:
    """A subquery of the teams that still have their files, which are erased with the last member."""
    return event.registrations.filter(person__erased_at=None).values("team")


def graded(event: Event) -> QuerySet[Registration]:
    """The admitted registrations, in the order of a grading sheet."""
    rows = event.registrations.filter(state__in=Registration.ADMITTED, team__is_sample=False)
    return rows.select_related("person", "team").order_by("person__name", "pk")


def team_of(person: Person | None, event: Event) -> Team:
    """The team that `person` may submit for while the event runs."""
    team = approved_team(person, event)
    if not event.has_started:
        raise Refused(f"{event} hasn't started yet.")
    if event.has_ended:
        raise Refused(f"{event} has ended.")
    return team


def why_cannot_submit(person: Person | None, event: Event) -> str:
    """Why `person` can't submit, or nothing."""
    try:
        team_of(person, event)
    except Refused as refusal:
        return str(refusal)
    return ""


def is_disqualified(team: Team) -> bool:
    return Disqualification.objects.filter(team=team).exists()


@transaction.atomic
def disqualify(team: Team, reason: str, actor: Person) -> None:
    """Take the team off every board. Its entries are kept, so this can be undone."""
    if not (reason := reason.strip()):
        raise Refused("Give the reason. The team will read it.")
    if not Disqualification.objects.get_or_create(team=team, defaults={"reason": reason})[1]:
        raise Refused(f"{team} is disqualified already.")
    audit.record(actor, "team.disqualified", f"team {team.pk}", event=team.event)
    notify(team.event, [team.pk], "Your team is disqualified", f"The organiser's reason:\n\n{reason}")


@transaction.atomic
def reinstate(team: Team, actor: Person) -> None:
    if Disqualification.objects.filter(team=team).delete()[0]:
        audit.record(actor, "team.reinstated", f"team {team.pk}", event=team.event)
        notify(team.event, [team.pk], "Your team is reinstated", "Its entries count again.")


def notify(event: Event, teams: Iterable[int], subject: str, text: str) -> None:
    approved = event.registrations.filter(state=Registration.State.APPROVED, team__is_sample=False)
    members = Person.objects.filter(pk__in=approved.filter(team__in=list(teams)).values("person"))
    mail_to(members, event, subject, text, "event")


def mail_to(people: QuerySet[Person], event: Event, subject: str, text: str, route: str) -> None:
    """Mail those who can still log in, with a link to the event's page whose URL name is `route`."""
    addresses = people.filter(is_active=True).values_list("email", flat=True)
    mail.send(addresses, f"{event}: {subject}", f"{text}\n\n{mail.link(reverse(route, args=[event.slug]))}\n")
