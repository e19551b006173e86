"""The organiser's view of who takes part."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Router
from pydantic import Field

from accounts import addresses, registrations, teams
from accounts.models import Event, Registration
from accounts.people_forms import BulkDecisionForm, DecisionForm, DetailsForm, SearchForm
from accounts.permissions import person_of
from accounts.views import people as pages
from portal.api.bodies import Body, Id, fields_of, filled
from portal.api.common import CSV, ORGANISERS, Output, Page, at, find_event, paged
from portal.api.sites import FailedStep
from testbed import logins
from testbed.views.my_sites import ADMITTED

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


class TeamRecord(Output):
    id: int
    name: str
    fixed: bool = at("is_fixed")
    sample: bool = at("is_sample")
    disqualified_for: str | None = at("disqualification.reason", None)


class TeamList(Page):
    teams: list[TeamRecord]


class SiteLogin(Output):
    site: str = at("site.name")
    account: str
    state: str
    message: str
    key: str
    subject: str | None
    selftest: str
    failed_step: FailedStep | None
    unverified: list[str]
    not_closed_yet: bool = at("is_closing")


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
    rows = SearchForm({"q": q}).narrow(_rows(find_event(event)), *pages.SEARCHED)
    return paged("registrations", rows.filter(state=state) if state else rows, page)


@router.get("registrations.csv", openapi_extra=CSV)
def export_registrations(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    return pages.export(request, event=find_event(event))


@router.post("registrations/decisions", response=Decided)
def decide_registrations(request: HttpRequest, body: Decisions, event: str | None = None) -> dict[str, int]:
    """Approve or refuse those of them that are waiting, or vouch for their addresses with `confirm`."""
    found, actor, data = find_event(event), person_of(request), filled(BulkDecisionForm(), body).cleaned_data
    if data["decision"] == "confirm":
        return {"count": registrations.vouch_for(found, body.registrations, actor)}
    refusal = data["reason"] if data["decision"] == "refuse" else ""
    return {"count": registrations.decide_waiting(found, body.registrations, actor, refusal)}


@router.post("registrations/{int:number}/decision", response=Participant)
def decide_registration(request: HttpRequest, number: int, body: Decision, event: str | None = None) -> Any:
    """`approve` also reinstates. `refuse` and `suspend` need a reason, which the person sees."""
    row, actor = get_object_or_404(_rows(find_event(event)), pk=number), person_of(request)
    registrations.decide(row, actor, **filled(DecisionForm(), body).cleaned_data)
    return _rows(row.event).get(pk=number)


@router.patch("registrations/{int:number}", response=Participant)
def change_registration(
    request: HttpRequest, number: int, body: ParticipantChange, event: str | None = None
) -> Any:
    """`team` renames their team."""
    row = get_object_or_404(_rows(find_event(event)), pk=number, person__is_active=True)
    shown = {name: str(getattr(row, name)) for name in DetailsForm.base_fields}
    data = filled(DetailsForm(initial=shown), body).cleaned_data
    registrations.correct(row, person_of(request), **data)
    return row


@router.post("registrations/{int:number}/alone", response=Participant)
def take_out_of_team(request: HttpRequest, number: int, event: str | None = None) -> Any:
    row = get_object_or_404(_rows(find_event(event)), pk=number)
    teams.take_out(row, person_of(request))
    return row


@router.get("teams", response=TeamList)
def list_teams(request: HttpRequest, event: str | None = None, q: str = "", page: int = 1) -> dict[str, Any]:
    rows = find_event(event).teams.select_related("disqualification")
    return paged("teams", SearchForm({"q": q}).narrow(rows, "name"), page)


@router.get("readiness", response=Readiness)
def get_readiness(request: HttpRequest, event: str | None = None, q: str = "", page: int = 1) -> Any:
    """Each admitted person's account on each of the event's sites."""
    found = find_event(event)
    rows = SearchForm({"q": q}).narrow(_rows(found).filter(state__in=ADMITTED), *pages.SEARCHED)
    reply = paged("people", rows, page)
    people = [row.person for row in reply["people"]]
    columns = [logins.on_site(site, [one.pk for one in people], found) for site in logins.sites_of(found)]
    reply["people"] = [
        {"person_id": one.pk, "name": one.name, "sites": [column[one.pk] for column in columns]}
        for one in people
    ]
    return reply


def _rows(event: Event) -> QuerySet[Any]:
    rows = event.registrations.select_related("person", "team")
    return rows.annotate(confirmed=addresses.verified("person"))
