"""The calendar, teams' bookings, and the rules for booking."""

import re
from datetime import datetime, timedelta
from typing import Annotated

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.forms import model_to_dict
from django.http import HttpRequest
from django.utils import timezone
from ninja import Router
from ninja.errors import HttpError
from pydantic import Field

from accounts.core.forms.fields import MomentField
from accounts.errors import Invalid, Refused
from accounts.models import Event
from accounts.people.permissions import person_of, registration_of
from portal.api.bodies import Body, fields_of, filled
from portal.api.common import ORGANISERS, Output, Page, find_event, paged
from portal.contest.practice.bookings import book, may_see
from testbed.bookings import bookings, capacity, scheduler
from testbed.bookings.forms import CalendarForm, RulesForm
from testbed.models import MaintenanceWindow
from testbed.models.bookings import Booking, Reservation
from testbed.sites.permissions import managed_site

router = Router(tags=["bookings"])


class HoldOut(Output):
    site: str
    nodes: int
    state: str
    reservation: str | None
    message: str


class BookingOut(Output):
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


class Slot(Output):
    starts_at: datetime
    ends_at: datetime


class Taken(Slot):
    nodes: int


class SiteDiary(Output):
    name: str
    nodes: int
    advisory: bool
    booked: list[Taken]
    maintenance: list[Slot]


@fields_of(RulesForm)
class Rules(Output):
    pass


class Calendar(Rules):
    sites: list[SiteDiary]


@fields_of(CalendarForm)
class SiteSettings(Output):
    pass


class NewBooking(Body):
    nodes: dict[str, Annotated[int, Field(ge=1, lt=10**9)]] = Field(description="How many, by site.")
    minutes: int
    start: str | None = None


@fields_of(RulesForm, partial=True)
class BookingRulesChange(Body):
    pass


@fields_of(CalendarForm, partial=True)
class SiteBookingsChange(Body):
    pass


@router.get("calendar", response=Calendar)
def booking_calendar(request: HttpRequest, event: str | None = None, start: str | None = None) -> object:
    """What is taken on each site during the week from `start`, or from now."""
    found = _visible_event(request, event)
    first = _parse_start(start, found) or timezone.now()
    last, sites, rules = first + timedelta(days=7), bookings.sites_of(found), bookings.rules_of(found)
    reservations = Reservation.objects.filter(
        site__in=sites, booking__cancelled_at=None, booking__ends_at__gt=first, booking__starts_at__lt=last
    ).order_by("booking__starts_at")
    taken = reservations.values_list("site", "booking__starts_at", "booking__ends_at", "nodes")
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
    return model_to_dict(rules) | {"sites": diaries}


@router.get("bookings", response=Bookings)
def list_bookings(request: HttpRequest, event: str | None = None, page: int = 1) -> object:
    """Your team's, or those that you manage, newest first."""
    person, found = person_of(request), _visible_event(request, event)
    registration = registration_of(person, found)
    listed = paged("bookings", bookings.visible_to(person, found).order_by("-pk"), page)
    left = bookings.node_hours_left(registration.team) if registration else None
    return listed | {"bookings": [_reply(booking) for booking in listed["bookings"]], "node_hours_left": left}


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
    first = bookings.earliest(
        person_of(request), found, _parse_nodes(nodes), minutes, _parse_start(start, found)
    )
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
    wanted = body.nodes if body else _parse_nodes(nodes)
    return _reply(book(person_of(request), found, wanted, minutes, _parse_start(start, found)))


@router.delete("bookings/{int:number}", response=BookingOut)
def cancel_booking(request: HttpRequest, number: int) -> BookingOut:
    booking = Booking.objects.filter(pk=number).first()
    if booking is None or not bookings.may_cancel(person_of(request), booking):
        raise HttpError(404, f"You have no booking {number}.")
    bookings.cancel(booking, person_of(request))
    return _reply(booking)


@router.patch("bookings/rules", response=Rules, auth=ORGANISERS)
def set_booking_rules(request: HttpRequest, body: BookingRulesChange, event: str | None = None) -> object:
    rules = bookings.rules_of(find_event(event))
    filled(RulesForm(instance=rules), body)
    bookings.save_rules(rules, person_of(request))
    return rules


@router.patch("sites/{name}/bookings", response=SiteSettings)
def set_site_bookings(request: HttpRequest, name: str, body: SiteBookingsChange) -> object:
    """For the site's managers. A null `bookable_nodes` means all."""
    calendar = capacity.calendar_of(managed_site(request, name))
    filled(CalendarForm(instance=calendar), body)
    bookings.save_calendar(calendar, person_of(request))
    return calendar


def _visible_event(request: HttpRequest, slug: str | None) -> Event:
    event = find_event(slug)
    if not may_see(person_of(request), event):
        raise PermissionDenied(f"Register for {event} first.")
    return event


def _own_event(request: HttpRequest, slug: str | None) -> Event:
    event = find_event(slug)
    try:
        bookings.team_of(person_of(request), event)
    except Refused as refusal:
        raise PermissionDenied(str(refusal)) from refusal
    return event


def _parse_nodes(text: str) -> dict[str, int]:
    nodes: dict[str, int] = {}
    for word in text.lower().replace(",", " ").split():
        if not (match := re.fullmatch(r"([a-z][a-z0-9-]*)(?:[=:]([0-9]{1,9}))?", word)):
            raise Invalid(f"nodes: {word[:40]!r} is not SITE or SITE=NODES, such as alpha=2.")
        if match[1] in nodes:
            raise Invalid(f"nodes: {match[1][:40]} is named twice.")
        nodes[match[1]] = int(match[2] or 1)
    return nodes


def _parse_start(text: str | None, event: Event) -> datetime | None:
    if text == "now":
        return timezone.now()
    field: forms.Field = MomentField(required=False)
    try:
        with timezone.override(event.zone):
            moment: datetime | None = field.clean(text)
    except ValidationError as error:
        raise Invalid(f"start: {' '.join(error.messages)} Write it like 2030-03-31T14:00, or now.") from error
    return moment


def _reply(booking: Booking) -> BookingOut:
    reservations = [
        HoldOut(
            site=reservation.site.name,
            nodes=reservation.nodes,
            state=reservation.state if booking.is_live else "released",
            reservation=reservation.name if booking.is_live and reservation.name else None,
            message=reservation.message if booking.is_live else "",
        )
        for reservation in booking.reservations.all()
    ]
    fields = {
        name: getattr(booking, name) for name in ("starts_at", "ends_at", "state", "reason", "node_hours")
    }
    return BookingOut(id=booking.pk, team=booking.team.name, sites=reservations, **fields)
