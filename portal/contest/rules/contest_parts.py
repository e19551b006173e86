"""Where there are points, pages offer finals and the free routine only if they are wanted."""

from accounts.models import Event
from portal.contest.models import FreeRoutine, PointsScheme, Problem
from portal.contest.models.free_routine import FreeEntry
from portal.contest.models.reports import ReportRules


def gives_points(event: Event) -> bool:
    """Hidden problems count too, so that a term doesn't start as a contest."""
    schemes, reports = (model.objects.filter(problem__event=event) for model in (PointsScheme, ReportRules))
    return schemes.values("pk").union(reports.values("pk")).exists()


def expects_final(problem: Problem) -> bool:
    """Points come from live results. A final is then optional, unless finalists are to be chosen."""
    if not any(model.objects.filter(problem=problem).exists() for model in (PointsScheme, ReportRules)):
        return True
    return problem.event.phases.count() > 1 or problem.finalists.exists()


def offers_free_routine(event: Event) -> bool:
    if not gives_points(event):
        return True
    routine = FreeRoutine.of(event)
    has_deadline = bool(routine.proposal_deadline or routine.entry_deadline)
    return has_deadline or FreeEntry.objects.filter(team__event=event).exists()
