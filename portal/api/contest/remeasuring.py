"""Rejudges, and the runoffs that measure a promotion or a final."""

from datetime import datetime
from types import SimpleNamespace
from typing import Any, Literal

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router
from pydantic import Field

from accounts.people.permissions import person_of
from portal.api.bodies import Body, Id, fields_of, filled, optional
from portal.api.common import ORGANISERS, Output, Page, at, find_event, paged
from portal.api.contest.problems import find_problem
from portal.api.shared_replies import EntryShape, TeamList
from portal.contest.boards import boards, nominations
from portal.contest.judging import rejudging, runoffs
from portal.contest.models import Problem, Rejudge, Runoff
from portal.contest.organising.forms import RejudgeForm, RunoffForm
from portal.contest.rules.visibility import Audience

router = Router(tags=["rejudges and finals"], auth=ORGANISERS)
Measured = Literal["promotion", "final"]


class RejudgeSummary(Output):
    id: int
    problem: str = at("problem.name")
    state: str
    submission: int | None = at("only_id")
    site: str | None = at("site.name", None)
    started_at: datetime
    finished_at: datetime | None


class RejudgeList(Page):
    rejudges: list[RejudgeSummary]


class RankChange(Output):
    team: str = at("team.name")
    old_rank: int | None
    new_rank: int | None
    old_seconds: float | None
    new_seconds: float | None
    old_score: float | None
    new_score: float | None


class VerdictChange(Output):
    submission: int = at("submission_id")
    old: str = at("submission.verdict")
    new: str = at("verdict")


class RejudgePreview(Output):
    """While the rejudge is open, `changes` and `verdicts` say what applying it would do."""

    rejudge: RejudgeSummary
    total: int
    judged: int
    held: int
    changes: list[RankChange]
    verdicts: list[VerdictChange]


class NewRejudge(Body):
    """With `submission`, only that entry is rejudged. With `site`, the board moves to that site."""

    submission: Id = optional()
    site: str = optional()


class RejudgeApproval(Body):
    previewed: int = Field(description="The preview's `total`. Refused if more entries have come since.")
    without_held: bool = False


class RunoffSummary(Output):
    id: int
    problem: str = at("problem.name")
    stage: str
    state: str
    site: str = at("site.name")
    held: bool
    started_at: datetime
    finished_at: datetime | None


class RunoffList(Page):
    runoffs: list[RunoffSummary]


class RunoffRow(Output):
    rank: int | None
    team_id: int = at("submission.team_id")
    team: str = at("name")
    submission: int = at("submission.pk")
    verdict: str = at("result.verdict")
    seconds: float | None = at("result.seconds")
    score: float | None
    shape: EntryShape | None
    node_seconds: float | None = at("result.node_seconds")
    finalist: bool = at("is_finalist")
    contender: bool = at("result.is_contender")
    first_seconds: float | None = at("result.first_seconds")
    reason: str


class RunoffResult(Output):
    runoff: RunoffSummary
    progress: str
    jobs: int  # So far. Those of the further rounds are added when the contenders are known.
    jobs_done: int
    seconds_left: float | None
    faults: list[str]
    rows: list[RunoffRow]


class RunoffPlan(Output):
    submissions: list[int]
    nodes: int
    likely_seconds: float
    longest_seconds: int
    jobs: int
    job_seconds: int = at("room.job_seconds")
    at_once: int = at("room.at_once")
    elapsed_seconds: float
    likely_node_hours: float
    held: int
    obstacle: str = at("why_cannot_start")

    @staticmethod
    def resolve_submissions(plan: runoffs.Plan) -> list[int]:
        return [entry.pk for entry in plan.entries]


@fields_of(RunoffForm, partial=True)
class NewRunoff(Body):
    stage: Measured


class Finalists(Body):
    teams: list[Id] = Field(max_length=10_000)


