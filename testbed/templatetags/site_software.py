from django import template

from testbed.health import inventory
from testbed.health.discovery import proposal
from testbed.models import Site

register = template.Library()


@register.filter
def software_of(site: Site | str | None) -> inventory.Inventory | None:
    return inventory.of(site) if isinstance(site, Site) else None


@register.filter
def discovery_notice(site: Site) -> str:
    return proposal.notice(site)
