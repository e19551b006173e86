"""Judging the free routine. A juror's routes show no other juror's score."""

from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Router
from ninja.errors import HttpError
from pydantic import Field

from accounts.core.exports import XLSX_TYPE, table_response
from accounts.models import Event
from accounts.people.permissions import is_juror, person_of
from portal.api.bodies import Body, Id, fields_of, filled, optional
from portal.api.common import CSV, NO_CONTENT, ORGANISERS, Output, Page, at, find_event, paged, sends
from portal.api.contest.free_routine import FreeEntryContent, FreeEntrySummary, FreeResult, content_of
from portal.contest.free import jury, rubrics, scoreboard
from portal.contest.free.forms import ConflictForm, OwnConflictForm, ScoreForm
from portal.contest.models import FreeEntry, JuryConflict
from portal.contest.results import free_exports

router = Router(tags=["jury"])


class MarkRecord(Output):
    criterion: int = at("criterion_id")
    points: int


class MarkChangeRecord(Output):
    changed_at: datetime
    marker: str = at("marker.name")
    summary: str
    reason: str


class ScoreSheet(Output):
    """`state` is counts, missing, incomplete, conflict or not_a_juror."""

    juror_id: int = at("juror.pk")
    juror: str = at("juror.name")
    state: str
    score: float | None
    outdated: bool = at("is_outdated")
    marks: list[MarkRecord] = at("given.marks", [])
    feedback: str = at("given.feedback", "")
    changes: list[MarkChangeRecord] = at("given.changes", [])


class JuryEntry(Output):
    entry: FreeEntrySummary
    sheet: ScoreSheet


class JuryEntries(Page):
    entries: list[JuryEntry]
    left: int


class JuryEntryContent(FreeEntryContent):
    sheet: ScoreSheet


class NewMark(Body):
    criterion: Id
    points: int


class NewScore(Body):
    marks: list[NewMark] = Field(max_length=rubrics.MAX_CRITERIA)
    feedback: str = optional()
    reason: str = optional()

    def fill(self, form: ScoreForm) -> ScoreForm:
        if sorted(mark.criterion for mark in self.marks) != (wanted := [each.pk for each in form.criteria]):
            raise HttpError(422, f"marks: Give one for each of the criteria {', '.join(map(str, wanted))}.")
        return filled(form, self.given() | {f"mark_{mark.criterion}": mark.points for mark in self.marks})


@fields_of(OwnConflictForm)
class OwnConflict(Body):
    pass


class NewConflict(OwnConflict):
    juror: Id
    team: Id


class ConflictRecord(Output):
    id: int
    juror_id: int
    team_id: int
    reason: str


class ConflictList(Page):
    conflicts: list[ConflictRecord]


class FreeEntryList(Page):
    entries: list[FreeEntrySummary]


class ScoredEntry(FreeEntryContent):
    """`result` and `sheets` are null for an organiser on the jury who has scores left to give."""

    result: FreeResult | None
    sheets: list[ScoreSheet] | None


class JurorProgress(Output):
    juror_id: int
    juror: str
    left: int


class JuryProgress(Output):
    published_at: datetime | None
    cautions: list[str]
    jurors: list[JurorProgress]


class FreePublication(Body):
    despite_cautions: bool = False


