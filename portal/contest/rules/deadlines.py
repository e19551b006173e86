"""When each problem is due for each team, and how late an entry is.

A problem's own dates replace those of the event's first phase. A final phase that follows it is the same for
all problems, and nothing in it is late. Lateness is never stored, so an extension given afterwards counts.
"""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Hashable, Iterable, Iterator
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import Case, Q, Value, When
from django.utils import timezone

from accounts.models import Event
from portal.contest.formats import lateness
from portal.contest.models import Extension, Phase, Problem
from portal.contest.rules import locks


@dataclasses.dataclass(frozen=True)
class Dates:
    opens_at: datetime
    due_at: datetime  # The first instant that is late.
    late_until: datetime | None  # None if no late entry is taken.
    is_extended: bool = False

    @property
    def closes_at(self) -> datetime:
        return self.late_until or self.due_at


class Deadlines:
    """One event's, read in at most two queries when first needed, and not again."""

    def __init__(self, event: Event) -> None:
        self.event = event
        self._extended: dict[Hashable, dict[int, datetime]] = {}

    @functools.cached_property
    def phases(self) -> list[Phase]:
        return list(Phase.objects.filter(event=self.event))

    @functools.cached_property
    def first(self) -> Phase:
        """The first phase or, unsaved and of no kind, the whole event."""
        if self.phases:
            return self.phases[0]
        return Phase(event=self.event, kind="", opens_at=self.event.starts_at, closes_at=self.event.ends_at)

    @property
    def final(self) -> Phase | None:
        """The phase that follows the first."""
        return self.phases[1] if len(self.phases) > 1 else None

    @property
    def limit(self) -> datetime:
        """No late entry is taken from then on."""
        return self.final.opens_at if self.final else self.event.ends_at

    def dates(self, problem: Problem, team_id: int | None = None) -> Dates:
        """The team's dates, or everyone's. An extension moves the end of late entries by as much."""
        opens_at, due_at = problem.opens_at or self.first.opens_at, self._due_at(problem)
        extended = self.extended(problem).get(team_id) if team_id else None
        if extended is None:
            return Dates(opens_at, due_at, problem.late_until)
        late_until, zone = extended, self.event.zone
        if problem.late_until and extended < self.limit:
            length = problem.late_until.astimezone(zone) - due_at.astimezone(zone)
            moved = (extended.astimezone(zone) + length).astimezone(UTC)
            late_until = min(max(moved, problem.late_until), self.limit)
        return Dates(opens_at, extended, late_until if late_until > extended else None, is_extended=True)

    def dates_in(self, phase: Phase, problem: Problem, team_id: int | None = None) -> Dates:
        return self.dates(problem, team_id) if phase is self.first else self.final_dates(phase, team_id)

    def final_dates(self, phase: Phase, team_id: int | None) -> Dates:
        due_at = max(phase.closes_at, self._extensions[phase.pk, None].get(team_id or 0, phase.closes_at))
        return Dates(phase.opens_at, due_at, None, is_extended=due_at > phase.closes_at)

    def days_late(self, problem: Problem, team_id: int, received_at: datetime) -> int:
        """0 is on time. Without a deadline of its own, a problem has only entries that are on time."""
        if not problem.has_deadline or (self.final and received_at >= self.final.opens_at):
            return 0
        due_at = self._due_at(problem)
        if received_at < due_at:
            return 0
        return lateness.days_late(self.extended(problem).get(team_id, due_at), received_at, self.event.zone)

    def on_time(self, problem: Problem) -> Q:
        """Selects those of the problem's entries whose `days_late` is 0."""
        if not problem.has_deadline:
            return Q()
        due_at = self._due_at(problem)
        in_time = Q(received_at__lt=due_at)
        if own := [When(team=team, then=Value(at)) for team, at in self.extended(problem).items()]:
            in_time |= Q(received_at__lt=Case(*own, default=Value(due_at)))
        return in_time | Q(received_at__gte=self.final.opens_at) if self.final else in_time

    def key(self, problem: Problem) -> Hashable:
        """For caches: it changes whenever `days_late` may."""
        if not problem.has_deadline:
            return None
        extended = frozenset(self.extended(problem).items())
        return self._due_at(problem), self.final and self.final.opens_at, self.event.time_zone, extended

    def in_order(self, problems: Iterable[Problem]) -> list[Problem]:
        """The earliest due first."""
        return sorted(problems, key=lambda problem: (self._due_at(problem), problem.pk))

    def extended(self, problem: Problem) -> dict[int, datetime]:
        """The teams that have more time, and until when."""
        key = (problem.pk, problem.due_at)
        if key not in self._extended:
            # An extension of the whole phase must not make every earlier homework punctual.
            scopes = [(None, problem.pk), *([] if problem.due_at else [(self.first.pk, None)])]
            given = sorted((at, team) for scope in scopes for team, at in self._extensions[scope].items())
            due_at = self._due_at(problem)
            self._extended[key] = {team: at for at, team in given if at > due_at}
        return self._extended[key]

    def _due_at(self, problem: Problem) -> datetime:
        return problem.due_at or self.first.closes_at

    @functools.cached_property
    def _extensions(self) -> dict[tuple[int | None, int | None], dict[int, datetime]]:
        """By phase and problem, and then by team."""
        rows = Extension.objects.filter(team__event=self.event, routine=Extension.Routine.REGULAR).order_by()
        found: dict[tuple[int | None, int | None], dict[int, datetime]] = collections.defaultdict(dict)
        for phase, problem, team, at in rows.values_list("phase", "problem", "team", "closes_at"):
            if at:
                found[phase, problem][team] = at
        return found


@contextlib.contextmanager
def changing(event: Event) -> Iterator[None]:
    """Surround a change of dates with this. It notes where a late entry has become eligible for a runoff."""

    def late() -> set[tuple[int, int]]:
        deadlines = Deadlines(event)
        return {
            (problem.pk, entry)
            for problem in event.problems.filter(runoffs__isnull=False).distinct()
            if problem.has_deadline
            for entry in problem.submissions.exclude(deadlines.on_time(problem)).values_list("pk", flat=True)
        }

    with transaction.atomic():
        locks.lock_all(event)
        before = late()
        yield
        excused = {problem for problem, _ in before - late()}
        event.problems.filter(pk__in=excused).update(excused_at=timezone.now())
