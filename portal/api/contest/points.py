"""A problem's rules for points, and what a team has earned by them."""

from typing import Annotated, Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Router

from accounts.people.permissions import person_of, visitor
from portal.api.bodies import Body
from portal.api.common import ANYONE, ORGANISERS, Output, at, find_event
from portal.contest.boards import explanations
from portal.contest.formats import points_words
from portal.contest.formats.points import MAX_RULES, PointsRule, Scheme
from portal.contest.formats.scoring import Scoring
from portal.contest.models import PointsScheme, Problem
from portal.contest.organising import points_preview
from portal.contest.rules import points
from portal.contest.rules.visibility import Audience, readable_problem

router = Router(tags=["points"])


class NewPoints(Body):
    rules: Annotated[list[PointsRule], Field(max_length=MAX_RULES)]  # Required, since none means no points.

    def scheme(self) -> Scheme:
        return Scheme(rules=tuple(self.rules))


class ProblemPoints(Output):
    rules: list[PointsRule]
    in_words: list[str]
    most: float


class PreviewedTeam(Output):
    team: str = at("team.name")
    entry: int
    before: float
    points: float
    lacks_reference: bool


class PointsPreview(Output):
    most: float
    rows: list[PreviewedTeam]


class EarnedLine(Output):
    rule: str
    case: str | None
    points: float
    most: float
    reason: str
    step: str


class EarnedInProblem(Output):
    problem: str = at("problem.name")
    points: float
    most: float
    entry: int | None = at("counted.id", None)
    lines: list[EarnedLine] = at("earned.lines", [])
    lateness: str
    report_points: float | None = at("report.points", None)
    next_step: str = at("earned.next_step", "")


class MyPoints(Output):
    total: float
    most: float
    late_days_left: int = at("days_left")
    problems: list[EarnedInProblem]


@router.get("points", response=MyPoints)
def get_my_points(request: HttpRequest, event: str | None = None) -> explanations.OfTeam:
    """Your team's points, with the reason for each."""
    audience = Audience.of(person_of(request), find_event(event))
    if audience.team_id is None:
        raise PermissionDenied("This is for the event's participants.")
    return explanations.of_team(audience, audience.team_id)


@router.get("problems/{name}/points", response=ProblemPoints, auth=ANYONE)
def get_points(request: HttpRequest, name: str, event: str | None = None) -> dict[str, Any]:
    return _described(readable_problem(visitor(request), find_event(event), name))


@router.put("problems/{name}/points", response=ProblemPoints, auth=ORGANISERS)
def set_points(request: HttpRequest, name: str, body: NewPoints, event: str | None = None) -> dict[str, Any]:
    """Replace the rules. They hold for all entries, old and new."""
    problem = get_object_or_404(find_event(event).problems, name=name)
    points.change(problem, body.scheme(), person_of(request))
    return _described(problem)


@router.post("problems/{name}/points/preview", response=PointsPreview, auth=ORGANISERS)
def preview_points(
    request: HttpRequest, name: str, body: NewPoints, event: str | None = None
) -> points_preview.Preview:
    """What today's entries would earn under these rules. Nothing is saved."""
    problem, scheme = get_object_or_404(find_event(event).problems, name=name), body.scheme()
    points.check(problem, scheme)
    return points_preview.of(Audience.of(person_of(request), problem.event), problem, scheme)


def _described(problem: Problem) -> dict[str, Any]:
    scheme, scoring = PointsScheme.of(problem), Scoring.of(problem.package.manifest)
    said = [points_words.rule_in_words(rule, scoring) for rule in scheme.rules]
    return {"rules": scheme.rules, "in_words": said, "most": scheme.most(scoring)}
