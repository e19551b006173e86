"""Edits of the same values run one at a time, so that each is checked against what the last one saved."""

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from accounts.core.forms import stale
from accounts.people.permissions import visitor
from portal.web.middleware import Handler
from portal.web.posting import form_ids, locked_files

# At these routes, one address edits different things for different people, who needn't wait for each other.
PER_PERSON = {"profile", "jury-score"}
PER_TEAM = {"team", "free-entry"}


def middleware(get_response: Handler) -> Handler:
    def answer(request: HttpRequest) -> HttpResponse:
        if form_ids.is_present(request) and stale.hidden_fields(request) and (edited := _edited(request)):
            with locked_files.opened(edited):
                return get_response(request)
        return get_response(request)

    return answer


def _edited(request: HttpRequest) -> str:
    """A name for what the request edits. A visitor who isn't logged in can edit nothing."""
    person, route = visitor(request), resolve(request.path_info)
    if person is None:
        return ""
    if route.url_name in PER_TEAM:
        teams = person.registrations.filter(event__slug=route.kwargs["event"]).values_list("team", flat=True)
        return f"{request.path} team {teams.first()}"
    return f"{request.path} person {person.pk}" if route.url_name in PER_PERSON else request.path
