import re
from datetime import datetime, timedelta
from typing import Annotated

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.forms.models import model_to_dict
from django.http import HttpRequest
from django.utils import timezone
from ninja import Router, Schema
from ninja.errors import HttpError
from pydantic import Field

from accounts.errors import Invalid, Refused
from accounts.forms import MomentField
from accounts.models import Event
from accounts.permissions import person_of, registration_of
from portal.api.bodies import Body, checked, optional
from portal.api.common import ORGANISERS, Page, find_event, paged
from portal.contest import reservations
from testbed.models import MaintenanceWindow
from testbed.models.reservations import Booking, Hold
from testbed.reservations import bookings, capacity, scheduler
from testbed.reservations.forms import CalendarForm, RulesForm
from testbed.views.access import managed_site

router = Router(tags=["bookings"])


class HoldOut(Schema):
    site: str
    nodes: int
    state: str
    reservation: str | None
    message: str


class BookingOut(Schema):
    id: int
    team: str
    starts_at: datetime
    ends_at: datetime
    state: str
    reason: str
    node_hours: float
    sites: list[HoldOut]


class Bookings(Page):
    bookings: list[BookingOut]
    node_hours_left: float | None


class Slot(Schema):
    starts_at: datetime
    ends_at: datetime


class Taken(Slot):
    nodes: int


class SiteDiary(Schema):
    name: str
    nodes: int
    advisory: bool
    booked: list[Taken]
    maintenance: list[Slot]


class Rules(Schema):
    node_hours: int
    longest_minutes: int


class Calendar(Rules):
    sites: list[SiteDiary]


class SiteSettings(Schema):
    bookable_nodes: int | None
    stretch_minutes: int
    break_minutes: int
    named_reservation: str


class NewBooking(Body):
    nodes: dict[str, Annotated[int, Field(ge=1, lt=10**9)]] = Field(description="How many, by site.")
    minutes: int
    start: str | None = None


class BookingRulesChange(Body):
    node_hours: int = optional()
    longest_minutes: int = optional()


class SiteBookingsChange(Body):
    bookable_nodes: int | None = None
    stretch_minutes: int = optional()
    break_minutes: int = optional()
    named_reservation: str = optional()


@router.get("calendar", response=Calendar)
def booking_calendar(request: HttpRequest, event: str | None = None, start: str | None = None) -> Calendar:
    """What is taken on each site during the week from `start`, or from now."""
    found = _visible_event(request, event)
    first = _moment(start, found) or timezone.now()
    last, sites, rules = first + timedelta(days=7), bookings.sites_of(found), bookings.rules_of(found)
    holds = Hold.objects.filter(
        site__in=sites, booking__cancelled_at=None, booking__ends_at__gt=first, booking__starts_at__lt=last
    ).order_by("booking__starts_at")
    taken = holds.values_list("site", "booking__starts_at", "booking__ends_at", "nodes")
    windows = MaintenanceWindow.objects.filter(site__in=sites, ends_at__gt=first, starts_at__lt=last)
    diaries = [
        SiteDiary(
            name=site.name,
            nodes=capacity.bookable(site),
            advisory=bool(scheduler.why_advisory(site)),
            booked=[Taken(starts_at=a, ends_at=b, nodes=n) for key, a, b, n in taken if key == site.pk],
            maintenance=[Slot.from_orm(window) for window in windows if window.site_id == site.pk],
        )
        for site in sites
    ]
    return Calendar(node_hours=rules.node_hours, longest_minutes=rules.longest_minutes, sites=diaries)


@router.get("bookings", response=Bookings)
def list_bookings(request: HttpRequest, event: str | None = None, page: int = 1) -> object:
    """Your team's, or those that you manage, newest first."""
    person, found = person_of(request), _visible_event(request, event)
    registration = registration_of(person, found)
    listed = paged("bookings", bookings.visible_to(person, found).order_by("-pk"), page)
    left = bookings.node_hours_left(registration.team) if registration else None
    return listed | {"bookings": [_out(booking) for booking in listed["bookings"]], "node_hours_left": left}