@router.get("jury/entries", response=JuryEntries)
def list_entries_to_score(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    results, juror = scoreboard.of(_juried(request, event)), person_of(request)
    rows = [{"entry": entry, "sheet": sheet} for entry, sheet in results.sheets_of(juror)]
    found = paged("entries", rows, page)
    given = [row["sheet"].given for row in found["entries"] if row["sheet"].given]
    prefetch_related_objects(given, "marks", "changes__marker")
    return found | {"left": results.left_for(juror)}


@router.get("jury/entries/{int:number}", response=JuryEntryContent)
def get_entry_to_score(request: HttpRequest, number: int, event: str | None = None) -> dict[str, Any]:
    return _with_own_sheet(request, _to_score(request, event, number))


@router.put("jury/entries/{int:number}/score", response=JuryEntryContent)
def score_entry(request: HttpRequest, number: int, body: NewScore, event: str | None = None) -> Any:
    """One mark for each criterion of `free`. A change needs a `reason`. Omitted feedback stays."""
    entry, juror = _to_score(request, event, number), person_of(request)
    form = ScoreForm(criteria=rubrics.of(entry.team.event), given=entry.scores.filter(juror=juror).first())
    jury.score(juror, entry, *body.fill(form).sheet())
    return _with_own_sheet(request, entry)


@router.post("jury/entries/{int:number}/conflict", response=NO_CONTENT)
def declare_my_conflict(
    request: HttpRequest, number: int, body: OwnConflict, event: str | None = None
) -> None:
    entry = get_object_or_404(jury.entries_to_score(_juried(request, event)), pk=number)
    juror = person_of(request)
    jury.declare_conflict(juror, entry.team, filled(OwnConflictForm(), body).cleaned_data["reason"], juror)


@router.get("free/entries", response=FreeEntryList, auth=ORGANISERS)
def list_free_entries(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    rows = FreeEntry.objects.filter(team__event=find_event(event)).select_related("team")
    return paged("entries", rows, page)


@router.get("free/entries/{int:number}", response=ScoredEntry, auth=ORGANISERS)
def get_free_entry(request: HttpRequest, number: int) -> dict[str, Any]:
    entry = get_object_or_404(FreeEntry, pk=number)
    results, reply = scoreboard.of(entry.team.event), content_of(entry, with_history=True)
    if not results.shows_scores_to(person_of(request)):
        return reply | {"result": None, "sheets": None}
    row = next((row for row in results.rows if row.entry == entry), None)
    return reply | {"result": row, "sheets": row.sheets if row else []}


@router.get("free/progress", response=JuryProgress, auth=ORGANISERS)
def get_jury_progress(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    return _progress(find_event(event))


@router.get("free/conflicts", response=ConflictList, auth=ORGANISERS)
def list_conflicts(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    return paged("conflicts", JuryConflict.objects.filter(team__event=find_event(event)), page)


@router.post("free/conflicts", response=ConflictRecord, auth=ORGANISERS)
def declare_conflict(request: HttpRequest, body: NewConflict, event: str | None = None) -> JuryConflict:
    data = filled(ConflictForm(event=find_event(event)), body).cleaned_data
    jury.declare_conflict(**data, actor=person_of(request))
    return JuryConflict.objects.get(juror=body.juror, team=body.team)


@router.delete("free/conflicts/{int:number}", response=NO_CONTENT, auth=ORGANISERS)
def lift_conflict(request: HttpRequest, number: int) -> None:
    jury.lift_conflict(get_object_or_404(JuryConflict, pk=number), person_of(request))


@router.post("free/publish", response=JuryProgress, auth=ORGANISERS)
def publish_free_board(request: HttpRequest, body: FreePublication, event: str | None = None) -> Any:
    scoreboard.publish(found := find_event(event), person_of(request), **body.model_dump())
    return _progress(found)


@router.post("free/withdraw", response=JuryProgress, auth=ORGANISERS)
def withdraw_free_board(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    scoreboard.withdraw(found := find_event(event), person_of(request))
    return _progress(found)


@router.get("free/people.csv", auth=ORGANISERS, openapi_extra=CSV)
def export_free_grading(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    return table_response(request, free_exports.people_table(person_of(request), find_event(event)))


@router.get("free/people.xlsx", auth=ORGANISERS, openapi_extra=sends(XLSX_TYPE))
def export_free_grading_workbook(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    """Unlike CSV, it keeps a spreadsheet from reading student ids as numbers."""
    return table_response(request, free_exports.people_table(person_of(request), find_event(event)))


@router.get("free/scores.csv", auth=ORGANISERS, openapi_extra=CSV)
def export_jury_scores(request: HttpRequest, event: str | None = None) -> HttpResponseBase:
    return table_response(request, free_exports.scores_table(person_of(request), find_event(event)))


def _juried(request: HttpRequest, slug: str | None) -> Event:
    event = find_event(slug)
    if not is_juror(person_of(request), event):
        raise PermissionDenied("This is for the event's jurors.")
    return event


def _to_score(request: HttpRequest, slug: str | None, number: int) -> FreeEntry:
    entry = get_object_or_404(jury.entries_to_score(_juried(request, slug)), pk=number)
    if not jury.may_score(person_of(request), entry):
        raise PermissionDenied(
            f"You have a conflict with {entry.team}, so you can't open or score its entry."
        )
    return entry


def _with_own_sheet(request: HttpRequest, entry: FreeEntry) -> dict[str, Any]:
    sheets = dict(scoreboard.of(entry.team.event).sheets_of(person_of(request)))
    return content_of(entry, with_history=False) | {"sheet": sheets[entry]}


def _progress(event: Event) -> dict[str, Any]:
    results = scoreboard.of(event)
    return {
        "published_at": results.routine.published_at,
        "cautions": scoreboard.cautions(results),
        "jurors": [
            {"juror_id": juror.pk, "juror": str(juror), "left": results.left_for(juror)}
            for juror in results.jurors
        ],
    }
