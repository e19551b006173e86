"""Finds the event that a request is about."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from accounts.models import Event


class EventMiddleware:
    """Turns a route's `<slug:event>` into the Event, and shows and reads times in the event's zone."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            return self.get_response(request)
        finally:
            timezone.deactivate()

    def process_view(self, request: HttpRequest, view: Any, args: Any, arguments: dict[str, Any]) -> None:
        if request.path.startswith("/api/"):
            return
        event: Event | None
        if "event" in arguments:
            event = arguments["event"] = get_object_or_404(Event, slug=arguments["event"])
        else:
            event = Event.current()
        vars(request)["event"] = event
        if event:
            timezone.activate(event.zone)


def event_of(request: HttpRequest) -> Event | None:
    """The event in the address, or else the current one."""
    event: Event | None = vars(request).get("event")
    return event
