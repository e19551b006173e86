"""Making and cancelling bookings.

Whoever adds to a site's calendar first locks its row, in the order of the sites' keys. PostgreSQL then
makes other writers wait, and on SQLite every transaction already has the database to itself.
"""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet, Sum
from django.urls import reverse
from django.utils import timezone

from accounts.core import audit, mail, work
from accounts.errors import Refused
from accounts.models import Event, Person, Registration, Team
from accounts.people.permissions import registration_of
from testbed.bookings import capacity, scheduler, slots
from testbed.models import MaintenanceWindow, Site
from testbed.models.bookings import Booking, BookingRules, Reservation, SiteCalendar

SHORTEST_MINUTES = 5
NOTICE = timedelta(minutes=15)  # By default, a booking defers other jobs from this long before its start.


def rules_of(event: Event) -> BookingRules:
    return BookingRules.objects.filter(event=event).first() or BookingRules(event=event)


def sites_of(event: Event) -> QuerySet[Site]:
    return event.sites.select_related("calendar", "health", "provisioning")


def of_event(event: Event) -> QuerySet[Booking]:
    rows = Booking.objects.filter(team__event=event).select_related("team__event")
    return rows.prefetch_related("reservations__site")


def visible_to(person: Person, event: Event) -> QuerySet[Booking]:
    """Other teams' bookings show only as numbers of nodes."""
    if person.is_organiser:
        return of_event(event)
    teams = person.registrations.values("team")
    managed = Reservation.objects.filter(site__administrators=person).values("booking")
    return of_event(event).filter(Q(team__in=teams) | Q(pk__in=managed))


def node_hours_left(team: Team) -> float:
    return _node_seconds_left(team) / 3600


def team_of(person: Person, event: Event) -> Team:
    registration = registration_of(person, event)
    if registration is None or not registration.is_approved:
        raise Refused("Only an approved participant can book nodes.")
    return registration.team


def earliest(
    person: Person, event: Event, nodes: Mapping[str, int], minutes: int, not_before: datetime | None = None
) -> datetime:
    needs = _needs(team_of(person, event), nodes, minutes)
    return slots.earliest(event, needs, minutes, not_before)


@transaction.atomic
def book(
    person: Person, event: Event, nodes: Mapping[str, int], minutes: int, starts_at: datetime | None = None
) -> Booking:
    """Book `nodes`, by site name, on all the sites or none. With no start, take the earliest."""
    event = event.locked()  # For the quota, and so that the team stays as it is.
    team = team_of(person, event)
    needs = _needs(team, nodes, minutes)
    if barred := person.site_suspensions.filter(site__in=needs).first():
        raise Refused(f"Your account on {barred.site} is suspended.")
    _lock(needs)
    if starts_at is None:
        start = slots.earliest(event, needs, minutes)
    else:
        start = slots.checked(event, needs, minutes, starts_at)
    booking = Booking.objects.create(
        team=team,
        made_at=timezone.now(),
        starts_at=start,
        ends_at=start + timedelta(minutes=minutes),
        node_seconds=sum(needs.values()) * minutes * 60,
    )
    for site, count in needs.items():
        reason = scheduler.why_advisory(site)
        state = Reservation.State.ADVISORY if reason else Reservation.State.PENDING
        booking.reservations.create(site=site, nodes=count, state=state, message=reason)
    Team.objects.filter(pk=team.pk).update(is_fixed=True)  # Otherwise a new team would get a new quota.
    where = " ".join(f"{site}={count}" for site, count in needs.items())
    detail = f"{booking.pk}: {where}, {minutes} minutes from {start.isoformat()}"
    audit.record(person, "booking.made", detail, event=event)
    work.schedule_now(SiteCalendar.objects.filter(site__in=needs))
    return booking


def may_cancel(person: Person, booking: Booking) -> bool:
    members = booking.team.registrations.filter(person=person, state=Registration.State.APPROVED)
    managed = booking.reservations.filter(site__administrators=person)
    return members.exists() or person.is_organiser or managed.exists()


@transaction.atomic
def cancel(booking: Booking, actor: Person) -> None:
    """The time that is left goes back to the team's quota."""
    if not may_cancel(actor, booking):
        raise Refused("That is another team's booking.")
    is_member = booking.team.registrations.filter(person=actor).exists()
    who = "an organiser" if actor.is_organiser else "a site's administrator"
    if not _release(booking, actor, "" if is_member else f"Cancelled by {who}."):
        raise Refused(f"{booking} is already over or cancelled.")


@transaction.atomic
def forfeit(booking: Booking) -> None:
    """Free the nodes of a team that may not use them."""
    _release(booking, None, "Its team is disqualified, or has no approved member.")


