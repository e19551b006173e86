"""How many nodes a site has, and how many of them it lets teams book."""

from testbed.models import Site
from testbed.models.bookings import SiteCalendar


def calendar_of(site: Site) -> SiteCalendar:
    """An unsaved row with the defaults, if the site has none."""
    return getattr(site, "calendar", None) or SiteCalendar(site_id=site.pk)


def has_reservations(site: Site) -> bool:
    """Whether the site's scheduler may be able to run a job in a named reservation."""
    return site.adapter is None or site.adapter.has_reservations


def total(site: Site) -> int:
    if site.is_fork:
        return 1
    health = getattr(site, "health", None)
    return len(health.nodes if health else []) or len(site.node_names) or 1


def bookable(site: Site) -> int:
    limit = calendar_of(site).bookable_nodes
    if not site.enabled:
        return 0
    return total(site) if limit is None else min(limit, total(site))
