"""Held entries, publishing, and what can be downloaded of the regular routine."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Router

from accounts.models import Event
from accounts.permissions import person_of
from portal.api.common import ANYONE, CSV, ORGANISERS, ZIP, Output, Page, at, find_event, paged
from portal.contest import judging, publishing
from portal.contest.models import BoardRules, Submission
from portal.contest.views import boards as board_pages
from portal.contest.views import results as pages

router = Router(tags=["results"], auth=ORGANISERS)


class HeldEntry(Output):
    id: int = at("submission_id")
    problem: str = at("submission.problem.name")
    team: str = at("submission.team.name")
    fault: str


class HeldEntries(Page):
    submissions: list[HeldEntry]


class Retried(Output):
    count: int


class Publication(Output):
    published_at: datetime | None
    obstacles: list[str]
    held: int


@router.get("held-submissions", response=HeldEntries)
def list_held_submissions(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    """Those that a site's faults have left without a verdict."""
    rows = judging.held(find_event(event)).select_related("submission__problem", "submission__team")
    return paged("submissions", rows.defer("submission__report").order_by("pk"), page)


@router.post("held-submissions/retry", response=Retried)
def retry_held_submissions(request: HttpRequest, event: str | None = None) -> dict[str, int]:
    return {"count": judging.retry(find_event(event), person_of(request))}


@router.post("submissions/{int:number}/retry", response=Retried)
def retry_held_submission(request: HttpRequest, number: int) -> dict[str, int]:
    entry = get_object_or_404(Submission, pk=number)
    return {"count": judging.retry(entry.problem.event, person_of(request), entry)}


@router.get("results", response=Publication)
def get_publication(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    """Whether the results are published, and what stands in the way."""
    return _publication(find_event(event))


@router.post("results/publish", response=Publication)
def publish_results(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    publishing.publish(found := find_event(event), person_of(request))
    return _publication(found)


@router.post("results/withdraw", response=Publication)
def withdraw_results(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    publishing.withdraw(found := find_event(event), person_of(request))
    return _publication(found)


@router.get("results/grading.csv", openapi_extra=CSV)
def export_grading(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    """One row for each person, with their team's results."""
    return pages.people_csv(request, event=find_event(event))


@router.get("results/sources.zip", openapi_extra=ZIP)
def download_final_sources(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    return pages.sources(request, event=find_event(event))


@router.get("results/archive.zip", auth=ANYONE, openapi_extra=ZIP)
def download_results_archive(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    """For organisers until the results are published, and then for whoever sees the boards."""
    return board_pages.archive(request, find_event(event))


@router.get("problems/{name}/leaderboard.csv", auth=ANYONE, openapi_extra=CSV)
def export_leaderboard(
    request: HttpRequest, name: str, event: str | None = None, stage: str | None = None
) -> HttpResponseBase:
    return board_pages.board_csv(request, find_event(event), name)  # It reads `stage` itself.


def _publication(event: Event) -> dict[str, Any]:
    return {
        "published_at": BoardRules.of(event).published_at,
        "obstacles": publishing.obstacles(event),
        "held": judging.held(event).count(),
    }
