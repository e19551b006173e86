from django import template

from portal.contest import placements
from portal.contest.models import Problem

register = template.Library()


@register.filter
def site_count(problem: Problem | str) -> int:
    return placements.site_count(problem.package) if isinstance(problem, Problem) else 1


@register.filter
def timed_across(problem: Problem | str) -> str:
    return (
        ", ".join(site.name for site in placements.current(problem)) if isinstance(problem, Problem) else ""
    )
