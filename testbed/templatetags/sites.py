"""The tags and filters of the pages about sites."""

from typing import Any

from django import template

from accounts.models import Person
from testbed.bookings import capacity, scheduler
from testbed.jobs import support
from testbed.jobs.blocks import usage
from testbed.models import Site
from testbed.provisioning import interactive_policy, revocations
from testbed.sites import summary

register = template.Library()
RECENT_BLOCKS = 4
NEXT_BOOKINGS = 5
register.filter("interactive_terms", interactive_policy.of)
register.filter("job_support", support.of)
register.simple_tag(summary.overview, name="accounts_overview")


@register.simple_tag
def overdue_revocations(person: Person, site: Site | str | None) -> list[revocations.Overdue]:
    sites = (
        [site] if isinstance(site, Site) else Site.objects.managed_by(person).select_related("provisioning")
    )
    return revocations.overdue(sites)


@register.filter
def cpu_time(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 120:
        return f"{seconds:.0f}\u00a0s"
    return f"{seconds / 60:.0f}\u00a0min" if seconds < 7200 else f"{seconds / 3600:,.1f}\u00a0h"


@register.simple_tag
def block_panel(site: Site) -> dict[str, Any] | None:
    """None where there is no batch queue."""
    if site.adapter is None or site.adapter.shares_front_end:
        return None
    return {"usage": usage.of(site), "recent": usage.newest_blocks(site)[:RECENT_BLOCKS]}


@register.simple_tag
def site_bookings(site: Site) -> dict[str, Any]:
    reservations = (
        site.reservations.live().select_related("booking__team__event").order_by("booking__starts_at")
    )
    return {
        "calendar": capacity.calendar_of(site),
        "nodes": capacity.bookable(site),
        "why_advisory": scheduler.why_advisory(site),
        "reservations": reservations[:NEXT_BOOKINGS],
    }
