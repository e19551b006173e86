"""The deadlines as a feed for calendar programs."""

from django.http import Http404, HttpRequest, HttpResponse

from accounts.models import Event
from portal.contest.rules import agenda


def feed(request: HttpRequest, event: Event) -> HttpResponse:
    """Everyone's dates or, with a participant's key, their team's. A login makes no difference."""
    holder = agenda.holder_of(request.GET["key"], event) if "key" in request.GET else None
    if "key" in request.GET and holder is None:
        raise Http404("This calendar's address is no longer valid. The event's page has yours.")
    content = agenda.feed(event, holder.team if holder else None)
    return HttpResponse(
        content, "text/calendar; charset=utf-8", headers={"Cache-Control": "private, no-cache"}
    )
