"""One's own registration and team."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Router
from ninja.errors import HttpError

from accounts.credentials.forms import RegistrationForm
from accounts.models import Registration
from accounts.people import registrations, teams
from accounts.people.forms import TeamMateForm, TeamNameForm
from accounts.people.permissions import person_of, registration_of
from portal.api.bodies import Body, as_posted, checked, fields_of, filled
from portal.api.common import Output, at, find_event

router = Router(tags=["my team"])


class OwnRegistration(Output):
    event: str = at("event.slug")
    state: str
    reason: str
    team: str = at("team.name")
    affiliation: str
    registered_at: datetime


@fields_of(RegistrationForm, "affiliation", "accept_policy")
class NewRegistration(Body):
    pass


class SentTeamInvitation(Output):
    id: int
    email: str


class TeamOffer(Output):
    id: int
    team: str = at("team.name")


class OwnTeam(Output):
    name: str
    members: list[str]
    invited: list[SentTeamInvitation]
    offers: list[TeamOffer]
    obstacle: str


@fields_of(TeamNameForm)
class TeamName(Body):
    pass


@fields_of(TeamMateForm)
class TeamMate(Body):
    pass


@router.get("me/registration", response=OwnRegistration)
def get_my_registration(request: HttpRequest, event: str | None = None) -> Registration:
    return _mine(request, event)


@router.post("me/registration", response=OwnRegistration)
def register(request: HttpRequest, body: NewRegistration, event: str | None = None) -> Registration:
    """The policy to accept is the event's `use_policy`. Keys go to `me/keys`."""
    form = checked(RegistrationForm(as_posted(body), certificates=False))
    return registrations.register(person_of(request), find_event(event), form.cleaned_data["affiliation"])


@router.get("me/team", response=OwnTeam)
def get_my_team(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    """`offers` are other teams' invitations to you. `obstacle` says why the team can't change, if so."""
    return _team(request, event)


@router.patch("me/team", response=OwnTeam)
def rename_my_team(request: HttpRequest, body: TeamName, event: str | None = None) -> dict[str, Any]:
    teams.rename_own(_mine(request, event), filled(TeamNameForm(), body).cleaned_data["name"])
    return _team(request, event)


@router.post("me/team/invitations", response=OwnTeam)
def invite_a_team_mate(request: HttpRequest, body: TeamMate, event: str | None = None) -> dict[str, Any]:
    teams.invite(_mine(request, event), filled(TeamMateForm(), body).cleaned_data["email"])
    return _team(request, event)


@router.post("me/team/invitations/{int:number}/accept", response=OwnTeam)
def join_a_team(request: HttpRequest, number: int, event: str | None = None) -> dict[str, Any]:
    teams.accept(_mine(request, event), number)
    return _team(request, event)


@router.delete("me/team/invitations/{int:number}", response=OwnTeam)
def drop_a_team_invitation(request: HttpRequest, number: int, event: str | None = None) -> dict[str, Any]:
    """Decline an invitation to you, or withdraw one that your team sent."""
    teams.drop_invitation(_mine(request, event), number)
    return _team(request, event)


@router.post("me/team/leave", response=OwnTeam)
def leave_my_team(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    teams.leave(_mine(request, event))
    return _team(request, event)


def _mine(request: HttpRequest, slug: str | None) -> Registration:
    event = find_event(slug)
    registration = registration_of(person_of(request), event)
    if registration is None:
        raise HttpError(404, f"You haven't registered for {event}.")
    return registration


def _team(request: HttpRequest, slug: str | None) -> dict[str, Any]:
    mine = _mine(request, slug)
    return {
        "name": mine.team.name,
        "members": [str(member.person) for member in mine.team.registrations.select_related("person")],
        "invited": mine.team.invitations.all(),
        "offers": teams.invitations_for(mine.person, mine.event),
        "obstacle": teams.why_cannot_change(mine),
    }
