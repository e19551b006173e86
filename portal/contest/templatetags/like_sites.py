from typing import Any

from django import template

from portal.contest.judging import like_sites
from portal.contest.models import Problem

register = template.Library()


@register.inclusion_tag("contest/organising/like_sites.html")
def other_sites(problem: Problem) -> dict[str, Any]:
    return {"problem": problem, "rows": like_sites.shown(problem)}
