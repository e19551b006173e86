"""The free routine's rules and board, and a team's own entry."""

from datetime import datetime
from typing import Any

from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponseBase
from ninja import File, Form, Router, UploadedFile
from ninja.errors import HttpError
from pydantic import Field

from accounts.core.arrival import received_at
from accounts.core.exports import download, table_response
from accounts.models import Event
from accounts.people.permissions import person_of, registration_of, visitor
from portal.api.bodies import Body, Id, checked, fields_of, filled, optional
from portal.api.common import ANYONE, CSV, FILE, NO_CONTENT, ORGANISERS, Output, at, find_event
from portal.contest.free import entries, evidence, jury, rubrics, scoreboard
from portal.contest.free.forms import CriterionForm, DeadlinesForm, FreeEntryForm
from portal.contest.models import Criterion, FreeEntry, FreeRoutine, storage
from portal.contest.models.practice import PracticeRun
from portal.contest.practice import output
from portal.contest.results import free_exports
from portal.contest.rules.visibility import Audience

router = Router(tags=["free routine"])


class CriterionRecord(Output):
    id: int
    name: str
    description: str
    weight: int


@fields_of(DeadlinesForm)
class FreeRules(Output):
    """`extended_until` is your team's extension, which replaces each deadline that is earlier."""

    extended_until: datetime | None
    published_at: datetime | None
    rubric: list[CriterionRecord]


@fields_of(DeadlinesForm)
class FreeDeadlinesChange(Body):
    pass


class CriterionChange(Body):
    """With its `id`, a criterion keeps the marks already given."""

    id: Id = optional()
    name: str = Field(pattern=r"\S")
    description: str = ""
    weight: int


class NewRubric(Body):
    rubric: list[CriterionChange] = Field(max_length=rubrics.MAX_CRITERIA)

    def criteria(self) -> list[Criterion]:
        rows = [filled(CriterionForm(), each.given() | {"key": each.id}) for each in self.rubric]
        return [each for row in rows if (each := row.criterion())]


class FreeFileRecord(Output):
    id: int
    kind: str
    name: str
    size: int
    sha256: str
    received_at: datetime
    current: bool = at("is_current")


class FreeEntrySummary(Output):
    id: int
    team_id: int
    team: str = at("team.name")
    title: str
    has_report: bool
    changed_at: datetime


class EvidenceRun(Output):
    """A practice run that the team chose. Its time is one measurement, and its output was not checked."""

    id: int
    file_name: str
    seconds: float | None
    sites: list[str]
    shape: str = at("shape_in_words")

    @staticmethod
    def resolve_sites(run: PracticeRun) -> list[str]:
        return list(run.measured.get("sites") or run.site_names)


class FreeEntryContent(Output):
    entry: FreeEntrySummary
    abstract: str
    files: list[FreeFileRecord]
    evidence: list[EvidenceRun]


class FreeResult(Output):
    """`means` follows the rubric's criteria that have a weight."""

    rank: int | None
    tied: bool = at("is_tied")
    score: float | None
    means: list[float]
    feedback: list[str]


class OwnFreeEntry(FreeEntryContent):
    result: FreeResult | None


class FreeBoardCriterion(Output):
    name: str
    weight: int


class FreeBoardRow(Output):
    rank: int
    team: str
    title: str
    score: float
    tied: bool
    sample: bool
    means: list[float]


class FreeBoard(Output):
    event: str
    published_at: datetime | None
    rubric: list[FreeBoardCriterion]
    rows: list[FreeBoardRow]


def content_of(entry: FreeEntry, *, with_history: bool) -> dict[str, Any]:
    files = entry.files.all() if with_history else entry.files.filter(is_current=True)
    return {"entry": entry, "abstract": entry.abstract, "files": files, "evidence": evidence.of(entry)}


