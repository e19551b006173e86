from django import template

from portal.contest.judging import placements
from portal.contest.models import Problem

register = template.Library()


@register.filter
def sites_to_choose(problem: Problem) -> int:
    return placements.to_choose(problem)


@register.filter
def timed_across(problem: Problem | str) -> str:
    return (
        ", ".join(site.name for site in placements.current(problem)) if isinstance(problem, Problem) else ""
    )
