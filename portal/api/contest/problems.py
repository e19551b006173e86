"""Reading problems, and adding, validating and opening them."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import File, Router, UploadedFile
from ninja.errors import HttpError

from accounts.core.exports import download
from accounts.people.permissions import person_of, visitor
from portal.api.bodies import Body, Id, checked, fields_of, filled, optional
from portal.api.common import ANYONE, NO_CONTENT, ORGANISERS, ZIP, Output, Page, at, find_event, paged
from portal.contest.boards import late_notices
from portal.contest.formats import kits
from portal.contest.formats.problems import packages
from portal.contest.judging import like_sites, validating
from portal.contest.models import Problem, Rejudge, Validation, storage
from portal.contest.organising import problems
from portal.contest.organising.forms import PackageForm, ValidationForm
from portal.contest.rules import phases, schedule
from portal.contest.rules.forms import DatesForm
from portal.contest.rules.visibility import Audience, readable_problem

router = Router(tags=["problems"], auth=ORGANISERS)


@fields_of(DatesForm)
class ProblemSummary(Output):
    name: str
    title: str
    open: bool = at("is_open")


class ProblemList(Page):
    problems: list[ProblemSummary]


class EntryWindow(Output):
    """Your team's. An entry is late from `due_at`, and refused from `closes_at`. Null means no quota."""

    phase: str | None = at("phase.kind", None)
    due_at: datetime = at("dates.due_at")
    closes_at: datetime
    days_late: int
    left: int | None
    left_today: int | None


class ProblemCase(Output):
    """A problem that lists no cases has one, with an empty name. `reference_seconds` is from validation."""

    name: str
    input: str | None
    data_set: str | None
    count: int
    nodes: int
    cpus: int
    gpus: int
    limit_seconds: float
    memory_mb: int
    work: float | None
    weight: float
    reference_seconds: float | None


@fields_of(DatesForm)
class ProblemStatement(Output):
    """`obstacle` says why you can't enter now, if so, and `late_notice` what a late entry would cost."""

    name: str
    title: str
    statement: str
    cases: list[ProblemCase]
    window: EntryWindow | None
    late_notice: str
    obstacle: str


class PackageVersion(Output):
    number: int
    digest: str
    added_at: datetime
    in_use: bool = at("is_in_use")


class ValidationRecord(Output):
    id: int
    version: int = at("version.number")
    site: str = at("site.name")
    running: bool = at("is_running")
    passed: bool = at("has_passed")
    in_use: bool = at("is_in_use")
    note: str
    log: str = at("fault_log")

    @staticmethod
    def resolve_note(validation: Validation) -> str:
        return validating.note(validation)


class OtherSite(Output):
    """A site that has been compared with the board's, so that it might judge entries too."""

    site: str
    state: str  # testing, agrees or differs.
    in_use: bool
    finding: str


class ProblemSetup(ProblemSummary):
    """`obstacle` says why it can't be opened, if so."""

    keeps_board: bool
    site: str | None = at("site.name", None)
    obstacle: str
    cases: list[ProblemCase]
    versions: list[PackageVersion]
    validations: list[ValidationRecord]
    other_sites: list[OtherSite]
    open_rejudge: int | None

    @staticmethod
    def resolve_obstacle(problem: Problem) -> str:
        return problems.why_cannot_open(problem)

    @staticmethod
    def resolve_cases(problem: Problem) -> list[dict[str, Any]]:
        return _cases(problem)

    @staticmethod
    def resolve_validations(problem: Problem) -> list[Validation]:
        rows = Validation.objects.filter(version__problem=problem)
        return list(rows.select_related("version__problem", "site", "run"))

    @staticmethod
    def resolve_other_sites(problem: Problem) -> list[OtherSite]:
        return [
            OtherSite(site=row.site.name, state=row.state, in_use=is_used, finding=row.finding)
            for row, is_used in like_sites.shown(problem)
        ]

    @staticmethod
    def resolve_open_rejudge(problem: Problem) -> int | None:
        return problem.rejudges.filter(state=Rejudge.State.OPEN).values_list("pk", flat=True).first()


@fields_of(DatesForm, partial=True)
class ProblemChange(Body):
    """A date that is null goes back to the event's."""


class NewValidation(Body):
    """By default the newest version, on the problem's site."""

    version: Id = optional()
    site: str = optional()


class BundledProblem(Output):
    name: str
    title: str


class BundledProblems(Output):
    problems: list[BundledProblem]


def find_problem(slug: str | None, name: str) -> Problem:
    """For organisers, who see closed problems too."""
    return get_object_or_404(find_event(slug).problems, name=name)


@router.get("problems", response=ProblemList, auth=ANYONE)
def list_problems(request: HttpRequest, event: str | None = None, page: int = 1) -> dict[str, Any]:
    audience = Audience.of(visitor(request), find_event(event))
    return paged("problems", audience.problems(), page)


@router.post("problems", response=ProblemSetup)
def upload_problem(request: HttpRequest, file: File[UploadedFile], event: str | None = None) -> Problem:
    """A package adds a closed problem, or a version of the one with its name. Validation starts at once."""
    package = checked(PackageForm({}, {"package": file})).cleaned_data["package"]
    return _upload(request, event, package)


