"""Entries for the regular routine, and the leaderboard."""

from datetime import datetime
from typing import Any, BinaryIO, cast

from django.http import HttpRequest, HttpResponseBase
from ninja import File, Router, UploadedFile
from ninja.errors import AuthenticationError, HttpError

from accounts.core import mail
from accounts.core.arrival import received_at
from accounts.errors import Refused
from accounts.models import Person
from accounts.people.permissions import person_of
from portal.api.common import FILE, Output, TokenAuth, find_event, paged
from portal.api.shared_replies import EntryShape
from portal.contest.boards import boards, late_notices, nominations
from portal.contest.formats.entry_shapes import Wish
from portal.contest.judging import first_verdict, submissions
from portal.contest.models import Problem, Submission, storage
from portal.contest.results import exports
from portal.contest.rules import phases
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.visibility import Audience

router = Router(tags=["contest"])


class Round(Output):
    """Leaves out the seed, and who disturbed the round."""

    round: int
    case: str = ""  # Empty for a problem that lists no cases.
    verdict: str
    seconds: float
    process_seconds: float | None = None  # Of the whole run, where `seconds` is the harness's figure.
    cpu_seconds: float
    peak_memory_kb: int
    memory_method: str
    remeasured: int
    clean: bool  # False only where the round failed anyway, or on a site that tolerates load.


class CaseResult(Output):
    name: str
    verdict: str | None  # Null if the entry didn't reach it.
    failure: str
    seconds: float | None
    score: float | None
    reference_seconds: float | None
    page_cache: str  # For an input on disk: warm or cold.


class Entry(Output):
    id: int
    problem: str
    team: str
    phase: str | None
    file_name: str
    sha256: str
    received_at: datetime
    late: bool
    days_late: int
    verdict: str | None
    seconds: float | None
    score: float | None
    unit: str | None
    shape: EntryShape | None  # Only a problem with a pool has these two.
    node_seconds: float | None
    detail: str
    held: bool
    nominated: bool
    url: str


class FullEntry(Entry):
    repeated: bool = False  # In the reply to an upload: the team had sent these bytes before, in this shape.
    late_notice: str  # What its lateness costs. Empty if it is on time.
    build_log: str | None
    compiler: str | None
    site: str | None
    node: str | None
    wait_seconds: float | None  # Until its verdict is likely. Null if nobody can tell, and in a freeze.
    first_seconds: float | None  # A first measurement that had to be confirmed. It doesn't count.
    rounds: list[Round]
    cases: list[CaseResult]  # Empty until there is a verdict.
    feedback: str  # What is shown of its run on the public sample.


class LateNotice(Output):
    problem: str
    late: bool
    late_notice: str


class Entries(Output):
    submissions: list[Entry]
    next_page: int | None


class BoardRow(Output):
    rank: int | None
    team: str
    seconds: float | None
    score: float | None
    fastest: float | None
    slowest: float | None
    rounds: list[float]
    speedup: float | None
    shape: EntryShape | None = None
    node_seconds: float | None = None
    tied: bool
    provisional: bool
    finalist: bool
    sample: bool
    isolated: bool
    verdict: str
    late: bool  # A team's best late result, which is listed under `unranked`.
    contender: bool  # Its figures are of further rounds, and compare only with other contenders'.
    first_seconds: float | None  # A contender's time in the rounds that all entries had.
    reason: str  # In a promotion or final: why it ties with the rank above, or doesn't.


class Board(Output):
    event: str
    problem: str
    stage: str
    provisional: bool
    frozen_at: datetime | None
    tolerates_load: bool  # Some of it was timed on a lab site that ranks however busy its machine is.
    unit: str | None  # Of the rows' scores.
    clock: str  # What timed the entries: process, or the problem's harness.
    gpus: str | None
    rows: list[BoardRow]
    unranked: list[BoardRow]


@router.post("submissions", response=FullEntry)
def submit(
    request: HttpRequest,
    file: File[UploadedFile],
    event: str | None = None,
    problem: str | None = None,
    sites: str = "",
    deal: str = "",
    weights: str = "",
    pattern: str = "",
) -> FullEntry:
    """A problem with a pool takes a shape, such as `sites=alpha:2,beta&deal=cyclic:4&weights=2,1`."""
    person = person_of(request)
    found = _problem_to_enter(Audience.of(person, find_event(event)), problem, received_at(request))
    receipt = submissions.receive(
        person,
        found,
        file.name or "",
        cast(BinaryIO, file),
        received_at=received_at(request),
        wish=Wish(sites, deal, weights, pattern),
    )
    return _full_entry(person, receipt.submission, repeated=receipt.is_repeat)


@router.get("late-notice", response=LateNotice)
def get_late_notice(request: HttpRequest, event: str | None = None, problem: str | None = None) -> LateNotice:
    """Whether an entry that you sent now would be late, and what that would cost."""
    audience = Audience.of(person_of(request), find_event(event))
    found = _problem_to_enter(audience, problem, received_at(request))
    window, _ = phases.admission(person_of(request), found)
    notice = late_notices.before_sending(audience, found, window)
    return LateNotice(problem=found.name, late=bool(window and window.days_late), late_notice=notice)


