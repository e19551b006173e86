"""Who may enter."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from accounts import audit, mail
from accounts.errors import Refused
from accounts.models import Event, Person, Registration, Team
from accounts.permissions import registration_of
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


def fix(team: Team, person: Person) -> None:
    """Fix the members of a team that submits. Call this in the transaction that stores its entry."""
    # The update waits for a move between teams, which the check then sees.
    Team.objects.filter(pk=team.pk).update(is_fixed=True)
    if approved_team(person, team.event) != team:
        raise Refused("Your team changed during the upload. Send it again.")


def unerased(event: Event) -> QuerySet[Registration, Any]:
    """A subquery of the teams that still have their files, which are erased with the last member."""
    return event.registrations.filter(person__erased_at=None).values("team")


def graded(event: Event) -> QuerySet[Registration]:
    """Everyone who was let in, in the order of a grading sheet."""
    let_in = [Registration.State.APPROVED, Registration.State.SUSPENDED]
    rows = event.registrations.filter(state__in=let_in, team__is_sample=False)
    return rows.select_related("person", "team").order_by("person__name", "pk")


def team_of(person: Person | None, event: Event) -> Team:
    """The team that `person` may submit for while the event runs."""
    team = approved_team(person, event)
    if not event.has_started:
        raise Refused(f"{event} hasn't started yet.")
    if event.has_ended:
        raise Refused(f"{event} has ended.")
    return team


def obstacle(person: Person | None, event: Event) -> str:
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
    tell(team.event, [team.pk], "Your team is disqualified", f"The organiser's reason:\n\n{reason}")


@transaction.atomic
def reinstate(team: Team, actor: Person) -> None:
    if Disqualification.objects.filter(team=team).delete()[0]:
        audit.record(actor, "team.reinstated", f"team {team.pk}", event=team.event)
        tell(team.event, [team.pk], "Your team is reinstated", "Its entries count again.")


def tell(event: Event, teams: Iterable[int], subject: str, text: str) -> None:
    members = event.registrations.filter(
        team__in=list(teams), state=Registration.State.APPROVED, team__is_sample=False, person__is_active=True
    )
    body = f"{text}\n\n{mail.link(event.get_absolute_url())}\n"
    mail.send(members.values_list("person__email", flat=True), f"{event}: {subject}", body)
