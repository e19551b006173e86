"""Held entries, publishing, and what can be downloaded of the regular routine."""

from datetime import datetime
from typing import Any, Literal

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema

from accounts.core.exports import XLSX_TYPE, table_response
from accounts.models import Event
from accounts.people.permissions import person_of, visitor
from portal.api.common import ANYONE, CSV, ORGANISERS, ZIP, Output, Page, at, find_event, paged, sends
from portal.contest.judging import first_verdict
from portal.contest.models import BoardRules, Submission
from portal.contest.results import archiving, exports, final_sources, gradebook, publishing
from portal.contest.rules.visibility import Audience, known_problem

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


class GradebookChoice(Schema):
    event: str | None = None
    system: Literal["canvas", "moodle"] | None = None
    problem: list[str] = Field(default_factory=list)


class GradebookColumn(Output):
    name: str
    heading: str
    most: float
    included: bool = at("is_included")
    remark: str


class LeftOut(Output):
    name: str
    email: str
    why: str


class Gradebook(Output):
    system: str
    columns: list[GradebookColumn]
    students: int
    left_out: list[LeftOut]


@router.get("held-submissions", response=HeldEntries)
def list_held_submissions(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    """The entries that a site's faults have left without a verdict."""
    rows = first_verdict.held(find_event(event)).select_related("submission__problem", "submission__team")
    return paged("submissions", rows.defer("submission__report").order_by("pk"), page)


@router.post("held-submissions/retry", response=Retried)
def retry_held_submissions(request: HttpRequest, event: str | None = None) -> dict[str, int]:
    return {"count": first_verdict.retry(find_event(event), person_of(request))}


@router.post("submissions/{int:number}/retry", response=Retried)
def retry_held_submission(request: HttpRequest, number: int) -> dict[str, int]:
    entry = get_object_or_404(Submission, pk=number)
    return {"count": first_verdict.retry(entry.problem.event, person_of(request), entry)}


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
    return table_response(request, exports.people_table(Audience.of(person_of(request), find_event(event))))


@router.get("results/grading.xlsx", openapi_extra=sends(XLSX_TYPE))
def export_grading_workbook(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    """Unlike CSV, it keeps a spreadsheet from reading student ids as numbers."""
    return table_response(request, exports.people_table(Audience.of(person_of(request), find_event(event))))


@router.get("results/gradebook", response=Gradebook)
def get_gradebook(request: HttpRequest, choice: Query[GradebookChoice]) -> gradebook.Gradebook:
    """What `results/gradebook.csv` has with the same query, and who is left out of it."""
    return _gradebook(request, choice)


@router.get("results/gradebook.csv", openapi_extra=CSV)
def export_gradebook(request: HttpRequest, choice: Query[GradebookChoice]) -> HttpResponseBase:
    """For Canvas or Moodle to import. Without `problem`, it has the problems that are closed and marked."""
    return table_response(request, _gradebook(request, choice).table)


@router.get("results/sources.zip", openapi_extra=ZIP)
def download_final_sources(
    request: HttpRequest, event: str | None = None, problem: str | None = None
) -> HttpResponseBase:
    """The entries that count, unpacked into a folder for each problem and team."""
    return final_sources.download(Audience.of(person_of(request), find_event(event)), problem)


@router.get("results/archive.zip", auth=ANYONE, openapi_extra=ZIP)
def download_results_archive(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    """For organisers until the results are published, and then for whoever sees the boards."""
    return archiving.download(Audience.of(visitor(request), find_event(event)))


@router.get("problems/{name}/leaderboard.csv", auth=ANYONE, openapi_extra=CSV)
def export_leaderboard(
    request: HttpRequest, name: str, event: str | None = None, stage: str | None = None
) -> HttpResponseBase:
    found = find_event(event)
    problem, audience = known_problem(visitor(request), found, name), Audience.requested(request, found)
    return table_response(request, exports.board_table(exports.board_or_404(problem, audience, stage)))


def _gradebook(request: HttpRequest, choice: GradebookChoice) -> gradebook.Gradebook:
    organiser = Audience.of(person_of(request), find_event(choice.event))
    return gradebook.of(organiser, choice.system, choice.problem or None)


def _publication(event: Event) -> dict[str, Any]:
    return {
        "published_at": BoardRules.of(event).published_at,
        "obstacles": publishing.why_cannot_publish(event),
        "held": first_verdict.held(event).count(),
    }
