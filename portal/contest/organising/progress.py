"""How far each participant has got in each problem, and mail to those who need a word."""

from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

from django.db import models, transaction
from django.db.models import Count, Q, QuerySet

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Registration
from accounts.people import listings
from portal.contest.boards import standing
from portal.contest.formats.points import ZERO
from portal.contest.models import Problem, Submission
from portal.contest.rules import entrants
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.visibility import Audience
from testbed.formats.job_results import Verdict

SEARCHED = ("person__name", "team__name")  # Assistants may not learn addresses or student ids.


class State(models.TextChoices):
    NOT_STARTED = "not_started", "Not started"
    WAITING = "waiting", "Being judged"  # It has entries, and none has a verdict.
    FAILING = "failing", "Failing"
    PASSING = "passing", "Passing"


class Cell(NamedTuple):
    problem: Problem
    state: State
    entries: int
    points: Decimal | None  # None if the problem has none.


class Row(NamedTuple):
    registration: Registration
    cells: list[Cell]
    total: Decimal


class Progress(NamedTuple):
    problems: list[Problem]
    rows: list[Row]
    has_points: bool


def people(event: Event) -> QuerySet[Registration]:
    """Those who can submit, and be mailed."""
    return entrants.graded(event).filter(state=Registration.State.APPROVED, person__is_active=True)


def of(
    audience: Audience, *, q: str = "", problem: str = "", state: str = "", below: Decimal | None = None
) -> Progress:
    """With a `problem`, the state and the points are those in it. Else they are any state, and the total."""
    problems = Deadlines(audience.event).in_order(each for each in audience.tabs if each.is_shown)
    chosen = [each for each in problems if problem in ("", each.name)]
    points, entered = standing.of(audience), _entered(chosen)
    rows = []
    for registration in listings.search(people(audience.event), q, *SEARCHED):
        team, cells = registration.team_id, []
        for each in chosen:
            cell, has_points = points.cell(each, team), each.name in points.tally.columns
            earned = cell.points if cell else ZERO if has_points else None
            cells.append(Cell(each, *entered.get((each.pk, team), (State.NOT_STARTED, 0)), earned))
        total = sum((cell.points or ZERO for cell in cells), ZERO)
        if (not state or any(cell.state == state for cell in cells)) and (below is None or total < below):
            rows.append(Row(registration, cells, total))
    return Progress(chosen, rows, any(each.name in points.tally.columns for each in chosen))


@transaction.atomic
def mail(event: Event, registrations: Collection[int], subject: str, text: str, actor: Person) -> int:
    """Send each of them a message of their own, and return how many there were."""
    wanted = set(registrations)
    keys = [person for key, person in people(event).values_list("pk", "person") if key in wanted]
    if not keys:
        raise Refused("None of those people takes part any longer, so no mail was sent.")
    entrants.mail_to(Person.objects.filter(pk__in=keys), event, subject, f"{text}\n\n{actor.name}", "event")
    audit.record(actor, "participants.mailed", f"{len(keys)} of them", event=event)
    return len(keys)


def _entered(problems: list[Problem]) -> dict[tuple[int, int], tuple[State, int]]:
    """The state and the number of entries, by problem and team."""
    rows = Submission.objects.filter(problem__in=problems).order_by().values_list("problem", "team")
    counted = rows.annotate(
        sent=Count("pk"),
        judged=Count("pk", filter=~Q(verdict="")),
        accepted=Count("pk", filter=Q(verdict=Verdict.ACCEPTED)),
    )
    return {
        (problem, team): (State.PASSING if accepted else State.FAILING if judged else State.WAITING, sent)
        for problem, team, sent, judged, accepted in counted
    }
