from typing import Any

from django import template

from testbed.models import Site
from testbed.provisioning import summary

register = template.Library()


@register.simple_tag
def accounts_overview(site: Site) -> dict[str, Any]:
    return summary.overview(site)


@register.filter
def cpu_time(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 120:
        return f"{seconds:.0f}\u00a0s"
    return f"{seconds / 60:.0f}\u00a0min" if seconds < 7200 else f"{seconds / 3600:,.1f}\u00a0h"
