"""When a team may send entries, and how many."""

import dataclasses
from datetime import datetime, time, timedelta

from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Event, Person, Team
from portal.contest.models import BoardRules, Extension, Finalist, Phase, Problem, Submission
from portal.contest.rules import entrants
from portal.contest.rules.deadlines import Dates, Deadlines


@dataclasses.dataclass(frozen=True)
class Window:
    """The period in which a team may submit to one problem, and its entries left. None means no quota."""

    event: Event
    phase: Phase | None
    dates: Dates
    days_late: int  # Of an entry that is received at this time.
    left: int | None = None
    left_today: int | None = None
    extra_entries: int = 0  # Of the team's extensions. The numbers above include them.

    @property
    def closes_at(self) -> datetime:
        return self.dates.closes_at

    @property
    def is_extended(self) -> bool:
        return self.dates.is_extended

    @property
    def why_exhausted(self) -> str:
        """Why no entry is left, or nothing."""
        if self.left == 0:
            return f"Your team has used all its entries for this problem in the {str(self.phase).lower()}."
        if self.left_today == 0:
            zone = self.event.time_zone
            return f"Your team has used today's entries for this problem. A day ends at midnight, {zone}."
        return ""


def window(problem: Problem, team: Team, at: datetime) -> Window:
    """The window that is open for `team` at that time. Raises Refused, with the reason, if none is."""
    event = problem.event
    if not problem.is_open:
        raise Refused("This problem is closed." if problem.keeps_board else "This problem isn't open.")
    rules = BoardRules.of(event)
    if rules.published_at:
        raise Refused("The results are published, so no more entries are taken.")
    deadlines, reason = Deadlines(event), ""
    extensions = list(team.extensions.filter(routine=Extension.Routine.REGULAR))
    finalists = set(problem.finalists.values_list("team", flat=True))
    is_out = bool(finalists) and team.pk not in finalists  # The final would leave its entry out.
    days_late = deadlines.days_late(problem, team.pk, at)
    for phase in deadlines.phases or [deadlines.first]:
        dates, name = deadlines.dates_in(phase, problem, team.pk), str(phase).lower()
        if phase.kind == Phase.Kind.FINAL and is_out and not days_late:
            raise Refused(f"{reason} The {name} is for finalists.".strip())
        if phase is deadlines.final and not finalists:
            raise Refused(f"{reason} The {name} is for finalists, who are yet to be chosen.")
        if at < dates.opens_at:
            raise Refused(f"{reason} {_why_not_yet(problem, phase, deadlines)}".strip())
        if at < dates.closes_at:
            if is_out and not (phase.kind or days_late):
                raise Refused("The finalists have been chosen, and only they can send more entries.")
            scopes = [(phase.pk, None), *([] if phase is deadlines.final else [(None, problem.pk)])]
            extra = sum(one.extra_entries for one in extensions if (one.phase_id, one.problem_id) in scopes)
            quotas = phase if phase.kind else Phase(kind="", daily_quota=rules.daily_quota)
            left = _entries_left(problem, team, quotas, extra, at)
            return Window(event, phase if phase.kind else None, dates, days_late, *left, extra)
        closed = f"closed on {format_time(dates.closes_at, event)}."
        if phase is deadlines.first and (problem.has_deadline or (dates.is_extended and not phase.kind)):
            reason = f"This problem {closed}"
        else:
            reason = f"The {name} {closed}" if phase.kind else f"{event} has ended."
    raise Refused(reason)


def admission(person: Person | None, problem: Problem) -> tuple[Window | None, str]:
    """The window that is open for `person` now, if any, and why they can't enter, if so."""
    try:
        found = window(problem, entrants.approved_team(person, problem.event), timezone.now())
    except Refused as refusal:
        return None, str(refusal)
    return found, found.why_exhausted


def last_deadline(phase: Phase) -> datetime:
    """When the phase has closed for every team that can enter it."""
    usable = phase.extensions.filter(team__in=admitted(phase))
    return max(phase.closes_at, usable.aggregate(last=Max("closes_at"))["last"] or phase.closes_at)


