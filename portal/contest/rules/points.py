"""Changing a problem's rules for points. Points are never stored, so a change holds for every entry."""

from django.db import transaction

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Person
from portal.contest.formats import points_checks, points_words
from portal.contest.formats.points import Scheme
from portal.contest.formats.scoring import Scoring
from portal.contest.models import PointsScheme, Problem, Rejudge
from portal.contest.rules import locks


def check(problem: Problem, scheme: Scheme) -> None:
    """Refuse what can't be reached. A rule that is in use already doesn't stand in the way of a change."""
    kept = PointsScheme.of(problem)
    if found := _mistakes(problem, problem.package_file, scheme, kept):
        raise Refused(found)
    coming = problem.rejudges.filter(state=Rejudge.State.OPEN).exclude(package_file=problem.package_file)
    if (rejudge := coming.first()) and (found := _mistakes(problem, rejudge.package_file, scheme, kept)):
        raise Refused(f"That doesn't fit the package that the open rejudge brings in. {found}")


def require_fit(problem: Problem, package_file: str) -> None:
    """Call this under the problem's lock, before it gets another package."""
    if package_file == problem.package_file:
        return
    if found := _mistakes(problem, package_file, PointsScheme.of(problem), Scheme()):
        raise Refused(f"The problem's points don't fit that package, so change them first. {found}")


@transaction.atomic
def change(problem: Problem, scheme: Scheme, actor: Person | None) -> None:
    locks.lock(problem)
    if scheme == PointsScheme.of(problem):
        return
    locks.require_unpublished(problem.event)
    check(problem, scheme)
    _store(problem, scheme)
    scoring = Scoring.of(problem.package.manifest)
    said = " ".join(points_words.rule_in_words(rule, scoring) for rule in scheme.rules) or "No points."
    audit.record(actor, "points.changed", f"{problem.name}: {said}", event=problem.event)


def copy(source: Problem, problem: Problem) -> None:
    """For a problem that has the same package."""
    _store(problem, PointsScheme.of(source))


def _store(problem: Problem, scheme: Scheme) -> None:
    if scheme:
        PointsScheme.objects.update_or_create(problem=problem, defaults={"stored": scheme.stored()})
    else:
        PointsScheme.objects.filter(problem=problem).delete()


def _mistakes(problem: Problem, package_file: str, scheme: Scheme, kept: Scheme) -> str:
    if not scheme:
        return ""
    manifest = Problem(package_file=package_file).package.manifest
    versions = problem.versions.filter(package_file=package_file)
    # A version that needs validation takes no entry until it has passed.
    is_validated = (
        versions.filter(needs_validation=True).exists()
        or versions.filter(validations__site=problem.site_id, validations__has_passed=True).exists()
    )
    found = [
        f"Rule {number}: {mistake}" if len(scheme.rules) > 1 else mistake
        for number, rule in enumerate(scheme.rules, 1)
        if rule not in kept.rules
        for mistake in points_checks.of_rule(rule, manifest, is_validated=is_validated)
    ]
    return " ".join([*found, *points_checks.of_scheme(scheme, manifest)])
