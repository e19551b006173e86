"""What teams' reports have earned. Until marks are released they count for nobody, so no total tells them."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

from django.db.models import F

from portal.contest.formats import marks
from portal.contest.models import Criterion, Mark, Problem
from portal.contest.models.reports import Report, ReportRules


@dataclasses.dataclass(frozen=True)
class Earned:
    received_at: datetime
    marks: tuple[int, ...] | None  # In the rubric's order. None until it is marked and released.
    points: Decimal | None  # Before any cost of lateness.


@dataclasses.dataclass(frozen=True)
class Reports:
    worth: Decimal
    is_released: bool
    rubric: tuple[tuple[str, int], ...]  # Each criterion's name and weight.
    teams: dict[int, Earned]  # Those that have handed one in.


def of(problems: Iterable[Problem], team_id: int | None = None) -> dict[int, Reports]:
    """By problem, for those that ask for a report. It takes at most four queries."""
    asked = list(ReportRules.objects.filter(problem__in=[problem.pk for problem in problems]))
    if not asked:
        return {}
    keys = [rules.problem_id for rules in asked]
    rubrics: dict[int | None, list[Criterion]] = defaultdict(list)
    for criterion in Criterion.objects.filter(problem__in=keys, weight__gt=0):
        rubrics[criterion.problem_id].append(criterion)
    found = {
        rules.problem_id: Reports(
            rules.points,
            bool(rules.released_at),
            tuple((each.name, each.weight) for each in rubrics[rules.problem_id]),
            {},
        )
        for rules in asked
    }
    reports = Report.objects.filter(problem__in=keys, **({"team": team_id} if team_id else {}))
    released = reports.filter(problem__in=[key for key in keys if found[key].is_released])
    current = Mark.objects.filter(
        score__report__in=released, score__entry_version=F("score__report__received_at")
    )
    given: dict[int, dict[int, int]] = defaultdict(dict)
    for report, key, mark in current.values_list("score__report", "criterion", "points"):
        given[report][key] = mark
    for report, problem, team, received_at in reports.values_list("pk", "problem", "team", "received_at"):
        weights, own = {each.pk: each.weight for each in rubrics[problem]}, given[report]
        points = marks.share_of(found[problem].worth, own, weights)
        in_order = None if points is None else tuple(own[key] for key in weights)
        found[problem].teams[team] = Earned(received_at, in_order, points)
    return found
