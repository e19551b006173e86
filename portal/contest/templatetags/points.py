"""Points on the pages of a problem and of an entry."""

from typing import Any

from django import template

from portal.contest.boards import explanations
from portal.contest.formats import points, points_words
from portal.contest.formats.scoring import Scoring
from portal.contest.models import PointsScheme, Problem, Submission
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.visibility import Audience

register = template.Library()
register.filter("exact", points.plain)
register.filter("in_points", points_words.count)


@register.inclusion_tag("contest/points/problem.html")
def problem_points(problem: Problem) -> dict[str, Any]:
    scheme, scoring = PointsScheme.of(problem), Scoring.of(problem.package.manifest)
    return {
        "rules": [points_words.rule_in_words(rule, scoring) for rule in scheme.rules],
        "most": scheme.most(scoring),
        "counts_cases": any(rule.per == "case" or rule.form == "share" for rule in scheme.rules),
        "follows_best": scheme.needs_best,
    }


@register.inclusion_tag("contest/points/entry.html", takes_context=True)
def entry_points(context: template.Context, entry: Submission) -> dict[str, Any]:
    audience = Audience.reading(context["request"], context["event"])
    if not (found := explanations.of_entry(audience, entry)):
        return {}
    earned, cell = found
    return {
        "event": audience.event,
        "entry": entry,
        "earned": earned,
        "cell": cell,
        "days_late": Deadlines(audience.event).days_late(entry.problem, entry.team_id, entry.received_at),
        "is_mine": audience.team_id == entry.team_id,
    }
