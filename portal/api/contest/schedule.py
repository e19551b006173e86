"""Phases, the boards' settings, and rulings on single teams."""

from datetime import datetime
from typing import Any, Literal

from django.db import transaction
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router
from ninja.errors import HttpError

from accounts.models import Event, Team
from accounts.people.permissions import person_of
from portal.api.bodies import Body, Id, fields_of, filled, optional
from portal.api.common import (
    ANYONE,
    NO_CONTENT,
    ORGANISERS,
    Output,
    Page,
    TokenAuth,
    at,
    find_event,
    paged,
    staffed_event,
)
from portal.api.shared_replies import TeamRecord
from portal.contest.models import BoardRules, Extension, Phase
from portal.contest.rules import entrants, extensions, schedule
from portal.contest.rules.forms import (
    BoardRulesForm,
    DisqualificationForm,
    ExtensionForm,
    LatePolicyForm,
    PhaseForm,
)
from portal.contest.rules.visibility import Audience

router = Router(tags=["schedule and rulings"], auth=ORGANISERS)


@fields_of(PhaseForm)
class PhaseRecord(Output):
    state: str


@fields_of(LatePolicyForm)
@fields_of(BoardRulesForm)
class Schedule(Output):
    preliminary: PhaseRecord | None
    final: PhaseRecord | None
    published_at: datetime | None


@fields_of(PhaseForm)
class PhaseChange(Body):
    pass


@fields_of(LatePolicyForm, partial=True)
@fields_of(BoardRulesForm, partial=True)
class ScheduleChange(Body):
    """A phase that is null is removed."""

    preliminary: PhaseChange | None = optional()
    final: PhaseChange | None = optional()


class ExtensionRecord(Output):
    id: int
    team_id: int
    team: str = at("team.name")
    phase: str = at("scope")
    problem: str | None = at("problem.name", None)
    closes_at: datetime | None
    extra_entries: int


class ExtensionList(Page):
    extensions: list[ExtensionRecord]


@fields_of(ExtensionForm)
class NewExtension(Body):
    """Give `problem` or `phase`: `regular` for an event with no phases, or `free` for the free routine."""

    team: Id
    phase: Literal["preliminary", "final", "regular", "free"] = optional()
    problem: str = optional()


@fields_of(DisqualificationForm)
class NewDisqualification(Body):
    pass


@router.get("schedule", response=Schedule, auth=ANYONE)
def get_schedule(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    return _schedule(find_event(event))


@router.patch("schedule", response=Schedule)
def change_schedule(request: HttpRequest, body: ScheduleChange, event: str | None = None) -> dict[str, Any]:
    found, given, wanted = find_event(event), body.given(), []
    rules = filled(BoardRulesForm(initial=_schedule(found)), body).cleaned_data
    for kind in Phase.Kind:
        change, form = given.get(kind.value, {}), PhaseForm(None, found, kind, rules["daily_quota"])
        try:
            phase = None if change is None else filled(form, change).phase()
        except HttpError as error:
            raise HttpError(error.status_code, f"{kind.value}.{error}") from error
        wanted += [phase] if phase else []
    policy = filled(LatePolicyForm(None, BoardRules.of(found)), body).policy()
    try:
        with transaction.atomic():
            schedule.configure(found, wanted, actor=person_of(request), **rules)
            schedule.set_late_policy(found, policy, person_of(request))
    except schedule.Contradiction as refusal:
        raise HttpError(422, f"{refusal.field}: {refusal}".removeprefix(": ")) from refusal
    return _schedule(found)


@router.get("extensions", response=ExtensionList, auth=TokenAuth())
def list_extensions(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    """For organisers and the event's assistants, as are granting and withdrawing."""
    return paged("extensions", extensions.visible_to(_staff(request, event)), page)


@router.post("extensions", response=ExtensionRecord, auth=TokenAuth())
def grant_extension(request: HttpRequest, body: NewExtension, event: str | None = None) -> Extension:
    """More time, more entries or both. It replaces the team's earlier one for that `problem` or `phase`."""
    form, given = ExtensionForm(None, _staff(request, event)), body.given()
    if ("problem" in given) == ("phase" in given):
        raise HttpError(422, "Give either problem or phase.")
    if "problem" in given:
        given["phase"] = form.choice_of(body.problem)
        if given["phase"] not in form.scopes:
            raise HttpError(422, f"problem: The event has no problem called {body.problem}.")
    return filled(form, given).grant(person_of(request))


@router.delete("extensions/{int:number}", response=NO_CONTENT, auth=TokenAuth())
def withdraw_extension(request: HttpRequest, number: int, event: str | None = None) -> None:
    extension = get_object_or_404(extensions.visible_to(_staff(request, event)), pk=number)
    extensions.withdraw(extension, person_of(request))


@router.post("teams/{int:number}/disqualification", response=TeamRecord)
def disqualify_team(
    request: HttpRequest, number: int, body: NewDisqualification, event: str | None = None
) -> Team:
    team = get_object_or_404(find_event(event).teams, pk=number)
    form = DisqualificationForm(None, team.event)
    del form.fields["team"]
    entrants.disqualify(team, filled(form, body).cleaned_data["reason"], person_of(request))
    return Team.objects.get(pk=number)


@router.delete("teams/{int:number}/disqualification", response=TeamRecord)
def reinstate_team(request: HttpRequest, number: int, event: str | None = None) -> Team:
    entrants.reinstate(get_object_or_404(find_event(event).teams, pk=number), person_of(request))
    return Team.objects.get(pk=number)


def _staff(request: HttpRequest, slug: str | None) -> Audience:
    return Audience.of(person_of(request), staffed_event(request, slug))


def _schedule(event: Event) -> dict[str, Any]:
    rules = BoardRules.of(event)
    names = (*BoardRulesForm.base_fields, *LatePolicyForm.base_fields, "published_at")
    stated = {name: getattr(rules, name) for name in names}
    return stated | dict.fromkeys(Phase.Kind.values) | {phase.kind: phase for phase in event.phases.all()}
