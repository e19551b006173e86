"""What the header of every page needs."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest

from accounts.middleware import event_of
from accounts.permissions import is_juror, visitor
from portal.contest.audiences import Audience


def context(request: HttpRequest) -> dict[str, Any]:
    event = event_of(request)
    person = (
        visitor(request) if hasattr(request, "user") else None
    )  # Some refusals come before the login is read.
    return {
        "event": event,
        "my_registration": Audience.reading(request, event).registration if person and event else None,
        "mail_is_sent": settings.MAIL_IS_SENT,
        "is_juror": is_juror(person, event),
        # Organisers have a menu. The overview lists any sites that don't fit among the tabs.
        "own_sites": person.administered_sites.all()[:3] if person and not person.is_organiser else [],
    }
