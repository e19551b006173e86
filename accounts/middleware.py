"""Finds the event that a request is about, and enforces the second factor."""

from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import urlencode

from accounts.auth import second_factor
from accounts.models import Event
from accounts.people.permissions import visitor

SETUP_ROUTES = {
    "account_reauthenticate",
    "mfa_index",
    "openid_connect_login",
    "openid_connect_callback",
}
# These pages could be used to bypass the second factor later, so everyone who has one must pass it first.
SENSITIVE_ROUTES = {
    "tokens",
    "mfa_deactivate_totp",
    "mfa_download_recovery_codes",
    "mfa_generate_recovery_codes",
    "mfa_view_recovery_codes",
}


class EventMiddleware(MiddlewareMixin):
    """Turns a route's `<slug:event>` into the Event, and shows and reads times in the event's zone."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        timezone.deactivate()
        return response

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
            why_refused = second_factor.why_token_refused(secret) if secret else ""
            if why_refused:
                return JsonResponse({"detail": why_refused}, status=403)
        person = visitor(request)
        route = request.resolver_match.url_name if request.resolver_match else None
        if person is None:
            return None
        is_guarded = route in SENSITIVE_ROUTES and second_factor.is_set_up(person)
        if not (is_guarded or second_factor.is_required_of(person)):
            return None
        if not second_factor.is_set_up(person):
            vars(request)["needs_second_factor"] = True
            page, allowed = "mfa_activate_totp", SETUP_ROUTES
        elif not second_factor.was_passed(request, person):
            page, allowed = "mfa_reauthenticate", set()
        else:
            return None
        if route in {page, "account_logout", *allowed}:
            return None
        back = page == "mfa_reauthenticate" and request.method == "GET"
        return redirect(reverse(page) + (f"?{urlencode({'next': request.get_full_path()})}" if back else ""))
