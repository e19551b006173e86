"""An event's problems: their versions, their site, and whether they are open."""

import io
from collections.abc import Callable
from datetime import datetime

from django.db import transaction
from django.db.models import Max

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person
from portal.contest.formats.problems.manifests import Case
from portal.contest.formats.problems.packages import Package
from portal.contest.judging import measuring, rejudging, validating
from portal.contest.models import Problem, ProblemVersion, Rejudge, Validation, storage
from portal.contest.rules import locks, points
from testbed.jobs import support
from testbed.models import Site
from testbed.schedulers.shapes import Shape


def add(event: Event, package: Package, actor: Person | None) -> Problem:
    """Add a package that is known to work, such as a bundled one. It is open at once."""
    package_file = storage.store(package.to_zip())
    with transaction.atomic():
        problem = event.problems.create(
            name=package.name, title=package.title, package_file=package_file, is_open=True
        )
        _add_version(problem, 1, package, package_file, needs_validation=False)
        audit.record(actor, "problem.added", f"{package.name} {package.digest}", event=event)
    return problem


def upload(event: Event, package: Package, actor: Person) -> ProblemVersion:
    """Add a closed problem, or a version of the one with that name, and start to validate it."""
    package_file = storage.Incoming.of(io.BytesIO(package.to_zip())).store()
    with transaction.atomic():
        problem, is_new = event.problems.get_or_create(
            name=package.name, defaults={"title": package.title, "package_file": package_file}
        )
        locks.lock(problem)
        version = problem.versions.filter(digest=package.digest).first()
        if version is None:
            last = problem.versions.aggregate(last=Max("number"))["last"] or 0
            version = _add_version(problem, last + 1, package, package_file)
            action = "problem.added" if is_new else "problem.version_added"
            audit.record(actor, action, f"{package.name} {package.digest}", event=event)
        if site := suggested_site(event, package.job_shape, current=problem.site):
            validate(version, site, actor)
        elif _is_draft(problem):
            _put_in_use(version, None, actor)
    return version


def suggested_site(event: Event, shape: Shape | None = None, current: Site | None = None) -> Site | None:
    """Choose a site that can run the shape: preferably the current one, else healthy, then verified."""
    wanted = shape or Shape()

    def merit(site: Site) -> tuple[bool, ...]:
        return (
            site == current,
            site.health.takes_runs,
            support.of(site).finding(wanted).state == support.WORKS,
        )

    return max((site for site in _sites(event) if support.can_run(site, wanted)), key=merit, default=None)


@transaction.atomic
def validate(version: ProblemVersion, site: Site, actor: Person) -> Validation:
    """Start a validation. A closed problem with no entries switches to this version and site at once."""
    problem = version.problem
    locks.lock(problem)
    if not problem.event.sites.contactable().filter(pk=site.pk).exists():
        raise Refused(f"{site} is not one of this event's connected sites.")
    support.require(site, version.package.job_shape, among=_sites(problem.event))
    if _is_draft(problem):
        _put_in_use(version, site, actor)
    return validating.start(version, site)


@transaction.atomic
def switch(validation: Validation, actor: Person) -> Rejudge | None:
    """Use a validated version and site. If there are entries, start and return the rejudge that switches."""
    version, problem = validation.version, validation.version.problem
    locks.lock(problem)
    if not validation.has_passed:
        raise Refused(f"{version} has not passed validation on {validation.site}.")
    if validation.is_in_use:
        return None
    support.require(validation.site, version.package.job_shape, among=_sites(problem.event))
    if problem.submissions.exists():
        return rejudging.begin(problem, actor, package_file=version.package_file, site=validation.site)
    _put_in_use(version, validation.site, actor)
    return None


def cases(problem: Problem) -> list[tuple[Case, float | None]]:
    """Each case of the version in use, with the reference's median once it has passed validation."""
    passed = Validation.objects.filter(
        version__problem=problem,
        version__package_file=problem.package_file,
        site=problem.site_id,
        has_passed=True,
    ).first()
    times = passed.case_seconds if passed else {}
    return [(case, times.get(case.name)) for case in problem.package.manifest.cases]


def why_cannot_open(problem: Problem) -> str:
    version = problem.versions.get(package_file=problem.package_file)
    if not version.needs_validation:
        return ""
    validation = version.validations.filter(site=problem.site).first() if problem.site else None
    if validation is None:
        shape, sites = version.package.job_shape, _sites(problem.event)
        if sites and not any(support.can_run(site, shape) for site in sites):
            return f"None of this event's sites can run {shape}."
        return f"{version} has to be validated on the board's site first."
    if validation.has_passed:
        return ""
    return f"{version} {'failed validation' if validation.held else 'is being validated'} on {problem.site}."


