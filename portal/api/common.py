"""What all routes share: who is asking, about which event, and how lists and files are sent."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from ninja import Field, Schema
from ninja.errors import HttpError
from ninja.security import HttpBearer
from pydantic import ConfigDict

from accounts.core import mail
from accounts.models import Event, Person
from accounts.people import tokens
from accounts.people.permissions import is_staff, person_of

PAGE_SIZE = 200
LAST_PAGE = 10**9  # Further on, the offset would overflow in the database.
NO_CONTENT = {204: None}


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Person | None:
        if valid := tokens.authenticate(token):
            request.user = valid.person
            vars(request)["token"] = valid
            return valid.person
        if expired := tokens.find(token):
            when = f"{expired.expires_at:%-d %b %Y at %H:%M} UTC"
            advice = f"Make a new one at {mail.link(reverse('tokens'))}"
            raise HttpError(401, f"This token expired on {when}. {advice}")
        return None


class OrganiserAuth(TokenAuth):
    """Refuses anyone but an organiser, before their upload is read."""

    def authenticate(self, request: HttpRequest, token: str) -> Person | None:
        person = super().authenticate(request, token)
        if person and not person.is_organiser:
            raise PermissionDenied("This is for organisers.")
        return person


class OptionalAuth(TokenAuth):
    """Lets in a visitor who sends no token, whatever their cookies say."""

    def __call__(self, request: HttpRequest) -> Any:
        if "Authorization" in request.headers:
            return super().__call__(request)
        request.user = AnonymousUser()
        return request.user


ORGANISERS, ANYONE = OrganiserAuth(), OptionalAuth()


class Output(Schema):
    """The base of every reply. All its fields are always sent, so the schema marks them as required."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Page(Output):
    next_page: int | None


def at(path: str, default: Any = ...) -> Any:
    """A reply's field that is read from another attribute, such as `team.name`."""
    return Field(default, validation_alias=path)


def paged(name: str, rows: QuerySet[Any] | Sequence[Any], page: int) -> dict[str, Any]:
    """The values of a `Page` whose list is called `name`. A page that doesn't exist is empty."""
    start = (page - 1) * PAGE_SIZE
    found = list(rows[start : start + PAGE_SIZE + 1]) if 0 < page < LAST_PAGE else []
    return {name: found[:PAGE_SIZE], "next_page": page + 1 if len(found) > PAGE_SIZE else None}


def sends(media_type: str) -> dict[str, Any]:
    """The `openapi_extra` of a route that answers with a file."""
    return {"responses": {200: {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}}}


CSV, ZIP, FILE = sends("text/csv"), sends("application/zip"), sends("application/octet-stream")


def find_event(slug: str | None) -> Event:
    """The named event, or the current one. Messages and exports then give times in its zone."""
    event = Event.objects.filter(slug=slug).first() if slug else Event.current()
    if event is None:
        raise HttpError(404, f"There is no event called {slug}." if slug else "There is no event yet.")
    timezone.activate(event.zone)
    return event


def staffed_event(request: HttpRequest, slug: str | None) -> Event:
    """`find_event`, in a route that is for organisers and that event's assistants."""
    event = find_event(slug)
    if not is_staff(person_of(request), event):
        raise PermissionDenied("This is for organisers and the event's assistants.")
    return event
