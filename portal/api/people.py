"""Invitations, rosters, roles and logins."""

from datetime import datetime
from typing import Any, Literal

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.datastructures import MultiValueDict
from ninja import File, Router, UploadedFile

from accounts import addresses, invitations, roles, rosters, second_factor
from accounts.errors import Refused
from accounts.models import Invitation, Person, Role
from accounts.people_forms import GrantForm, RosterForm, SearchForm
from accounts.permissions import person_of
from accounts.views import invitations as pages
from portal.api.bodies import Body, checked, fields_of, filled
from portal.api.common import NO_CONTENT, ORGANISERS, Output, Page, at, find_event, paged

router = Router(tags=["people"], auth=ORGANISERS)


class InvitationRecord(Output):
    id: int
    email: str
    role: str
    name: str
    team: str = at("team_name")
    site: str = at("site_name")
    state: str
    expires_at: datetime
    link: str | None

    @staticmethod
    def resolve_link(row: Invitation) -> str | None:
        """Where mail is sent, a link goes to its owner alone."""
        return invitations.link(row) if row.is_open and not settings.MAIL_IS_SENT else None


class InvitationList(Page):
    invitations: list[InvitationRecord]


@fields_of(GrantForm, "email", "site")
class NewInvitation(Body):
    role: Role


class RosterRow(Output):
    row: int = at("entry.row")
    name: str = at("entry.name")
    email: str = at("entry.email")
    role: str
    action: str
    note: str


class RosterFault(Output):
    row: int
    message: str


class RosterImport(Output):
    saved: bool
    ambiguous: bool
    notes: list[str]
    summary: str
    rows: list[RosterRow]
    problems: list[RosterFault]


class PersonRecord(Output):
    id: int
    name: str
    email: str
    confirmed: bool
    active: bool = at("is_active")
    has_second_factor: bool
    organiser: bool = at("is_organiser")
    juror_of: list[str]
    administrator_of: list[str]

    @staticmethod
    def resolve_juror_of(person: Person) -> list[str]:
        return [event.slug for event in person.juried_events.all()]

    @staticmethod
    def resolve_administrator_of(person: Person) -> list[str]:
        return [site.name for site in person.administered_sites.all()]


class PersonList(Page):
    people: list[PersonRecord]


class RoleRemoved(Output):
    invitations_withdrawn: int


@router.get("invitations", response=InvitationList)
def list_invitations(request: HttpRequest, event: str | None = None, q: str = "", page: int = 1) -> Any:
    """`link` is given only on a portal that sends no mail."""
    rows = find_event(event).invitations.all()
    return paged("invitations", SearchForm({"q": q}).narrow(rows, *pages.SEARCHED), page)


@router.post("invitations", response=InvitationRecord)
def offer_a_role(request: HttpRequest, body: NewInvitation, event: str | None = None) -> Invitation:
    """A confirmed login gets a staff role at once, and the state is `accepted`. Others get a link."""
    found, data = find_event(event), filled(GrantForm(), body).cleaned_data
    return invitations.offer(found, data["email"], body.role, person_of(request), site_name=data["site"])[0]


@router.post("invitations/{int:number}/renew", response=InvitationRecord)
def renew_invitation(request: HttpRequest, number: int, event: str | None = None) -> Invitation:
    return invitations.renew(_invitation(event, number), person_of(request))


@router.post("invitations/{int:number}/withdraw", response=InvitationRecord)
def withdraw_invitation(request: HttpRequest, number: int, event: str | None = None) -> Invitation:
    invitations.withdraw(_invitation(event, number), person_of(request))
    return Invitation.objects.get(pk=number)


@router.delete("invitations/{int:number}", response=NO_CONTENT)
def delete_invitation(request: HttpRequest, number: int, event: str | None = None) -> None:
    """With the details that it carried."""
    invitations.forget(_invitation(event, number), person_of(request))


@router.post("roster", response=RosterImport)
def import_roster(
    request: HttpRequest,
    file: File[UploadedFile],
    event: str | None = None,
    preview: bool = False,
    confirm: bool = False,
    sheet: str = "",
    encoding: str = "",
) -> dict[str, Any]:
    """`preview` saves nothing. A roster that is ambiguous, or makes organisers, needs `confirm`."""
    found = find_event(event)
    form = RosterForm({"sheet": sheet, "encoding": encoding}, MultiValueDict({"roster": [file]}))
    roster = checked(form).cleaned_data["read"]
    changes = rosters.plan(found, roster.people)
    if not preview:
        doubts = list(roster.notes) if roster.ambiguous else []
        if rosters.new_organisers(changes):
            doubts.append("This roster makes organisers.")
        if doubts and not confirm:
            raise Refused(f"{' '.join(doubts)} Read it with preview=true, then send it with confirm=true.")
        changes = rosters.apply(found, roster.people, person_of(request))
    return {
        "saved": not preview,
        "ambiguous": roster.ambiguous,
        "notes": roster.notes,
        "summary": rosters.summary(changes),
        "rows": changes,
        "problems": roster.problems,
    }


@router.get("people", response=PersonList)
def list_people(request: HttpRequest, staff: bool = False, q: str = "", page: int = 1) -> dict[str, Any]:
    """Every login, or with `staff` the organisers, jurors and site administrators."""
    rows = _people().filter(pk__in=roles.staff()) if staff else _people()
    return paged("people", SearchForm({"q": q}).narrow(rows, "name", "email", "account_stem"), page)


@router.post("people/{int:number}/confirm", response=PersonRecord)
def vouch_for_an_address(request: HttpRequest, number: int) -> Any:
    addresses.vouch_for(get_object_or_404(Person, pk=number), person_of(request))
    return _people().get(pk=number)


@router.delete("people/{int:number}/roles/{role}", response=RoleRemoved)
def remove_a_role(
    request: HttpRequest, number: int, role: Literal["juror", "organiser"], event: str | None = None
) -> dict[str, int]:
    """Invitations that could bring it back are withdrawn."""
    person = get_object_or_404(Person, pk=number)
    return {"invitations_withdrawn": roles.remove(person, role, find_event(event), person_of(request))}


def _people() -> QuerySet[Any]:
    rows = Person.objects.annotate(confirmed=addresses.verified(), has_second_factor=second_factor.set_up())
    return rows.prefetch_related("juried_events", "administered_sites").order_by("pk")


def _invitation(slug: str | None, number: int) -> Invitation:
    return get_object_or_404(find_event(slug).invitations, pk=number)
