"""The calendar of bookings."""

import contextlib
from datetime import date, timedelta

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of, registration_of
from accounts.views.common import back, page_of, refusals
from portal.contest.practice.bookings import book, may_see
from testbed.bookings import bookings, timeline
from testbed.bookings.forms import BookingForm, RulesForm
from testbed.bookings.planner import Span


@login_required
def calendar(request: HttpRequest, event: Event) -> HttpResponse:
    person = person_of(request)
    if not may_see(person, event):
        raise PermissionDenied("The calendar is for the event's participants and those who run its sites.")
    registration = registration_of(person, event)
    team = registration.team if registration else None
    may_book = bool(registration and registration.is_approved)
    if request.method == "POST" and not may_book:
        raise PermissionDenied("Only an approved participant can book nodes.")
    rules, sites = bookings.rules_of(event), list(bookings.sites_of(event).filter(enabled=True))
    form = BookingForm(request.POST or None, sites=sites, longest=rules.longest_minutes)
    wanted, found, proposal = _asked_day(request), None, {}
    is_valid = form.is_valid()
    if form.is_bound and (asked := form.cleaned_data.get("starts_at")):
        wanted = asked.astimezone(event.zone).date()
    if is_valid:
        nodes, minutes, start = form.nodes(), form.cleaned_data["minutes"], form.cleaned_data["starts_at"]
        with refusals(form):
            if "find" not in request.POST:
                booking = book(person, event, nodes, minutes, start)
                messages.success(request, f"{booking} is made.")
                first_day = booking.starts_at.astimezone(event.zone).date()
                return redirect(f"{reverse('bookings', args=[event.slug])}?day={first_day}#main")
            found = bookings.earliest(person, event, nodes, minutes, start)
            proposal = {name: Span(found, found + timedelta(minutes=minutes), n) for name, n in nodes.items()}
            wanted = found.astimezone(event.zone).date()
            filled = form.cleaned_data | {"starts_at": found}
            form = BookingForm(initial=filled, sites=sites, longest=rules.longest_minutes)
    day = timeline.day_of(event, wanted)
    listed = bookings.visible_to(person, event)
    live = Q(cancelled_at=None, ends_at__gt=timezone.now())
    takes_bookings = rules.node_hours and form.sites and not event.has_ended
    shows_past = "past" in request.GET
    context = {
        "form": form if may_book and (form.is_bound or takes_bookings) else None,
        "rules": rules,
        "team": team,
        "left": bookings.node_hours_left(team) if team else None,
        "found": found,
        "day": day,
        "week": timeline.week_of(day),
        "rows": day.rows(sites, team, proposal),
        "shows_past": shows_past,
        "page": page_of(request, listed.exclude(live).reverse() if shows_past else listed.filter(live)),
    }
    return render(request, "bookings/calendar.html", context)


@login_required
@require_POST
def cancel(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    booking = get_object_or_404(bookings.of_event(event), pk=number)
    if not bookings.may_cancel(person_of(request), booking):
        raise PermissionDenied("That is another team's booking.")
    with refusals(request):
        bookings.cancel(booking, person_of(request))
        messages.success(request, f"{booking} is cancelled.")
    return back(request, reverse("bookings", args=[event.slug]))


@organiser_required
def edit_rules(request: HttpRequest, event: Event) -> HttpResponse:
    form = RulesForm(request.POST or None, instance=bookings.rules_of(event))
    if form.is_valid():
        bookings.save_rules(form.instance, person_of(request))
        messages.success(request, "Saved.")
        return redirect("bookings", event.slug)
    return render(request, "bookings/rules.html", {"form": form})


def _asked_day(request: HttpRequest) -> date | None:
    with contextlib.suppress(ValueError):
        return date.fromisoformat(request.GET.get("day", ""))
    return None
