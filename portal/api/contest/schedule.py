"""Phases, the boards' settings, and rulings on single teams."""

from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router
from ninja.errors import HttpError

from accounts.errors import Refused
from accounts.models import Event, Team
from accounts.people.permissions import person_of
from portal.api.bodies import Body, Id, fields_of, filled, optional
from portal.api.common import ANYONE, NO_CONTENT, ORGANISERS, Output, Page, at, find_event, paged
from portal.api.shared_replies import TeamRecord
from portal.contest.models import BoardRules, Extension, Phase
from portal.contest.rules import entrants, phases
from portal.contest.rules.forms import BoardRulesForm, DisqualificationForm, ExtensionForm, PhaseForm

router = Router(tags=["schedule and rulings"], auth=ORGANISERS)


@fields_of(PhaseForm)
class PhaseRecord(Output):
    state: str


@fields_of(BoardRulesForm)
class Schedule(Output):
    preliminary: PhaseRecord | None
    final: PhaseRecord | None
    published_at: datetime | None


@fields_of(PhaseForm)
class PhaseChange(Body):
    pass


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
    closes_at: datetime | None
    extra_entries: int


class ExtensionList(Page):
    extensions: list[ExtensionRecord]


@fields_of(ExtensionForm)
class NewExtension(Body):
    """`regular` is for an event with no phases, and `free` for the free routine."""

    team: Id
    phase: Literal["preliminary", "final", "regular", "free"]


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
    try:
        phases.configure(found, wanted, actor=person_of(request), **rules)
    except Refused as refusal:
        raise HttpError(422, f"final.opens_at: {refusal}") from refusal
    return _schedule(found)


@router.get("extensions", response=ExtensionList)
def list_extensions(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    rows = Extension.objects.filter(team__event=find_event(event)).select_related("team", "phase")
    return paged("extensions", rows, page)


@router.post("extensions", response=ExtensionRecord)
def grant_extension(request: HttpRequest, body: NewExtension, event: str | None = None) -> Extension:
    """More time, more entries or both. It replaces the team's earlier one for the same `phase`."""
    return filled(ExtensionForm(None, find_event(event)), body).grant(person_of(request))


@router.delete("extensions/{int:number}", response=NO_CONTENT)
def withdraw_extension(request: HttpRequest, number: int, event: str | None = None) -> None:
    extension = get_object_or_404(Extension, team__event=find_event(event), pk=number)
    phases.withdraw_extension(extension, person_of(request))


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


def _schedule(event: Event) -> dict[str, Any]:
    rules = BoardRules.of(event)
    stated = {name: getattr(rules, name) for name in (*BoardRulesForm.base_fields, "published_at")}
    return stated | dict.fromkeys(Phase.Kind.values) | {phase.kind: phase for phase in event.phases.all()}
