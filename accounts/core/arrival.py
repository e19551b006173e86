"""When a request arrived, which is the time that deadlines are compared with."""

from datetime import datetime

from django.http import HttpRequest
from django.utils import timezone

RECEIVED_AT = "gridchallenge.received_at"  # The key that portal.wsgi sets in the WSGI environment.


def received_at(request: HttpRequest) -> datetime:
    """When the last byte of the request's body reached the portal. A request with no body arrives now."""
    stamp: datetime | None = request.META.get(RECEIVED_AT)
    return stamp or timezone.now()
