from typing import Any

from django import template

from testbed.jobs import usage
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Site

register = template.Library()
RECENT = 4


@register.simple_tag
def block_panel(site: Site) -> dict[str, Any] | None:
    """None where there is no batch queue."""
    adapter = ADAPTERS.get(site.scheduler)
    if adapter is None or adapter.shares_front_end:
        return None
    return {"usage": usage.of(site), "recent": usage.newest_blocks(site)[:RECENT]}
