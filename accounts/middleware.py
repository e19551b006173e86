"""Finds the event that a request is about, and holds staff to their second factor."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import urlencode

from accounts import second_factor
from accounts.models import Event
from accounts.permissions import visitor

ON_THE_WAY_TO_SETTING_UP = {
    "account_reauthenticate",
    "mfa_index",
    "openid_connect_login",
    "openid_connect_callback",
}
# What these pages give or change would get past the second factor later, so they ask for it of everyone.
WORTH_A_SECOND_FACTOR = {
    "tokens",
    "mfa_deactivate_totp",
    "mfa_download_recovery_codes",
    "mfa_generate_recovery_codes",
    "mfa_view_recovery_codes",
}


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


class SecondFactorMiddleware(MiddlewareMixin):
    """Where staff need a second factor, a session or token that has not passed one can do nothing else."""

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        if request.path.startswith("/api/"):
            secret = request.headers.get("Authorization", "").partition(" ")[2]
            obstacle = second_factor.token_obstacle(secret) if secret else ""
            if obstacle:
                return JsonResponse({"detail": obstacle}, status=403)
        person = visitor(request)
        route = request.resolver_match.url_name if request.resolver_match else None
        if person is None:
            return None
        is_guarded = route in WORTH_A_SECOND_FACTOR and second_factor.is_set_up(person)
        if not (is_guarded or second_factor.is_required_of(person)):
            return None
        if not second_factor.is_set_up(person):
            vars(request)["needs_second_factor"] = True
            page, on_the_way = "mfa_activate_totp", ON_THE_WAY_TO_SETTING_UP
        elif not second_factor.was_passed(request, person):
            page, on_the_way = "mfa_reauthenticate", set()
        else:
            return None
        if route in {page, "account_logout", *on_the_way}:
            return None
        back = page == "mfa_reauthenticate" and request.method == "GET"
        return redirect(reverse(page) + (f"?{urlencode({'next': request.get_full_path()})}" if back else ""))


def event_of(request: HttpRequest) -> Event | None:
    """The event in the address, or else the current one."""
    event: Event | None = vars(request).get("event")
    return event
