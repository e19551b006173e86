from datetime import datetime
from typing import Any, BinaryIO, cast

from django.forms import model_to_dict
from django.http import HttpRequest
from ninja import File, Query, Router, Schema, UploadedFile
from ninja.errors import HttpError

from accounts.core import mail
from accounts.core.arrival import received_at
from accounts.models import Event, Person
from accounts.people.permissions import person_of, registration_of
from portal.api.bodies import Body, checked, fields_of
from portal.api.common import ORGANISERS, Output, find_event, paged
from portal.contest.free import evidence as free_evidence
from portal.contest.models import Problem
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.practice import forms, jobs, profiles
from portal.contest.practice import output as practice_output
from portal.contest.practice import runs as practice

router = Router(tags=["practice"])


class PracticeOptions(Schema):
    """`arguments` and `environment` (NAME=VALUE) are words, quoted as in a shell."""

    event: str | None = None
    problem: str | None = None
    input: str = ""
    no_input: bool = False
    case: str = ""  # Gives the shape, the limits, and the input if that is public.
    check: bool = False
    instrument: str = ""  # One of address, thread and profile.
    sites: str = ""  # With commas between them. Each may have its number of nodes, as in alpha:2.
    deal: str = ""  # These three are as for an entry.
    weights: str = ""
    pattern: str = ""
    minimum: int | None = None
    wait_seconds: int | None = None
    type: str = ""
    count: int | None = None
    nodes: int | None = None
    gpus: int = 0  # The run is refused unless its problem or case gives this many on each node.
    arguments: str = ""
    environment: str = ""
    seconds: float | None = None
    memory_mb: int | None = None
    untimed: bool = False
    encoding: str | None = None  # Of `job`.


class PracticeSummary(Output):
    id: int
    team: str
    file_name: str
    sha256: str
    problem: str | None
    input: str | None
    case: str | None
    check: bool
    instrument: str | None
    sites: list[str]
    type: str
    count: int
    nodes: int
    site_nodes: list[int]  # For each of `sites`.
    deal: dict[str, Any]
    arguments: list[str]
    state: str
    finished: bool
    verdict: str | None  # Only of a run that was checked.
    exit_status: int | None
    seconds: float | None
    untimed: bool
    uses_quota: bool
    evidence: bool
    received_at: datetime
    url: str


class ProfiledFunction(Output):
    name: str
    self_percent: float
    total_percent: float


class ProfiledStack(Output):
    frames: list[str]  # Callers first.
    samples: int


class PracticeProfile(Output):
    samples: int
    functions: list[ProfiledFunction]  # The hottest first.
    stacks: list[ProfiledStack]
    note: str  # Why there are no samples.


class PracticeDetail(PracticeSummary):
    detail: str
    environment: dict[str, str]
    time_limit: float
    memory_mb: int
    measured: dict[str, Any]
    build_log: str
    checker_message: str
    profile: PracticeProfile | None
    output: str
    next_offset: int
    notes: list[str]  # In the reply to an upload: which parts of its job description are not used.


class PracticeList(Output):
    runs: list[PracticeSummary]
    next_page: int | None


@fields_of(forms.RulesForm)
class PracticeLimits(Output):
    left: int | None  # Of the caller's team's quota.


@fields_of(forms.RulesForm, partial=True)
class PracticeLimitsChange(Body):
    pass


@router.post("runs", response=PracticeDetail)
def start_run(
    request: HttpRequest,
    file: File[UploadedFile],
    options: Query[PracticeOptions],
    job: File[UploadedFile | None] = None,
) -> dict[str, Any]:
    """`job` is a Slurm, PBS, Condor, RSL or WS-GRAM file, which fills in what the query leaves out."""
    person, event = person_of(request), find_event(options.event)
    if options.no_input and options.problem:
        raise HttpError(400, "Name a problem, or ask for no input, but not both.")
    problem = None if options.no_input else _find_problem(person, event, options.problem)
    wanted = forms.request_from(options.dict() | {"job": job}, PracticeRules.of(event))
    run = practice.start(person, event, file.name or "", cast(BinaryIO, file), wanted, problem)
    return _detail(run) | {"notes": wanted.notes}


