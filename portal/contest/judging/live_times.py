"""Decides whether a fresh measurement may go on a live board. Call these under the problem's lock."""

import dataclasses
from typing import Any

from django.db.models import Min, QuerySet

from accounts.core import work
from portal.contest.formats import platforms, ranking
from portal.contest.judging import measuring
from portal.contest.models import Judging, Problem, Rejudge, Submission
from portal.contest.models.submissions import FaultKind, LiveAttempts
from portal.contest.rules import node_hours
from testbed.formats.job_results import Fault


@dataclasses.dataclass(frozen=True)
class Times:
    """The times that a new time would be compared with."""

    platform_row: QuerySet[Any]  # The problem or the rejudge that records their platform.
    everyones: QuerySet[Any]
    teams_own: QuerySet[Any]


def of_problem(problem: Problem, entry: Submission) -> Times:
    others = problem.submissions.filter(seconds__isnull=False).exclude(pk=entry.pk)
    return Times(Problem.objects.filter(pk=problem.pk), others, others.filter(team=entry.team_id))


def of_rejudge(rejudge: Rejudge, entry: Submission) -> Times:
    """A rejudge of every entry makes a board of its own. A single entry has to fit the existing board."""
    platform_row = Rejudge.objects.filter(pk=rejudge.pk)
    if rejudge.only_id:
        platform_row.update(platform=Problem.objects.get(pk=rejudge.problem_id).platform)
        return dataclasses.replace(of_problem(rejudge.problem, entry), platform_row=platform_row)
    others = rejudge.entries.filter(seconds__isnull=False)
    return Times(platform_row, others, others.filter(submission__team=entry.team_id))


def admit(lease: work.Lease[Any], fields: dict[str, Any], times: Times) -> bool:
    """Whether a Result's `fields` count. If they don't, the entry is set to be measured again, or held."""
    row: LiveAttempts = lease.row
    seconds, report = fields["seconds"], fields["report"]
    platform = times.platform_row.values_list("platform", flat=True).get() if times.everyones.exists() else {}
    if changes := platforms.differences(platform, report["platform"]):
        message = (
            f"Node {report['node']} is unlike those that the board was measured on. {'; '.join(changes)}."
        )
        measuring.count_fault(lease, Fault(kind=FaultKind.PLATFORM, message=message))
        return False
    if isinstance(row, Judging):  # A rejudge is the organiser's choice, and costs the team nothing.
        node_hours.charge(row.submission, fields)
    if row.first_seconds is not None:
        report["first_seconds"] = row.first_seconds
    elif seconds and ranking.needs_confirming(
        seconds, times.teams_own.aggregate(best=Min("seconds"))["best"]
    ):
        row.first_seconds, row.run = seconds, None
        row.save(update_fields=["first_seconds", "run"])
        lease.again_in(0)
        return False
    if seconds and (known := platform | report["platform"]) != platform:
        times.platform_row.update(platform=known)
    return True