@transaction.atomic
def cancel_for_maintenance(window: MaintenanceWindow, actor: Person) -> str:
    """Cancel the bookings that a new window overlaps. Return a sentence about them for its planner."""
    site = window.site
    _lock(Site.objects.all())  # A cancelled booking may span any site, and locks are taken in order.
    reservations = Reservation.objects.live().filter(
        site=site, booking__starts_at__lt=window.ends_at, booking__ends_at__gt=window.starts_at
    )
    overlapped = [each.booking for each in reservations.select_related("booking__team__event")]
    lost = [booking for booking in overlapped if _release(booking, actor, f"Maintenance of {site}.")]
    if not lost:
        return ""
    listed = ", ".join(f"{one.pk} ({slots.clock(one.starts_at, one.team.event)})" for one in lost)
    news = f"The maintenance of {site} cancelled these bookings, and their teams have been told: {listed}."
    recipients = [actor.email, *site.administrators.values_list("email", flat=True)]
    mail.send(recipients, f"Maintenance of {site} cancelled bookings", news)
    return news


@transaction.atomic
def save_rules(rules: BookingRules, actor: Person) -> None:
    values = {"node_hours": rules.node_hours, "longest_minutes": rules.longest_minutes}
    BookingRules.objects.update_or_create(event=rules.event, defaults=values)
    audit.record(actor, "booking.rules_changed", _listed(values), event=rules.event)


@transaction.atomic
def save_calendar(calendar: SiteCalendar, actor: Person) -> None:
    """Bookings that exist are kept."""
    values = {name: getattr(calendar, name) for name in SiteCalendar.SETTINGS}
    _lock([calendar.site])
    rows = SiteCalendar.objects.filter(site=calendar.site)
    rows.update(**values)
    audit.record(actor, "site.changed", f"{calendar.site} bookings: {_listed(values)}")
    work.schedule_now(rows)


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _lock(sites: Iterable[Site]) -> None:
    for key in sorted(site.pk for site in sites):
        SiteCalendar.objects.select_for_update(no_key=True).get_or_create(site_id=key)


def _node_seconds_left(team: Team) -> int:
    used = team.bookings.aggregate(seconds=Sum("node_seconds"))["seconds"] or 0
    return max(0, rules_of(team.event).node_hours * 3600 - int(used))


def _needs(team: Team, nodes: Mapping[str, int], minutes: int) -> slots.Needs:
    rules, sites = rules_of(team.event), {site.name: site for site in sites_of(team.event)}
    if not rules.node_hours:
        raise Refused("This event takes no bookings.")
    if not SHORTEST_MINUTES <= minutes <= rules.longest_minutes:
        raise Refused(f"A booking lasts from {SHORTEST_MINUTES} to {rules.longest_minutes} minutes.")
    if not nodes:
        raise Refused("Ask for at least one node.")
    for name, count in nodes.items():
        if name not in sites:
            raise Refused(f"The event has no site called {name:.40}. It has: {', '.join(sites) or 'none'}.")
        if not (most := capacity.bookable(sites[name])):
            raise Refused(f"{name} takes no bookings.")
        if not 1 <= count <= most:
            raise Refused(f"On {name} you can book {'1 node' if most == 1 else f'from 1 to {most} nodes'}.")
        if minutes > (longest := capacity.calendar_of(sites[name]).stretch_minutes):
            raise Refused(f"{name} can be booked for {longest} minutes at a time.")
    cost, left = sum(nodes.values()) * minutes * 60, _node_seconds_left(team)
    if cost > left:
        raise Refused(
            f"That takes {math.ceil(cost / 36) / 100:g} node-hours, and your team has "
            f"{left // 36 / 100:g} of its {rules.node_hours} left."
        )
    return {sites[name]: nodes[name] for name in sorted(nodes)}


def _release(booking: Booking, actor: Person | None, reason: str) -> bool:
    now, event = timezone.now(), booking.team.event
    _lock(Site.objects.filter(reservations__booking=booking))
    spent = now - booking.starts_at
    # A team pays for the notice period too, or repeated booking and cancelling would block others for free.
    if not reason:
        spent = max(spent, min(now, booking.starts_at) - max(booking.made_at, booking.starts_at - NOTICE))
    used = min(1, max(0, spent / (booking.ends_at - booking.starts_at)))
    live = Booking.objects.filter(pk=booking.pk, cancelled_at=None, ends_at__gt=now)
    if not live.update(cancelled_at=now, reason=reason, node_seconds=round(booking.node_seconds * used)):
        return False
    booking.refresh_from_db(fields=["cancelled_at", "reason", "node_seconds"])
    audit.record(actor, "booking.cancelled", str(booking.pk), event=event)
    work.schedule_now(SiteCalendar.objects.filter(site__reservations__booking=booking))
    if reason:
        members = booking.team.registrations.filter(state=Registration.State.APPROVED)
        mail.send(
            members.values_list("person__email", flat=True),
            f"Your team's booking for {slots.clock(booking.starts_at, event)} is cancelled",
            f"{reason} The nodes are released on every site, and the unused time is back in your quota.\n\n"
            f"Bookings: {mail.link(reverse('bookings', args=[event.slug]))}",
        )
    return True
