from datetime import datetime
from typing import BinaryIO, cast

from django.http import HttpRequest
from ninja import File, Router, Schema, UploadedFile
from ninja.errors import HttpError

from accounts import mail
from accounts.permissions import person_of
from portal.api.common import find_event
from portal.contest import boards, judging, submissions
from portal.contest.models import Problem, Submission

router = Router(tags=["contest"])


class Entry(Schema):
    id: int
    problem: str
    team: str
    file_name: str
    sha256: str
    received_at: datetime
    verdict: str | None
    seconds: float | None
    detail: str
    held: bool
    url: str
    build_log: str | None = None  # Only when one entry is asked for.


class Entries(Schema):
    submissions: list[Entry]


class BoardRow(Schema):
    rank: int
    team: str
    seconds: float
    rounds: list[float]
    sample: bool


class Board(Schema):
    problem: str
    rows: list[BoardRow]


@router.post("submissions", response=Entry)
def submit(
    request: HttpRequest, file: File[UploadedFile], event: str | None = None, problem: str | None = None
) -> Entry:
    found = _find_problem(event, problem)
    return _entry(submissions.submit(person_of(request), found, file.name or "", cast(BinaryIO, file)))


@router.get("submissions", response=Entries)
def list_submissions(request: HttpRequest, event: str | None = None, problem: str | None = None) -> Entries:
    rows = submissions.visible_to(person_of(request), find_event(event))
    if problem:
        rows = rows.filter(problem=_find_problem(event, problem))
    return Entries(submissions=[_entry(row) for row in rows])


@router.get("submissions/{int:number}", response=Entry)
def get_submission(request: HttpRequest, number: int) -> Entry:
    row = Submission.objects.filter(pk=number).first()
    if (
        row is None
        or not submissions.visible_to(person_of(request), row.problem.event).filter(pk=number).exists()
    ):
        raise HttpError(404, f"You have no entry {number}.")
    return _entry(row).model_copy(update={"build_log": row.report.get("build", {}).get("log")})


@router.get("leaderboard", response=Board, auth=None)
def leaderboard(request: HttpRequest, event: str | None = None, problem: str | None = None) -> Board:
    found = _find_problem(event, problem)
    rows = [
        BoardRow(
            rank=row.rank,
            team=row.submission.team.name,
            seconds=row.submission.seconds or 0,
            rounds=row.submission.times,
            sample=row.submission.team.is_sample,
        )
        for row in boards.live(found)
    ]
    return Board(problem=found.name, rows=rows)


def _find_problem(event: str | None, name: str | None) -> Problem:
    problems = find_event(event).problems.all()
    problem = (problems.filter(name=name) if name else problems).first()
    if problem is None:
        raise HttpError(
            404, f"The event has no problem called {name}." if name else "The event has no problem."
        )
    return problem


def _entry(row: Submission) -> Entry:
    return Entry(
        id=row.pk,
        problem=row.problem.name,
        team=row.team.name,
        file_name=row.file_name,
        sha256=row.sha256,
        received_at=row.received_at,
        verdict=row.verdict or None,
        seconds=row.seconds,
        detail=row.report["detail"] if row.verdict else judging.progress(row),
        held=not row.verdict and row.judging.held,
        url=mail.link(row.get_absolute_url()),
    )