@router.get("runs", response=PracticeList)
def list_runs(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    rows = practice.visible_to(person_of(request)).filter(team__event=find_event(event))
    reply = paged("runs", rows.defer(*practice.LONG_FIELDS), page)
    return reply | {"runs": [_summary(run) for run in reply["runs"]]}


@router.get("runs/limits", response=PracticeLimits)
def run_limits(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    found = find_event(event)
    registration = registration_of(person_of(request), found)
    left = practice.allowance(registration.team).left if registration else None
    return model_to_dict(PracticeRules.of(found)) | {"left": left}


@router.patch("runs/limits", response=PracticeLimits, auth=ORGANISERS)
def set_run_limits(
    request: HttpRequest, body: PracticeLimitsChange, event: str | None = None
) -> dict[str, Any]:
    person, found = person_of(request), find_event(event)
    values = model_to_dict(PracticeRules.of(found)) | body.given()
    practice.set_rules(found, person, **checked(forms.RulesForm(values)).cleaned_data)
    return run_limits(request, event)


@router.get("runs/{int:number}", response=PracticeDetail)
def get_run(request: HttpRequest, number: int, offset: int = 0) -> dict[str, Any]:
    """To follow the output, ask again with `offset` set to the last `next_offset`, until `finished`."""
    return _detail(_find_run(request, number), offset)


@router.post("runs/{int:number}/cancel", response=PracticeDetail)
def cancel_run(request: HttpRequest, number: int) -> dict[str, Any]:
    run = _find_run(request, number)
    practice.cancel(person_of(request), run)
    return _detail(run)


@router.put("runs/{int:number}/evidence", response=PracticeSummary)
def attach_run(request: HttpRequest, number: int) -> dict[str, Any]:
    run = _find_run(request, number)
    free_evidence.attach(person_of(request), run, received_at=received_at(request))
    return _summary(run)


@router.delete("runs/{int:number}/evidence", response=PracticeSummary)
def detach_run(request: HttpRequest, number: int) -> dict[str, Any]:
    run = _find_run(request, number)
    free_evidence.attach(person_of(request), run, attached=False, received_at=received_at(request))
    return _summary(run)


def _find_problem(person: Person, event: Event, name: str | None) -> Problem | None:
    problems = practice.problems_for(person, event)
    found = next((problem for problem in problems if name in (None, "", problem.name)), None)
    if name and found is None:
        names = ", ".join(problem.name for problem in problems) or "none"
        raise HttpError(404, f"The event has no open problem called {name}. It has: {names}.")
    return found


def _find_run(request: HttpRequest, number: int) -> PracticeRun:
    run = practice.visible_to(person_of(request)).filter(pk=number).first()
    if run is None:
        raise HttpError(404, f"You have no practice run {number}.")
    return run


def _summary(run: PracticeRun) -> dict[str, Any]:
    plain = ("id", "file_name", "sha256", "count", "arguments", "exit_status", "seconds", "uses_quota")
    return {name: getattr(run, name) for name in plain} | {
        "team": run.team.name,
        "untimed": run.untimed,
        "problem": run.problem.name if run.problem else None,
        "input": run.input_kind or None,
        "case": run.case_name or None,
        "check": run.is_checked,
        "instrument": run.instrument or None,
        "verdict": run.verdict or None,
        "sites": run.site_names,
        "type": run.job_type,
        "nodes": run.node_count,
        "site_nodes": list(run.nodes_by_site.values()),
        "deal": run.deal,
        "state": run.stage.value,
        "finished": run.is_finished,
        "evidence": run.attached_at is not None,
        "received_at": run.received_at,
        "url": mail.link(run.get_absolute_url()),
    }


def _detail(run: PracticeRun, offset: int = 0) -> dict[str, Any]:
    piece = practice_output.text(run, offset)
    plain = ("environment", "time_limit", "memory_mb", "measured", "build_log", "checker_message")
    return {
        **_summary(run),
        **{name: getattr(run, name) for name in plain},
        "detail": jobs.progress(run),
        "profile": profiles.of(run),
        "output": piece.text,
        "next_offset": piece.next_offset,
        "notes": [],
    }