@router.get("rejudges", response=RejudgeList)
def list_rejudges(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    rows = Rejudge.objects.filter(problem__event=find_event(event)).select_related("problem", "site")
    return paged("rejudges", rows, page)


@router.post("problems/{name}/rejudges", response=RejudgePreview)
def start_rejudge(request: HttpRequest, name: str, body: NewRejudge, event: str | None = None) -> Any:
    """No result changes until the rejudge is applied."""
    problem = find_problem(event, name)
    site = filled(RejudgeForm(None, problem), body, site="name").cleaned_data["site"]
    only = get_object_or_404(problem.submissions, pk=body.submission) if body.submission else None
    return _preview(rejudging.begin(problem, person_of(request), site=site, only=only))


@router.get("rejudges/{int:number}", response=RejudgePreview)
def get_rejudge(request: HttpRequest, number: int) -> dict[str, Any]:
    return _preview(_rejudge(number))


@router.post("rejudges/{int:number}/apply", response=RejudgePreview)
def apply_rejudge(request: HttpRequest, number: int, body: RejudgeApproval) -> dict[str, Any]:
    rejudging.apply(_rejudge(number), person_of(request), **body.model_dump())
    return _preview(_rejudge(number))


@router.post("rejudges/{int:number}/discard", response=RejudgePreview)
def discard_rejudge(request: HttpRequest, number: int) -> dict[str, Any]:
    rejudging.discard(_rejudge(number), person_of(request))
    return _preview(_rejudge(number))


@router.post("rejudges/{int:number}/retry", response=RejudgePreview)
def retry_rejudge(request: HttpRequest, number: int) -> dict[str, Any]:
    """Queue the rejudge's held entries again."""
    rejudging.retry(_rejudge(number), person_of(request))
    return _preview(_rejudge(number))


@router.get("runoffs", response=RunoffList)
def list_runoffs(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    rows = Runoff.objects.filter(problem__event=find_event(event)).select_related("problem", "site")
    return paged("runoffs", rows, page)


@router.get("problems/{name}/runoff-plan", response=RunoffPlan)
def plan_runoff(request: HttpRequest, name: str, stage: Measured, event: str | None = None) -> runoffs.Plan:
    """What a runoff that started now would measure, and what it would cost."""
    return runoffs.plan(find_problem(event, name), stage)


@router.post("problems/{name}/runoffs", response=RunoffResult)
def start_runoff(request: HttpRequest, name: str, body: NewRunoff, event: str | None = None) -> Any:
    problem = find_problem(event, name)
    form = filled(RunoffForm(None, problem, body.stage, runoffs.plan(problem, body.stage)), body)
    # The form lacks these where they can't apply. Passing them on gets such a request refused.
    form.cleaned_data |= {name: body.given().get(name) for name in ("close_site", "promoted")}
    return _result(request, form.start(person_of(request)))


@router.get("runoffs/{int:number}", response=RunoffResult)
def get_runoff(request: HttpRequest, number: int) -> dict[str, Any]:
    return _result(request, _runoff(number))


@router.post("runoffs/{int:number}/cancel", response=RunoffResult)
def cancel_runoff(request: HttpRequest, number: int) -> dict[str, Any]:
    runoffs.cancel(_runoff(number), person_of(request))
    return _result(request, _runoff(number))


@router.post("runoffs/{int:number}/retry", response=RunoffResult)
def retry_runoff(request: HttpRequest, number: int) -> dict[str, Any]:
    runoffs.retry(_runoff(number), person_of(request))
    return _result(request, _runoff(number))


@router.get("problems/{name}/finalists", response=TeamList)
def list_finalists(request: HttpRequest, name: str, event: str | None = None, page: int = 1) -> Any:
    return _finalists(find_problem(event, name), page)


@router.put("problems/{name}/finalists", response=TeamList)
def choose_finalists(request: HttpRequest, name: str, body: Finalists, event: str | None = None) -> Any:
    """Replace the finalists with these teams. The promotion has to be measured first."""
    problem = find_problem(event, name)
    nominations.promote(problem, set(body.teams), person_of(request))
    return _finalists(problem, 1)


def _rejudge(number: int) -> Rejudge:
    return get_object_or_404(Rejudge, pk=number)


def _runoff(number: int) -> Runoff:
    return get_object_or_404(Runoff, pk=number)


def _preview(rejudge: Rejudge) -> dict[str, Any]:
    is_open = rejudge.state == Rejudge.State.OPEN
    verdicts = rejudging.changed_verdicts(rejudge).select_related("submission")
    return {
        "rejudge": rejudge,
        "total": rejudge.entries.count(),
        "judged": rejudge.entries.exclude(verdict="").count(),
        "held": rejudge.entries.filter(held=True).count(),
        "changes": rejudging.changes(rejudge) if is_open else [],
        "verdicts": verdicts.defer("report", "submission__report") if is_open else [],
    }


def _result(request: HttpRequest, runoff: Runoff) -> dict[str, Any]:
    board = boards.of_runoff(runoff, Audience.of(person_of(request), runoff.problem.event))
    progress = runoffs.progress(runoff)
    faults = [runoff.fault_message, *(f"{piece}: {piece.fault}" for piece in progress.troubled)]
    return {
        "runoff": runoff,
        "progress": progress.text,
        "jobs": len(progress.pieces),
        "jobs_done": progress.done,
        "seconds_left": progress.seconds_left,
        "faults": list(filter(None, faults)),
        "rows": [
            SimpleNamespace(
                **vars(row), score=board.scoring.score(row.result.seconds), shape=row.result.shape.public()
            )
            for row in [*board.rows, *board.unranked]
        ],
    }


def _finalists(problem: Problem, page: int) -> dict[str, Any]:
    teams = problem.event.teams.filter(pk__in=problem.finalists.values("team"))
    return paged("teams", teams.select_related("disqualification"), page)
