"""What is marked, in the free routine or a problem's reports, and how much each part weighs."""

from collections.abc import Sequence

from django.db import transaction

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person
from portal.contest.free import entries
from portal.contest.models import Criterion, Problem
from portal.contest.models.reports import ReportRules
from portal.contest.rules import locks

MAX_CRITERIA = 12
DEFAULT = (
    ("Originality", "Is the idea new, and worth trying?", 25),
    ("Use of the grid", "Does it need the sites, and use them well?", 30),
    ("Results", "Does it work? Are the claims measured, and could others repeat them?", 30),
    ("Presentation", "Are the report, code and figures clear?", 15),
)
DEFAULT_FOR_REPORTS = (
    ("Approach", "Does it say what was tried, and why?", 35),
    ("Evidence", "Are the claims measured, and the results explained?", 45),
    ("Presentation", "Are the text and the figures clear?", 20),
)


def set_default(event: Event, problem: Problem | None = None) -> None:
    for name, description, weight in DEFAULT_FOR_REPORTS if problem else DEFAULT:
        event.criteria.create(problem=problem, name=name, description=description, weight=weight)


def copy(source: Event, event: Event) -> None:
    """Give a clone the rubrics, and what its problems ask of reports. Copy the problems first."""
    copies: dict[str, Problem] = {problem.name: problem for problem in event.problems.all()}
    for criterion in source.criteria.select_related("problem"):
        problem = copies[criterion.problem.name] if criterion.problem else None
        criterion.pk, criterion.event, criterion.problem = None, event, problem
        criterion.save(force_insert=True)
    for rules in ReportRules.objects.filter(problem__event=source).select_related("problem"):
        ReportRules.objects.create(
            problem=copies[rules.problem.name], points=rules.points, instructions=rules.instructions
        )


def of(event: Event, problem: Problem | None = None) -> list[Criterion]:
    """The criteria that count, for the problem's reports or else for the free routine."""
    return list(event.criteria.filter(problem=problem, weight__gt=0))


def shares(criteria: Sequence[Criterion]) -> list[tuple[Criterion, str]]:
    """Each criterion with its share of the score, such as "12.5%"."""
    total = sum(criterion.weight for criterion in criteria)
    return [(criterion, f"{100 * criterion.weight / total:.3g}%") for criterion in criteria]


@transaction.atomic
def replace(
    event: Event, criteria: Sequence[Criterion], actor: Person, problem: Problem | None = None
) -> None:
    """Replace the whole rubric. A criterion that has a primary key keeps the marks already given."""
    if problem:
        _lock_unreleased(problem)
    else:
        entries.lock_unpublished(event)
    stored = event.criteria.filter(problem=problem)
    if not any(criterion.weight for criterion in criteria):
        raise Refused("At least one criterion needs a weight above 0.")
    if len({criterion.name.casefold() for criterion in criteria}) < len(criteria):
        raise Refused("Two criteria have the same name.")
    kept = {criterion.pk for criterion in criteria if criterion.pk}
    if len(kept) < sum(bool(criterion.pk) for criterion in criteria):
        raise Refused("Two criteria have the same id.")
    if kept - set(stored.values_list("pk", flat=True)):
        raise Refused("The rubric has changed since you opened this page. Open it again.")
    dropped = stored.exclude(pk__in=kept)
    if marked := dropped.exclude(marks=None).first():
        raise Refused(f"Marks have been given for “{marked}”. To leave it out, set its weight to 0.")
    dropped.delete()
    for criterion in criteria:
        criterion.event, criterion.problem = event, problem
        criterion.save()
    detail = ", ".join(f"{criterion.name} {criterion.weight}" for criterion in criteria)
    audit.record(actor, "rubric.changed", f"{problem.name}: {detail}" if problem else detail, event=event)


def _lock_unreleased(problem: Problem) -> None:
    locks.lock(problem)
    locks.require_unpublished(problem.event)
    rules = ReportRules.objects.filter(problem=problem).first()
    if rules is None:
        raise Refused(f"“{problem}” asks for no report.")
    if rules.released_at:
        raise Refused("The marks are released. Withdraw them before you change the rubric.")
    rules.save()  # For the cached standing.
