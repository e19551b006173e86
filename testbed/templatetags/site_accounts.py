from typing import Any

from django import template

from accounts.models import Person
from testbed.models import Site
from testbed.provisioning import revocations, summary

register = template.Library()


@register.simple_tag
def accounts_overview(site: Site) -> dict[str, Any]:
    return summary.overview(site)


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