@router.get("bookings/earliest", response=Slot)
def earliest_slot(
    request: HttpRequest,
    nodes: str = "",
    minutes: int = 0,
    start: str | None = None,
    event: str | None = None,
) -> Slot:
    """The first slot from `start` on, without booking it. `nodes` is like `alpha=2,beta=1`."""
    found = _own_event(request, event)
    first = bookings.earliest(person_of(request), found, _nodes(nodes), minutes, _moment(start, found))
    return Slot(starts_at=first, ends_at=first + timedelta(minutes=minutes))


@router.post("bookings", response=BookingOut)
def make_booking(
    request: HttpRequest,
    body: NewBooking | None = None,
    nodes: str = "",
    minutes: int = 0,
    start: str | None = None,
    event: str | None = None,
) -> BookingOut:
    """`start` is `now` or ISO 8601, in the event's zone unless it names one. Without it, the earliest."""
    found = _own_event(request, event)
    if body:
        minutes, start = body.minutes, body.start or start
    wanted = body.nodes if body else _nodes(nodes)
    return _out(reservations.book(person_of(request), found, wanted, minutes, _moment(start, found)))


@router.delete("bookings/{int:number}", response=BookingOut)
def cancel_booking(request: HttpRequest, number: int) -> BookingOut:
    booking = Booking.objects.filter(pk=number).first()
    if booking is None or not bookings.may_cancel(person_of(request), booking):
        raise HttpError(404, f"You have no booking {number}.")
    bookings.cancel(booking, person_of(request))
    return _out(booking)


@router.patch("bookings/rules", response=Rules, auth=ORGANISERS)
def set_booking_rules(request: HttpRequest, body: BookingRulesChange, event: str | None = None) -> object:
    rules = bookings.rules_of(find_event(event))
    checked(RulesForm(model_to_dict(rules) | body.given(), instance=rules))
    bookings.save_rules(rules, person_of(request))
    return rules


@router.patch("sites/{name}/bookings", response=SiteSettings)
def set_site_bookings(request: HttpRequest, name: str, body: SiteBookingsChange) -> object:
    """For the site's managers. A null `bookable_nodes` means all."""
    calendar = capacity.calendar_of(managed_site(request, name))
    checked(CalendarForm(model_to_dict(calendar) | body.given(), instance=calendar))
    bookings.save_calendar(calendar, person_of(request))
    return calendar


def _visible_event(request: HttpRequest, slug: str | None) -> Event:
    event = find_event(slug)
    if not reservations.may_see(person_of(request), event):
        raise PermissionDenied(f"Register for {event} first.")
    return event


def _own_event(request: HttpRequest, slug: str | None) -> Event:
    event = find_event(slug)
    try:
        bookings.team_of(person_of(request), event)
    except Refused as refusal:
        raise PermissionDenied(str(refusal)) from refusal
    return event


def _nodes(text: str) -> dict[str, int]:
    nodes: dict[str, int] = {}
    for word in text.lower().replace(",", " ").split():
        if not (match := re.fullmatch(r"([a-z][a-z0-9-]*)(?:[=:]([0-9]{1,9}))?", word)):
            raise Invalid(f"nodes: {word[:40]!r} is not SITE or SITE=NODES, such as alpha=2.")
        if match[1] in nodes:
            raise Invalid(f"nodes: {match[1][:40]} is named twice.")
        nodes[match[1]] = int(match[2] or 1)
    return nodes


def _moment(text: str | None, event: Event) -> datetime | None:
    if text == "now":
        return timezone.now()
    field: forms.Field = MomentField(required=False)
    try:
        with timezone.override(event.zone):
            moment: datetime | None = field.clean(text)
    except ValidationError as error:
        raise Invalid(f"start: {' '.join(error.messages)} Write it like 2030-03-31T14:00, or now.") from error
    return moment


def _out(booking: Booking) -> BookingOut:
    holds = [
        HoldOut(
            site=hold.site.name,
            nodes=hold.nodes,
            state=hold.state if booking.is_live else "released",
            reservation=hold.reservation if booking.is_live and hold.reservation else None,
            message=hold.message if booking.is_live else "",
        )
        for hold in booking.holds.all()
    ]
    fields = {
        name: getattr(booking, name) for name in ("starts_at", "ends_at", "state", "reason", "node_hours")
    }
    return BookingOut(id=booking.pk, team=booking.team.name, sites=holds, **fields)
