"""The context that every page has, mostly for its header."""

import functools
from typing import Any

from django.conf import settings
from django.http import HttpRequest

from accounts.people import registrations
from accounts.people.permissions import is_juror, visitor
from accounts.views.common import event_of
from portal.contest.boards import standing
from portal.contest.rules import contest_parts
from portal.contest.rules.visibility import Audience


def context(request: HttpRequest) -> dict[str, Any]:
    event = event_of(request)
    # Some requests are refused before the middleware has read the login.
    person = visitor(request) if hasattr(request, "user") else None

    def has_points() -> bool:
        if event is None:
            return False
        is_known = hasattr(request, "user")
        return standing.has_points(Audience.reading(request, event) if is_known else Audience.of(None, event))

    return {
        "event": event,
        "my_registration": Audience.reading(request, event).registration if person and event else None,
        "mail_is_sent": settings.MAIL_IS_SENT,
        # Templates call these three, so only the pages that show them pay for their queries.
        "why_cannot_register": lambda: event and registrations.why_cannot_register(event, person),
        "has_points": functools.cache(has_points),
        "has_free_routine": functools.cache(lambda: event and contest_parts.offers_free_routine(event)),
        "is_assistant": person and event and Audience.reading(request, event).is_assistant,
        "is_juror": is_juror(person, event),
        # Organisers have a menu. The overview lists any sites that don't fit among the tabs.
        "own_sites": person.administered_sites.all()[:3] if person and not person.is_organiser else [],
    }
