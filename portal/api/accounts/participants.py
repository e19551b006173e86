"""The organiser's view of who takes part."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Router
from pydantic import Field

from accounts.core.exports import XLSX_TYPE, table_response
from accounts.models import Registration
from accounts.people import invitations, listings, registrations, teams
from accounts.people.forms import BulkDecisionForm, DecisionForm, DetailsForm
from accounts.people.permissions import person_of
from portal.api.bodies import Body, Id, fields_of, filled
from portal.api.common import CSV, ORGANISERS, Output, Page, at, find_event, paged, sends
from portal.api.shared_replies import SiteLogin, TeamList
from testbed.sites import readiness

router = Router(tags=["participants"], auth=ORGANISERS)


class Participant(Output):
    id: int
    person_id: int
    name: str = at("person.name")
    email: str = at("person.email")
    confirmed: bool
    state: str
    reason: str
    team_id: int
    team: str = at("team.name")
    affiliation: str
    student_id: str
    cluster_user: str
    registered_at: datetime


class Participants(Page):
    registrations: list[Participant]


@fields_of(DecisionForm)
class Decision(Body):
    pass


@fields_of(BulkDecisionForm, "decision", "reason")
class Decisions(Body):
    registrations: list[Id] = Field(min_length=1, max_length=2000)


class Decided(Output):
    count: int


@fields_of(DetailsForm, partial=True)
class ParticipantChange(Body):
    pass


class PersonReadiness(Output):
    person_id: int
    name: str
    sites: list[SiteLogin]


class Readiness(Page):
    people: list[PersonReadiness]


@router.get("registrations", response=Participants)
def list_registrations(
    request: HttpRequest,
    event: str | None = None,
    state: Registration.State | None = None,
    q: str = "",
    page: int = 1,
) -> dict[str, Any]:
    return paged("registrations", listings.registrations(find_event(event), q, state), page)


@router.get("registrations.csv", openapi_extra=CSV)
def export_registrations(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    return _export(request, event)


@router.get("registrations.xlsx", openapi_extra=sends(XLSX_TYPE))
def export_registrations_workbook(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    """Unlike CSV, it keeps a spreadsheet from reading student ids as numbers."""
    return _export(request, event)


@router.post("registrations/decisions", response=Decided)
def decide_registrations(request: HttpRequest, body: Decisions, event: str | None = None) -> dict[str, int]:
    """Approve or refuse the listed registrations that are waiting, or `confirm` their addresses."""
    found, actor, data = find_event(event), person_of(request), filled(BulkDecisionForm(), body).cleaned_data
    if data["decision"] == "confirm":
        count = registrations.vouch_for(found, body.registrations, actor)
    else:
        refusal = data["reason"] if data["decision"] == "refuse" else ""
        count = registrations.decide_waiting(found, body.registrations, actor, refusal)
    invitations.apply_to_confirmed()
    return {"count": count}


@router.post("registrations/{int:number}/decision", response=Participant)
def decide_registration(request: HttpRequest, number: int, body: Decision, event: str | None = None) -> Any:
    """`approve` also reinstates. `refuse` and `suspend` need a reason, which the person sees."""
    row, actor = get_object_or_404(listings.registrations(find_event(event)), pk=number), person_of(request)
    registrations.decide(row, actor, **filled(DecisionForm(), body).cleaned_data)
    invitations.apply_to_confirmed()
    return listings.registrations(row.event).get(pk=number)


@router.patch("registrations/{int:number}", response=Participant)
def change_registration(
    request: HttpRequest, number: int, body: ParticipantChange, event: str | None = None
) -> Any:
    """`team` renames their team."""
    row = get_object_or_404(listings.registrations(find_event(event)), pk=number, person__is_active=True)
    shown = {name: str(getattr(row, name)) for name in DetailsForm.base_fields}
    data = filled(DetailsForm(initial=shown), body).cleaned_data
    registrations.correct(row, person_of(request), **data)
    return row


@router.post("registrations/{int:number}/alone", response=Participant)
def take_out_of_team(request: HttpRequest, number: int, event: str | None = None) -> Any:
    row = get_object_or_404(listings.registrations(find_event(event)), pk=number)
    teams.take_out(row, person_of(request))
    return row


@router.get("teams", response=TeamList)
def list_teams(request: HttpRequest, event: str | None = None, q: str = "", page: int = 1) -> dict[str, Any]:
    rows = find_event(event).teams.select_related("disqualification")
    return paged("teams", listings.search(rows, q, "name"), page)


@router.get("readiness", response=Readiness)
def get_readiness(request: HttpRequest, event: str | None = None, q: str = "", page: int = 1) -> Any:
    """Each admitted person's account on each of the event's sites."""
    found = find_event(event)
    rows = listings.registrations(found, q).filter(state__in=Registration.ADMITTED)
    reply = paged("people", rows, page)
    people = [row.person for row in reply["people"]]
    columns = [
        readiness.on_site(site, [one.pk for one in people], found) for site in readiness.sites_of(found)
    ]
    reply["people"] = [
        {"person_id": one.pk, "name": one.name, "sites": [column[one.pk] for column in columns]}
        for one in people
    ]
    return reply


def _export(request: HttpRequest, slug: str | None) -> HttpResponseBase:
    table = listings.registrations_table(find_event(slug), request.GET.get("q", ""), request.GET.get("state"))
    return table_response(request, table)