def why_field_is_open(problem: Problem, *, for_promotion: bool) -> str:
    """Why entries for a promotion or final may still come, or nothing. Late ones are not waited for."""
    deadlines = Deadlines(problem.event)
    for phase in deadlines.phases or ([deadlines.first] if problem.has_deadline else []):
        teams = set(admitted(phase, problem).exclude(extensions=None).values_list("pk", flat=True))
        deadline = max(deadlines.dates_in(phase, problem, team).due_at for team in (None, *teams))
        if deadline > timezone.now() and not (for_promotion and phase.kind == Phase.Kind.FINAL):
            is_own = phase is deadlines.first and problem.has_deadline
            return _takes_entries(f"“{problem}”" if is_own else phase, deadline, problem.event)
    return ""


def still_open(event: Event) -> list[str]:
    """What takes entries, late ones too, or is yet to. An event with no phases can be ended at any time."""
    deadlines = Deadlines(event)
    ends: list[tuple[Phase | str, datetime]] = [(one, last_deadline(one)) for one in deadlines.phases]
    for problem in event.problems.filter(Q(is_open=True) | Q(keeps_board=True)):
        if problem.is_coming or (problem.is_open and (problem.has_deadline or problem.extensions.exists())):
            teams = admitted(deadlines.first, problem).filter(pk__in=deadlines.extended(problem))
            last = max(deadlines.dates(problem, team).closes_at for team in (None, *(t.pk for t in teams)))
            ends.append((f"“{problem}”", last))
    return [_takes_entries(what, at, event) for what, at in ends if at > timezone.now()]


def entries_in(problem: Problem, kind: str) -> QuerySet[Submission]:
    """The entries that count as a phase's, even if they were sent under another schedule, or none.

    Until there are finalists only the first phase can have opened, so it has them all.
    """
    entries = problem.submissions.all()
    if not (kind and problem.finalists.exists()):
        return entries
    as_finalist = Q(phase=Phase.Kind.FINAL)
    return entries.filter(as_finalist if kind == Phase.Kind.FINAL else ~as_finalist)


def format_time(when: datetime, event: Event) -> str:
    local = when.astimezone(event.zone)
    return f"{local.day} {local:%b %Y at %H:%M} ({event.time_zone})"


def admitted(phase: Phase, problem: Problem | None = None) -> QuerySet[Team]:
    """The teams that can enter the phase, or may yet be promoted to it, in this problem or any open one."""
    teams = phase.event.teams.filter(disqualification=None)
    problems = phase.event.problems.filter(Q(pk=problem.pk) if problem else Q(is_open=True))
    if phase.kind == Phase.Kind.PRELIMINARY or not problems or problems.filter(finalists=None).exists():
        return teams
    return teams.filter(pk__in=Finalist.objects.filter(problem__in=problems).values("team"))


def _why_not_yet(problem: Problem, phase: Phase, deadlines: Deadlines) -> str:
    if problem.opens_at and phase is deadlines.first:
        return f"This problem opens on {format_time(problem.opens_at, problem.event)}."
    if not phase.kind:
        return f"{problem.event} hasn't started yet."
    return f"The {str(phase).lower()} opens on {format_time(phase.opens_at, problem.event)}."


def _takes_entries(what: Phase | str, until: datetime, event: Event) -> str:
    name = what if isinstance(what, str) else f"The {str(what).lower()}"
    return f"{name} takes entries until {format_time(until, event)}."


def _entries_left(
    problem: Problem, team: Team, phase: Phase, extra: int, at: datetime
) -> tuple[int | None, int | None]:
    if not team.has_quota:
        return None, None
    # A held entry uses no quota, since a site's faults are why it has no verdict.
    used = entries_in(problem, phase.kind).filter(team=team).exclude(verdict="", judging__held=True)
    zone = problem.event.zone
    midnight = datetime.combine(timezone.localdate(at, zone), time.min, zone)
    today = used.filter(received_at__gte=midnight, received_at__lt=midnight + timedelta(days=1))
    return (
        None if phase.quota is None else max(0, phase.quota + extra - used.count()),
        None if phase.daily_quota is None else max(0, phase.daily_quota + extra - today.count()),
    )
