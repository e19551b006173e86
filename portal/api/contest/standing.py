"""The standing over all problems."""

from datetime import datetime

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Router

from portal.api.common import ANYONE, Output, find_event
from portal.contest.boards import standing
from portal.contest.results import standing_exports
from portal.contest.rules.visibility import Audience

router = Router(tags=["results"])


class StandingProblem(Output):
    name: str
    title: str
    most: float


class StandingRow(Output):
    rank: int
    team: str
    total: float
    points: dict[str, float]
    tied: bool
    sample: bool


class Standing(Output):
    event: str
    frozen_at: datetime | None
    problems: list[StandingProblem]
    rows: list[StandingRow]


@router.get("standing", response=Standing, auth=ANYONE)
def get_standing(request: HttpRequest, event: str | None = None) -> HttpResponse:
    """Each team's points, by problem and in all. Needs a token only if the boards are for members."""
    found = find_event(event)
    seen = standing.of(Audience.requested(request, found))
    content = seen.memo.get(
        ("json", found.slug), lambda: JsonResponse(standing_exports.as_json(found, seen)).content
    )
    return HttpResponse(content, content_type="application/json")