@router.get("bundled-problems", response=BundledProblems)
def list_bundled_problems(request: HttpRequest) -> dict[str, Any]:
    return {"problems": list(packages.bundled().values())}


@router.post("bundled-problems/{name}", response=ProblemSetup)
def add_bundled_problem(request: HttpRequest, name: str, event: str | None = None) -> Problem:
    bundled = packages.bundled()
    if name not in bundled:
        raise HttpError(404, f"No bundled problem is called {name}. There are: {', '.join(bundled)}.")
    return _upload(request, event, bundled[name])


@router.get("problems/{name}", response=ProblemStatement, auth=ANYONE)
def get_problem(request: HttpRequest, name: str, event: str | None = None) -> dict[str, Any]:
    """The statement in Markdown, and your team's deadline and entries left."""
    problem = readable_problem(visitor(request), find_event(event), name)
    reply: dict[str, Any] = {
        "name": problem.name,
        "title": problem.title,
        "statement": problem.package.statement,
    }
    reply |= {field: getattr(problem, field) for field in DatesForm.base_fields}
    window, obstacle = phases.admission(visitor(request), problem)
    audience = Audience.of(visitor(request), problem.event)
    reply["late_notice"] = late_notices.before_sending(audience, problem, window)
    return reply | {"cases": _cases(problem), "window": window, "obstacle": obstacle}


@router.patch("problems/{name}", response=ProblemSetup)
def change_problem(request: HttpRequest, name: str, body: ProblemChange, event: str | None = None) -> Problem:
    problem = find_problem(event, name)
    dates = filled(DatesForm(None, problem), body).cleaned_data
    try:
        schedule.set_dates(problem, person_of(request), **{field: dates[field] for field in body.given()})
    except schedule.Contradiction as refusal:
        raise HttpError(422, f"{refusal.field}: {refusal}") from refusal
    return problem


@router.delete("problems/{name}", response=NO_CONTENT)
def remove_problem(request: HttpRequest, name: str, event: str | None = None) -> None:
    problems.remove(find_problem(event, name), person_of(request))


@router.get("problems/{name}/kit", auth=ANYONE, openapi_extra=ZIP)
def download_starter_kit(request: HttpRequest, name: str, event: str | None = None) -> HttpResponseBase:
    package = readable_problem(visitor(request), find_event(event), name).package
    return download(f"{name}-kit.zip", kits.starter_kit(package), "application/zip")


@router.get("problems/{name}/setup", response=ProblemSetup)
def get_problem_setup(request: HttpRequest, name: str, event: str | None = None) -> Problem:
    return find_problem(event, name)


@router.get("problems/{name}/versions/{int:number}", openapi_extra=ZIP)
def download_package(
    request: HttpRequest, name: str, number: int, event: str | None = None
) -> HttpResponseBase:
    version = get_object_or_404(find_problem(event, name).versions, number=number)
    return storage.download(version.package_file, f"{name}-{number}.zip")


@router.post("problems/{name}/validations", response=ValidationRecord)
def validate_problem(
    request: HttpRequest, name: str, body: NewValidation, event: str | None = None
) -> Validation:
    problem = find_problem(event, name)
    form = ValidationForm(problem=problem)
    form.initial = {"version": problem.versions.first()}
    return problems.validate(**filled(form, body, site="name").cleaned_data, actor=person_of(request))


@router.post("problems/{name}/validations/{int:number}/use", response=ProblemSetup)
def use_validated_version(request: HttpRequest, name: str, number: int, event: str | None = None) -> Problem:
    """If there are entries, this starts a rejudge, `open_rejudge`, and takes effect when that is applied."""
    validation = get_object_or_404(Validation, version__problem=find_problem(event, name), pk=number)
    problems.switch(validation, person_of(request))
    return find_problem(event, name)


@router.post("problems/{name}/open", response=ProblemSetup)
def open_problem(request: HttpRequest, name: str, event: str | None = None) -> Problem:
    problems.open_(find_problem(event, name), person_of(request))
    return find_problem(event, name)


@router.post("problems/{name}/close", response=ProblemSetup)
def close_problem(request: HttpRequest, name: str, event: str | None = None, hide: bool = False) -> Problem:
    """It keeps its statement and board, unless `hide` is true or it has no entries."""
    problems.close(find_problem(event, name), person_of(request), hide=hide)
    return find_problem(event, name)


def _cases(problem: Problem) -> list[dict[str, Any]]:
    return [
        {
            **{name: getattr(case, name) for name in ("name", "memory_mb", "work", "weight")},
            **{name: getattr(case.shape, name) for name in ("count", "nodes", "cpus", "gpus")},
            "input": case.input or None,
            "data_set": case.data.name if case.data else None,
            "limit_seconds": case.seconds,
            "reference_seconds": seconds,
        }
        for case, seconds in problems.cases(problem)
    ]


def _upload(request: HttpRequest, slug: str | None, package: packages.Package) -> Problem:
    problems.upload(find_event(slug), package, person_of(request))
    return find_problem(slug, package.name)
