"""Where there are points, pages offer finals and the free routine only if they are wanted."""

from accounts.models import Event
from portal.contest.models import FreeRoutine, PointsScheme, Problem
from portal.contest.models.free_routine import FreeEntry
from portal.contest.models.reports import ReportRules


def gives_points(event: Event) -> bool:
    """Hidden problems count too, so that a term doesn't start as a contest."""
    return _has_points(problem__event=event)


def expects_final(problem: Problem) -> bool:
    """Points come from live results. A final is then optional, unless finalists are to be chosen."""
    if not _has_points(problem=problem):
        return True
    return problem.event.phases.count() > 1 or problem.finalists.exists()


def offers_free_routine(event: Event) -> bool:
    if not gives_points(event):
        return True
    routine = FreeRoutine.of(event)
    has_deadline = bool(routine.proposal_deadline or routine.entry_deadline)
    return has_deadline or FreeEntry.objects.filter(team__event=event).exists()


def _has_points(**which: Event | Problem) -> bool:
    reports = ReportRules.objects.filter(points__gt=0, **which).values("pk")
    return PointsScheme.objects.filter(**which).values("pk").union(reports).exists()
