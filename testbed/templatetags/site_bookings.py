from typing import Any

from django import template

from testbed.models import Site
from testbed.reservations import capacity, scheduler

register = template.Library()
SHOWN = 5


@register.simple_tag
def site_bookings(site: Site) -> dict[str, Any]:
    holds = site.holds.live().select_related("booking__team__event").order_by("booking__starts_at")
    return {
        "calendar": capacity.calendar_of(site),
        "nodes": capacity.bookable(site),
        "why_advisory": scheduler.why_advisory(site),
        "holds": holds[:SHOWN],
    }