@transaction.atomic
def open_(problem: Problem, actor: Person) -> None:
    locks.lock(problem)
    if reason := why_cannot_open(problem):
        raise Refused(reason)
    _set_open(problem, True, actor)


@transaction.atomic
def close(problem: Problem, actor: Person, *, hide: bool = False) -> None:
    """Take no more entries. It keeps its board, unless it is to be hidden or nobody has sent anything."""
    locks.lock(problem)
    has_work = problem.submissions.exists() or problem.reports.exists()
    is_hidden = not (problem.is_open or problem.keeps_board)
    _set_open(problem, False, actor, keeps_board=has_work and not (hide or is_hidden))


@transaction.atomic
def remove(problem: Problem, actor: Person) -> None:
    locks.lock(problem)
    _require_unpublished(problem)
    if problem.submissions.exists():
        raise Refused(f"“{problem}” has entries, so it stays. Close it, or hide it.")
    if problem.reports.exists():
        raise Refused(f"“{problem}” has reports, so it stays. Close it, or hide it.")
    measuring.cancel_runs(Validation.objects.filter(version__problem=problem))
    audit.record(actor, "problem.removed", problem.name, event=problem.event)
    problem.rejudges.all().delete()
    problem.delete()


@transaction.atomic
def copy(source: Problem, event: Event, actor: Person, moved: Callable[[datetime], datetime]) -> Problem:
    """Copy the version in use and the dates to another event. It is validated afresh, since sites change."""
    version = source.versions.get(package_file=source.package_file)
    site = event.sites.contactable().filter(pk=source.site.pk).first() if source.site else None
    site = site if site and support.can_run(site, version.package.job_shape) else None
    problem = event.problems.create(
        name=source.name,
        title=source.title,
        package_file=source.package_file,
        site=site,
        is_open=(source.is_open or source.keeps_board) and not version.needs_validation,
        opens_at=source.opens_at and moved(source.opens_at),
        due_at=source.due_at and moved(source.due_at),
        late_until=source.late_until and moved(source.late_until),
    )
    first = problem.versions.create(
        number=1,
        package_file=version.package_file,
        digest=version.digest,
        data_checksums=version.data_checksums,
        needs_validation=version.needs_validation,
    )
    audit.record(actor, "problem.added", f"{problem.name} {version.digest}", event=event)
    if site and first.needs_validation:
        validating.start(first, site)
    return problem


def _add_version(
    problem: Problem, number: int, package: Package, package_file: str, *, needs_validation: bool = True
) -> ProblemVersion:
    return problem.versions.create(
        number=number,
        package_file=package_file,
        digest=package.digest,
        data_checksums=[data.sha256 for data in package.manifest.data],
        needs_validation=needs_validation,
    )


def _sites(event: Event) -> list[Site]:
    return list(event.sites.contactable().select_related("health"))


def _is_draft(problem: Problem) -> bool:
    return Problem.objects.filter(pk=problem.pk, is_open=False, submissions=None).exists()


def _require_unpublished(problem: Problem) -> None:
    """Published results cover the problems that aren't hidden, so these must not change afterwards."""
    if problem.is_open or problem.keeps_board:
        locks.require_unpublished(problem.event)


def _put_in_use(version: ProblemVersion, site: Site | None, actor: Person) -> None:
    problem = version.problem
    if version.is_in_use and problem.site == site:
        return
    _require_unpublished(problem)
    points.require_fit(problem, version.package_file)
    for rejudge in problem.rejudges.filter(state=Rejudge.State.OPEN):  # Applying it would undo the switch.
        rejudging.discard(rejudge, actor)
    problem.package_file, problem.title, problem.site = version.package_file, version.package.title, site
    problem.save(update_fields=["package_file", "title", "site"])
    detail = f"{problem.name}: version {version.number} on {site or 'no site'}"
    audit.record(actor, "problem.switched", detail, event=problem.event)


def _set_open(problem: Problem, is_open: bool, actor: Person, *, keeps_board: bool = False) -> None:
    if (problem.is_open, problem.keeps_board) != (is_open, keeps_board):
        locks.require_unpublished(problem.event)
        problem.is_open, problem.keeps_board = is_open, keeps_board
        problem.save(update_fields=["is_open", "keeps_board"])
        action = "problem.opened" if is_open else "problem.closed"
        detail = problem.name if is_open or keeps_board else f"{problem.name}, hidden"
        audit.record(actor, action, detail, event=problem.event)
