from typing import Any

from django import template
from django.utils import timezone

from portal.contest.formats.problems.manifests import ShapeSettings
from portal.contest.judging import placements, pools
from portal.contest.models import Problem
from portal.contest.rules import node_hours, phases

register = template.Library()


@register.filter
def shape_to_choose(problem: Problem) -> ShapeSettings:
    return placements.to_choose(problem).shape


@register.filter
def timed_across(problem: Problem | str) -> str:
    return (
        ", ".join(site.name for site in placements.current(problem)) if isinstance(problem, Problem) else ""
    )


@register.inclusion_tag("contest/multi_site/pool.html")
def pool(problem: Problem) -> dict[str, Any]:
    return {"offers": pools.of(problem), "manifest": problem.package.manifest}


@register.simple_tag(takes_context=True)
def hours_left(context: template.Context, problem: Problem, window: phases.Window) -> node_hours.Left:
    return node_hours.left(problem, context["my_registration"].team, window, timezone.now())