@router.get("free", response=FreeRules, auth=ANYONE)
def get_free_rules(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    return _rules(request, find_event(event))


@router.patch("free", response=FreeRules, auth=ORGANISERS)
def change_free_deadlines(request: HttpRequest, body: FreeDeadlinesChange, event: str | None = None) -> Any:
    found = find_event(event)
    form = filled(DeadlinesForm(initial=_rules(request, found)), body)
    entries.set_deadlines(found, person_of(request), **form.cleaned_data)
    return _rules(request, found)


@router.put("free/rubric", response=FreeRules, auth=ORGANISERS)
def replace_rubric(request: HttpRequest, body: NewRubric, event: str | None = None) -> dict[str, Any]:
    found = find_event(event)
    rubrics.replace(found, body.criteria(), person_of(request))
    return _rules(request, found)


@router.get("free/board", response=FreeBoard, auth=ANYONE)
def get_free_board(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    """For organisers until it is published, and then for whoever sees the boards."""
    return free_exports.board_json(visitor(request), Audience.requested(request, find_event(event)))


@router.get("free/board.csv", auth=ANYONE, openapi_extra=CSV)
def export_free_board(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    audience = Audience.requested(request, find_event(event))
    return table_response(request, free_exports.board_table(visitor(request), audience))


@router.get("me/free-entry", response=OwnFreeEntry)
def get_my_free_entry(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    """`result` comes with publication."""
    entry = entries.entry_of(person_of(request), find_event(event))
    if entry is None:
        raise HttpError(404, "Your team has no free-routine entry.")
    result = None
    if FreeRoutine.of(entry.team.event).published_at:
        result = next((row for row in scoreboard.of(entry.team.event).ranked if row.entry == entry), None)
    return content_of(entry, with_history=True) | {"result": result}


@router.post("me/free-entry", response=OwnFreeEntry)
def save_my_free_entry(
    request: HttpRequest,
    event: str | None = None,
    title: Form[str | None] = None,
    abstract: Form[str | None] = None,
    proposal: File[UploadedFile | None] = None,
    report: File[UploadedFile | None] = None,
    code: File[UploadedFile | None] = None,
    figures: File[list[UploadedFile] | None] = None,
) -> dict[str, Any]:
    """The first time needs a title and an abstract. Later, what is left out stays."""
    found = find_event(event)
    earlier = entries.entry_of(person_of(request), found)
    texts = {"title": earlier.title, "abstract": earlier.abstract} if earlier else {}
    texts |= {name: text for name, text in (("title", title), ("abstract", abstract)) if text is not None}
    form = checked(FreeEntryForm(texts, request.FILES))
    entry = entries.submit(person_of(request), found, received_at=received_at(request), **form.cleaned_data)
    return content_of(entry, with_history=True) | {"result": None}


@router.get("free/files/{int:number}", openapi_extra=FILE)
def download_free_file(request: HttpRequest, number: int) -> HttpResponseBase:
    """A file of a free entry or a report. For the team, the organisers and those who may mark it."""
    file = jury.readable_file(person_of(request), number)
    return storage.download(file.sha256, file.name)


@router.delete("free/files/{int:number}", response=NO_CONTENT)
def take_out_a_figure(request: HttpRequest, number: int) -> None:
    person = person_of(request)
    entries.take_out(person, jury.readable_file(person, number), received_at(request))


@router.get("runs/{int:number}/source", tags=["practice"], openapi_extra=FILE)
def download_run_source(request: HttpRequest, number: int) -> HttpResponseBase:
    """For jurors too, if the run is evidence."""
    run = evidence.readable_run(person_of(request), number)
    return storage.download(run.sha256, run.file_name)


@router.get("runs/{int:number}/output", tags=["practice"], openapi_extra=FILE)
def download_run_output(request: HttpRequest, number: int) -> HttpResponseBase:
    """For jurors too, if the run is evidence."""
    run = evidence.readable_run(person_of(request), number)
    return download(f"run-{number}-output.txt", output.output(run))


def _rules(request: HttpRequest, event: Event) -> dict[str, Any]:
    routine, sees_all = FreeRoutine.of(event), getattr(request.user, "is_organiser", False)
    registration = registration_of(visitor(request), event)
    extension = routine.extension_of(registration.team if registration else None)
    return model_to_dict(routine) | {
        "extended_until": extension and extension.closes_at,
        "rubric": event.criteria.filter(problem=None) if sees_all else rubrics.of(event),
    }