@router.get("submissions", response=Entries)
def list_submissions(
    request: HttpRequest, event: str | None = None, problem: str | None = None, team: str = "", page: int = 1
) -> dict[str, Any]:
    """Your team's, or for an organiser everyone's. `team` is part of a name."""
    person, found = person_of(request), find_event(event)
    rows = submissions.visible_to(person, found).prefetch_related(
        "judging__run__jobs__site__health", "judging__run__jobs__shared__site"
    )
    if problem:
        rows = rows.filter(problem=_find_problem(Audience.of(person, found), problem))
    reply = paged("submissions", rows.filter(team__name__icontains=team) if team else rows, page)
    deadlines = Deadlines(found)
    return reply | {"submissions": [_fields(row, deadlines, brief=True) for row in reply["submissions"]]}


@router.get("submissions/{int:number}", response=FullEntry)
def get_submission(request: HttpRequest, number: int) -> FullEntry:
    return _full_entry(person_of(request), find_entry(person_of(request), number))


@router.get("submissions/{int:number}/source", openapi_extra=FILE)
def download_submission(request: HttpRequest, number: int) -> HttpResponseBase:
    entry = find_entry(person_of(request), number)
    return storage.download(entry.sha256, entry.file_name)


@router.put("submissions/{int:number}/nomination", response=FullEntry)
def nominate(request: HttpRequest, number: int) -> FullEntry:
    entry = find_entry(person_of(request), number)
    nominations.nominate(person_of(request), entry)
    return _full_entry(person_of(request), entry)


@router.delete("submissions/{int:number}/nomination", response=FullEntry)
def withdraw_nomination(request: HttpRequest, number: int) -> FullEntry:
    entry = find_entry(person_of(request), number)
    nominations.nominate(person_of(request), entry, chosen=False)
    return _full_entry(person_of(request), entry)


@router.get("leaderboard", response=Board, auth=None)
def leaderboard(
    request: HttpRequest, event: str | None = None, problem: str | None = None, stage: str | None = None
) -> dict[str, Any]:
    """Needs a token only if the boards are for members. `stage` is live, promotion or final."""
    person = TokenAuth()(request)
    audience = Audience.of(person, find_event(event))
    if person is None and not audience.sees_boards and "Authorization" in request.headers:
        raise AuthenticationError
    return exports.board_json(boards.board(_find_problem(audience, problem), audience, stage))


def _find_problem(audience: Audience, name: str | None) -> Problem:
    problems = sorted(audience.problems(), key=lambda problem: not problem.is_open)
    for problem in problems:
        if not name or problem.name == name:
            return problem
    if not problems:
        raise HttpError(404, "The event has no open problem.")
    raise HttpError(
        404, f"The event has no problem called {name}. It has: {', '.join(p.name for p in problems)}."
    )


def _problem_to_enter(audience: Audience, name: str | None, at: datetime) -> Problem:
    """Where problems have their own deadlines, a guess could spend a team's late days on the wrong one."""
    if name or not any(problem.has_deadline for problem in audience.tabs):
        return _find_problem(audience, name)
    known, shown = audience.deadlines, [one for one in audience.tabs if one.is_open and one.is_shown]
    taking = [one for one in shown if at < known.dates(one, audience.team_id).closes_at] or shown
    if len(taking) > 1:
        raise Refused(f"Name the problem, as with --problem: {', '.join(one.name for one in taking)}.")
    return taking[0] if taking else _find_problem(audience, None)


def find_entry(person: Person, number: int) -> Submission:
    row = Submission.objects.filter(pk=number).first()
    if row is None or not submissions.visible_to(person, row.problem.event).filter(pk=number).exists():
        raise HttpError(404, f"You have no entry {number}.")
    return row


def _full_entry(reader: Person, row: Submission, *, repeated: bool = False) -> FullEntry:
    audience = Audience.of(reader, row.problem.event)
    build = row.report.get("build", {})
    return FullEntry(
        **_fields(row, audience.deadlines),
        late_notice=late_notices.of_entry(audience, row),
        repeated=repeated,
        build_log=build.get("log"),
        compiler=build.get("compiler"),
        site=row.report.get("site"),
        node=row.report.get("node"),
        wait_seconds=first_verdict.seconds_left(row),
        first_seconds=row.report.get("first_seconds"),
        rounds=[Round(**one) for one in row.rounds],
        cases=[CaseResult(name=one.case.label, **vars(one)) for one in row.case_results]
        if row.verdict
        else [],
        feedback=row.feedback.text if row.feedback else "",
    )


def _fields(row: Submission, deadlines: Deadlines, *, brief: bool = False) -> dict[str, Any]:
    scoring, days_late = row.scoring, deadlines.days_late(row.problem, row.team_id, row.received_at)
    return {
        "id": row.pk,
        "problem": row.problem.name,
        "team": row.team.name,
        "phase": row.phase or None,
        "file_name": row.file_name,
        "sha256": row.sha256,
        "received_at": row.received_at,
        "late": days_late > 0,
        "days_late": days_late,
        "verdict": row.verdict or None,
        "seconds": row.seconds,
        "score": scoring.score(row.seconds),
        "unit": scoring.unit or None,
        "shape": row.shape.public(),
        "node_seconds": row.node_seconds,
        "detail": row.report["detail"] if row.verdict else first_verdict.progress(row, brief=brief),
        "held": not row.verdict and row.judging.held,
        "nominated": row.is_nominated,
        "url": mail.link(row.get_absolute_url()),
    }
