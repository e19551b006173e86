from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from accounts import tokens
from accounts.models import Event, Person


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Person | None:
        person = tokens.authenticate(token)
        if person:
            request.user = person
        return person


def find_event(slug: str | None) -> Event:
    """The named event, or the current one."""
    event = Event.objects.filter(slug=slug).first() if slug else Event.current()
    if event is None:
        raise HttpError(404, f"There is no event called {slug}." if slug else "There is no event yet.")
    return event
