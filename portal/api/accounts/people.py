"""Invitations, rosters, roles and logins."""

from datetime import datetime
from typing import Any, Literal

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.datastructures import MultiValueDict
from ninja import File, Query, Router, UploadedFile
from ninja.errors import HttpError

from accounts.auth import second_factor
from accounts.errors import Refused
from accounts.formats.roster.errors import RosterError
from accounts.formats.roster.reader import parse_columns
from accounts.models import Invitation, Person, Role
from accounts.people import addresses, invitations, listings, roles, rosters
from accounts.people.forms import GrantForm
from accounts.people.permissions import person_of
from accounts.people.roster_forms import RosterForm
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
    team: str = at("entry.team")
    student_id: str = at("entry.student_id")
    cluster_username: str = at("entry.cluster_username")
    affiliation: str = at("entry.affiliation")
    action: str
    note: str


class RosterFault(Output):
    row: int
    message: str


class RosterColumn(Output):
    number: int
    heading: str
    field: str
    examples: list[str]
    doubt: str


class RosterImport(Output):
    saved: bool
    ambiguous: bool
    notes: list[str]
    summary: str
    columns: list[RosterColumn]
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
    assistant_of: list[str]
    administrator_of: list[str]

    @staticmethod
    def resolve_assistant_of(person: Person) -> list[str]:
        return [event.slug for event in person.assisted_events.all()]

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
    return paged("invitations", listings.invitations(find_event(event), q), page)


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
    """The name and other details on the invitation are deleted with it."""
    invitations.delete(_invitation(event, number), person_of(request))


@router.post("roster", response=RosterImport)
def import_roster(
    request: HttpRequest,
    file: File[UploadedFile],
    event: str | None = None,
    preview: bool = False,
    confirm: bool = False,
    sheet: str = "",
    encoding: str = "",
    mail_domain: str = "",
    column: Query[list[str]] = [],  # noqa: B006  The API's schema shows this default.
) -> dict[str, Any]:
    """`preview` saves nothing. A roster that is ambiguous, or makes organisers, needs `confirm`.

    Each `column` is COLUMN=FIELD: a heading or a number, and a field or `unused`.
    `mail_domain` makes addresses of user names.
    """
    found = find_event(event)
    try:
        columns = parse_columns(column)
    except RosterError as error:
        raise HttpError(422, f"column: {error}") from None
    options = {"sheet": sheet, "encoding": encoding, "mail_domain": mail_domain}
    form = checked(RosterForm(options, MultiValueDict({"roster": [file]}), columns=columns))
    roster = form.read
    if form.why_incomplete:
        headings = ", ".join(f"{each.heading or each.number}={each.field}" for each in roster.columns)
        causes = [
            form.why_incomplete,
            *map(str, roster.problems[:20]),
            *roster.notes,
            f"Columns: {headings}.",
        ]
        raise HttpError(422, f"roster: {' '.join(causes)}")
    if form.why_undecodable:
        doubt = f"{form.why_undecodable} Name the file's encoding with encoding=NAME, or save it as UTF-8."
        if not (roster.columns or preview):
            raise Refused(doubt)
        roster.doubts.insert(0, f"{doubt} It was read as {form.shown_in}." if roster.columns else doubt)
    changes = rosters.plan(found, roster.people)
    if not preview:
        doubts = roster.notes if roster.ambiguous else []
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
        "columns": roster.columns,
        "rows": changes,
        "problems": roster.problems,
    }


@router.get("people", response=PersonList)
def list_people(request: HttpRequest, staff: bool = False, q: str = "", page: int = 1) -> dict[str, Any]:
    """Every login, or with `staff` the organisers, assistants, jurors and site administrators."""
    rows = _people().filter(pk__in=roles.staff()) if staff else _people()
    return paged("people", listings.people(rows, q), page)


@router.post("people/{int:number}/confirm", response=PersonRecord)
def vouch_for_an_address(request: HttpRequest, number: int) -> Any:
    addresses.vouch_for(get_object_or_404(Person, pk=number), person_of(request))
    invitations.apply_to_confirmed()
    return _people().get(pk=number)


@router.delete("people/{int:number}/roles/{role}", response=RoleRemoved)
def remove_a_role(
    request: HttpRequest,
    number: int,
    role: Literal["assistant", "juror", "organiser"],
    event: str | None = None,
) -> dict[str, int]:
    """Invitations that could restore the role are withdrawn."""
    person = get_object_or_404(Person, pk=number)
    return {"invitations_withdrawn": roles.remove(person, role, find_event(event), person_of(request))}


def _people() -> QuerySet[Any]:
    rows = Person.objects.annotate(confirmed=addresses.verified(), has_second_factor=second_factor.set_up())
    return rows.prefetch_related("juried_events", "assisted_events", "administered_sites").order_by("pk")


def _invitation(slug: str | None, number: int) -> Invitation:
    return get_object_or_404(find_event(slug).invitations, pk=number)
