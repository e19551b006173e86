from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.forms import EventForm
from accounts.middleware import event_of
from accounts.models import Event
from accounts.permissions import organiser_required, person_of, visitor
from portal import next_steps
from portal.workflows import events


def home(request: HttpRequest) -> HttpResponse:
    event = event_of(request)
    return overview(request, event) if event else render(request, "portal/no_event.html")


def overview(request: HttpRequest, event: Event) -> HttpResponse:
    context = {
        "steps": next_steps.for_person(visitor(request), event),
        "sites": event.sites.contactable().select_related("health"),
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
        events.change(form.save(commit=False), person_of(request), form.changed_data)
        messages.success(request, "The event is saved.")
        return redirect(form.instance)
    return render(request, "portal/event_form.html", {"form": form})
