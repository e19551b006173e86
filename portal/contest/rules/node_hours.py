"""Quotas of node-hours, for a problem with a pool."""

import dataclasses
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Person, Team
from portal.contest.formats import ranking, scoring
from portal.contest.formats.entry_shapes import EntryShape
from portal.contest.models import Problem, Submission
from portal.contest.models.placements import NodeHourQuota
from portal.contest.rules import phases
from testbed.formats.job_results import Verdict

HOUR = 3600
LEAST_HOURS, MOST_HOURS = 0.001, 1_000_000  # Of a quota.
MOST_ROUNDS = ranking.live_rounds(confirming=False) + ranking.live_rounds(confirming=True)


@dataclasses.dataclass(frozen=True)
class Left:
    """A team's node-hours. None means no quota."""

    in_all: float | None = None
    today: float | None = None
    why_exhausted: str = ""


def left(problem: Problem, team: Team, window: phases.Window, at: datetime) -> Left:
    """An entry is taken while anything is left, since nobody knows yet what it will use.

    Waiting entries count as the most that they can use, so a team passes its quota by at most one entry.
    An extension's extra entries are taken beyond that.
    """
    if not (problem.package.manifest.shape.pool and team.has_quota):
        return Left()
    quota, zone = NodeHourQuota.of(problem), problem.event.zone
    phase, extra = window.phase, window.extra_entries
    entries = phases.entries_in(problem, phase.kind if phase else "").filter(team=team).order_by()
    with timezone.override(zone):
        of_today = entries.filter(received_at__date=timezone.localdate(at, zone))
        today, why_today = _left(
            problem, of_today, quota.daily_node_hours, extra, f"today, until midnight ({zone})"
        )
    in_all, why = _left(problem, entries, quota.node_hours, extra, f"in the {str(phase or 'event').lower()}")
    return Left(in_all, today, why or why_today)


def charge(submission: Submission, fields: dict[str, Any]) -> None:
    """Charge one measurement, given as a Result's fields. Repeats of disturbed rounds are not among them."""
    if not (nodes := EntryShape.read(fields["measured_shape"]).nodes):
        return
    rounds = fields["report"]["rounds"]
    seconds = sum(map(scoring.process_seconds, rounds))
    if not rounds and fields["verdict"] == Verdict.TIME_LIMIT:  # On an untimed input.
        seconds = submission.problem.package.manifest.limits.seconds
    charged = F("charged_node_seconds") + nodes * seconds
    Submission.objects.filter(pk=submission.pk).update(charged_node_seconds=charged)


@transaction.atomic
def set_quota(problem: Problem, actor: Person, **hours: float | None) -> None:
    """`hours` are fields of NodeHourQuota. Those that are left out stay."""
    before = NodeHourQuota.of(problem)
    if not (changed := {name: value for name, value in hours.items() if value != getattr(before, name)}):
        return
    if not problem.package.manifest.shape.pool:
        raise Refused(f"“{problem}” has no pool, so its quotas are in entries.")
    NodeHourQuota.objects.update_or_create(problem=problem, defaults=changed)
    said = ", ".join(f"{name} {value or 'none'}" for name, value in changed.items())
    audit.record(actor, "problem.node_hours_set", f"{problem.name}: {said}", event=problem.event)


def _left(
    problem: Problem, entries: QuerySet[Submission], quota: float | None, extra: int, when: str
) -> tuple[float | None, str]:
    if quota is None:
        return None, ""
    if extra:
        latest = list(entries.order_by("-received_at").values_list("pk", flat=True)[:extra])
        hours, _ = _left(problem, entries, quota, 0, when)
        return hours, _left(problem, entries.exclude(pk__in=latest), quota, 0, when)[1]
    hours = quota - (entries.aggregate(used=Sum("charged_node_seconds"))["used"] or 0) / HOUR
    if hours <= 0:
        return 0, f"Your team has used its {quota:g} node-hours for this problem {when}."
    # A held entry waits through a site's fault, and mustn't keep its team from meeting a deadline.
    waiting = entries.filter(verdict="", judging__held=False).values_list("asked_shape", flat=True)
    nodes = sum(EntryShape.read(shape).nodes or 1 for shape in waiting)
    if nodes * MOST_ROUNDS * sum(case.seconds for case in problem.package.manifest.cases) < hours * HOUR:
        return hours, ""
    return hours, (
        f"Your team's waiting entries could use the {hours:.3g} node-hours that it has left {when}."
        " Send this one when they have their verdicts."
    )
