"""The home page, an event's overview, and creating, editing and cloning events."""

from datetime import timedelta

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from accounts.core.forms.events import CloneForm, EventForm
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of, visitor
from accounts.views.common import event_of, refusals
from portal.contest.rules import agenda
from portal.contest.rules.visibility import Audience
from portal.workflows import events, next_steps
from portal.workflows.next_steps import due

SHOWN_ANNOUNCEMENTS = 3


def home(request: HttpRequest) -> HttpResponse:
    event = event_of(request)
    return overview(request, event) if event else render(request, "portal/no_event.html")


def overview(request: HttpRequest, event: Event) -> HttpResponse:
    audience = Audience.reading(request, event)
    coming = due.for_audience(audience)
    context = {
        "due": coming,
        "calendar": coming is not None
        and audience.registration
        and agenda.feed_address(audience.registration),
        "steps": next_steps.for_person(visitor(request), event),
        "announcements": event.announcements.all()[:SHOWN_ANNOUNCEMENTS],
        "sites": event.sites.contactable().select_related("health").prefetch_related("maintenance_windows"),
        "other_events": Event.objects.exclude(pk=event.pk),
    }
    return render(request, "portal/event.html", context)


@organiser_required
def create(request: HttpRequest) -> HttpResponse:
    form = EventForm(request.POST or None)
    if form.is_valid():
        return redirect(events.create(form.save(commit=False), person_of(request)))
    return render(request, "portal/event_form.html", {"form": form})


@organiser_required
def edit(request: HttpRequest, event: Event) -> HttpResponse:
    # A copy, since a form changes its instance even when it refuses, and the header shows the event.
    form = EventForm(request.POST or None, instance=Event.objects.get(pk=event.pk))
    if form.is_valid():
        with refusals(form):
            events.change(form.save(commit=False), person_of(request))
            messages.success(request, "The event is saved.")
            return redirect(form.instance)
    return render(request, "portal/event_form.html", {"form": form})


@organiser_required
def clone(request: HttpRequest, event: Event) -> HttpResponse:
    # 52 weeks on, so that the days of the week stay.
    form = CloneForm(
        request.POST or None, initial={"starts_at": timezone.localtime(event.starts_at) + timedelta(weeks=52)}
    )
    if form.is_valid():
        with refusals(form):
            new = events.clone(event, person_of(request), **form.cleaned_data)
            messages.success(request, f"This is the clone of {event}. Check its dates and its description.")
            return redirect(new)
    return render(request, "portal/event_clone.html", {"form": form})
