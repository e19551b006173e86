"""Giving one team more time or more entries."""

from datetime import datetime

from django.db.models import Q, QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Person, Team
from portal.contest.models import Extension, Finalist, FreeRoutine, Phase, Problem
from portal.contest.rules import deadlines, entrants, locks, phases
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.phases import format_time
from portal.contest.rules.visibility import Audience

Scope = Problem | Phase | Extension.Routine


def visible_to(staff: Audience) -> QuerySet[Extension]:
    """An assistant doesn't learn of a hidden problem from its extensions."""
    rows = Extension.objects.filter(
        Q(problem=None) | Q(problem__in=staff.problems()), team__event=staff.event
    )
    return rows.select_related("team", "phase", "problem")


def grant(
    scope: Scope, team: Team, actor: Person, *, closes_at: datetime | None, extra_entries: int = 0
) -> Extension:
    """Grant an extension, which replaces the team's earlier one for the same problem, phase or routine."""
    event = team.event
    if entrants.is_disqualified(team):
        raise Refused(f"{team} is disqualified, so it can't submit. Reinstate it first.")
    with deadlines.changing(event):
        deadline = _usable_deadline(scope, team, closes_at, extra_entries)
        if closes_at and closes_at <= deadline:
            raise Refused(f"That is no later than everyone's deadline, {format_time(deadline, event)}.")
        extension, _ = team.extensions.update_or_create(
            problem=scope if isinstance(scope, Problem) else None,
            phase=scope if isinstance(scope, Phase) else None,
            routine=scope if isinstance(scope, Extension.Routine) else Extension.Routine.REGULAR,
            defaults={"closes_at": closes_at, "extra_entries": extra_entries},
        )
        until = extension.moved(deadline)
        if until <= timezone.now() and not (isinstance(scope, Problem) and _still_helps(scope, team)):
            raise Refused(f"Its deadline, {format_time(until, event)}, has passed. Give a later one.")
        terms = f"until {format_time(until, event)}"
        if extra_entries:
            terms += f", with {extra_entries} extra entr{pluralize(extra_entries, 'y,ies')}"
        audit.record(actor, "extension.granted", f"{_logged(extension)}, {terms}", event=event)
        news = f"{_label(extension)}:{_condition(scope, team)} you can submit {terms}."
        if closes_at and event.ends_at < closes_at:
            news += f" Your accounts on the sites still close on {format_time(event.ends_at, event)}."
        entrants.notify(event, [team.pk], "Your team has an extension", news)
    return extension


def withdraw(extension: Extension, actor: Person) -> None:
    team = extension.team
    with deadlines.changing(team.event):
        if extension.routine == Extension.Routine.REGULAR and _excuses_lateness(extension):
            locks.require_unpublished(team.event)
        audit.record(actor, "extension.withdrawn", _logged(extension), event=team.event)
        news = f"{_label(extension)}: your team now has the same deadline and quota as everyone."
        entrants.notify(team.event, [team.pk], "Your team's extension is withdrawn", news)
        extension.delete()


def _usable_deadline(scope: Scope, team: Team, closes_at: datetime | None, extra_entries: int) -> datetime:
    """Everyone's deadline. Refuses an extension that the team couldn't use."""
    event = team.event
    if scope == Extension.Routine.FREE:
        routine = FreeRoutine.of(event)
        if routine.published_at:
            raise Refused("The free routine is published. It can change only if the organiser withdraws it.")
        if extra_entries or not closes_at:
            raise Refused("The free routine has no quota, so give a later deadline and no extra entries.")
        return routine.proposal_deadline or routine.closes_at
    locks.require_unpublished(event)
    if not (closes_at or extra_entries):
        raise Refused("Give a later deadline, extra entries or both.")
    known, problem = Deadlines(event), scope if isinstance(scope, Problem) else None
    phase = scope if isinstance(scope, Phase) else known.first
    if not phases.admitted(phase, problem).filter(pk=team.pk).exists():
        raise Refused(f"{team} is not a finalist, so it would still be refused. Promote it first.")
    if problem:
        if problem.keeps_board and not _has_late_work(problem, team):
            raise Refused(f"“{problem}” is closed by hand, so it takes no entries. Open it first.")
        return known.dates(problem).due_at
    due = list(event.problems.filter(is_open=True).values_list("due_at", flat=True))
    if closes_at and due and all(due) and phase.kind == known.first.kind:
        raise Refused("Every problem has a deadline of its own. Choose the problem to extend.")
    return phase.closes_at


def _still_helps(problem: Problem, team: Team) -> bool:
    """A deadline in the past can make work less late, or leave time for more."""
    closes_at = Deadlines(team.event).dates(problem, team.pk).closes_at
    return closes_at > timezone.now() or _has_late_work(problem, team)


def _has_late_work(problem: Problem, team: Team) -> bool:
    """An entry or a report, by everyone's deadline."""
    late = Q(team=team, received_at__gte=Deadlines(team.event).dates(problem).due_at)
    handed_in = (problem.submissions, problem.reports)
    return problem.has_deadline and any(rows.filter(late).exists() for rows in handed_in)


def _excuses_lateness(extension: Extension) -> bool:
    problems = [extension.problem] if extension.problem else extension.team.event.problems.filter(due_at=None)
    return any(_has_late_work(problem, extension.team) for problem in problems)


def _condition(scope: Scope, team: Team) -> str:
    if isinstance(scope, Problem) or scope == Extension.Routine.FREE:
        return ""
    if isinstance(scope, Phase) and scope == Deadlines(team.event).final:
        return "" if Finalist.objects.filter(team=team).exists() else " if your team is among the finalists,"
    has_others = any(problem.due_at for problem in team.event.problems.all())
    return " in problems with no deadline of their own," if has_others else ""


def _label(extension: Extension) -> str:
    is_secret = extension.problem and not extension.problem.is_shown
    return "A problem that is yet to open" if is_secret else extension.scope_label


def _logged(extension: Extension) -> str:
    return f"team {extension.team_id}, {extension.problem.name if extension.problem else extension.scope}"
