"""When a team may send entries, and how many."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime, time, timedelta

from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Team
from portal.contest.models import BoardRules, Extension, Finalist, FreeRoutine, Phase, Problem, Submission
from portal.contest.models.rules import DAILY_QUOTA
from portal.contest.rules import entrants, locks


@dataclasses.dataclass(frozen=True)
class Window:
    """The period in which a team may submit to one problem, and its entries left. None means no quota."""

    event: Event
    phase: Phase | None
    closes_at: datetime
    left: int | None = None
    left_today: int | None = None

    @property
    def is_extended(self) -> bool:
        return self.closes_at > (self.phase.closes_at if self.phase else self.event.ends_at)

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
        raise Refused("This problem isn't open.")
    rules = BoardRules.of(event)
    if rules.published_at:
        raise Refused("The results are published, so no more entries are taken.")
    phases = list(event.phases.all())
    extensions = {each.phase_id: each for each in team.extensions.filter(routine=Extension.Routine.REGULAR)}
    finalists = set(problem.finalists.values_list("team", flat=True))
    is_out = bool(finalists) and team.pk not in finalists  # The final would leave its entry out.
    if not phases:
        extension = extensions.get(None) or Extension()
        if at < event.starts_at:
            raise Refused(f"{event} hasn't started yet.")
        if at >= (closes_at := extension.moved(event.ends_at)):
            raise Refused(f"{event} has ended.")
        if is_out:
            raise Refused("The finalists have been chosen, and only they can send more entries.")
        whole = Phase(kind="", daily_quota=rules.daily_quota)
        left = _entries_left(problem, team, whole, extension.extra_entries, at)
        return Window(event, None, closes_at, *left)
    reason = ""
    for phase in phases:
        extension = extensions.get(phase.pk) or Extension()
        closes_at, name = extension.moved(phase.closes_at), str(phase).lower()
        if phase.kind == Phase.Kind.FINAL and is_out:
            raise Refused(f"{reason} The {name} is for finalists.".strip())
        if phase is not phases[0] and not finalists:
            raise Refused(f"{reason} The {name} is for finalists, who are yet to be chosen.")
        if at < phase.opens_at:
            raise Refused(f"{reason} The {name} opens on {format_time(phase.opens_at, event)}.".strip())
        if at < closes_at:
            left = _entries_left(problem, team, phase, extension.extra_entries, at)
            return Window(event, phase, closes_at, *left)
        reason = f"The {name} closed on {format_time(closes_at, event)}."
    raise Refused(reason)


def admission(person: Person | None, problem: Problem) -> tuple[Window | None, str]:
    """The window that is open for `person` now, if any, and why they can't enter, if so."""
    try:
        found = window(problem, entrants.approved_team(person, problem.event), timezone.now())
    except Refused as refusal:
        return None, str(refusal)
    return found, found.why_exhausted


def last_deadline(phase: Phase, problem: Problem | None = None) -> datetime:
    """When the phase has closed for every team that can enter it, in this problem or in all."""
    usable = phase.extensions.filter(team__in=_admitted(phase, problem))
    return max(phase.closes_at, usable.aggregate(last=Max("closes_at"))["last"] or phase.closes_at)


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


@transaction.atomic
def configure(
    event: Event,
    phases: Sequence[Phase],
    *,
    visibility: str,
    freezes_at: datetime | None,
    daily_quota: int | None = DAILY_QUOTA,
    actor: Person,
) -> None:
    """Make `phases`, which are unsaved, the event's whole schedule. Refuses only phases that overlap."""
    if len(phases) > 1 and phases[1].opens_at < phases[0].closes_at:
        raise Refused("The final phase can't open before the preliminary one closes.")
    kinds = [phase.kind for phase in phases]
    regular = Extension.objects.filter(team__event=event, routine=Extension.Routine.REGULAR)
    for extension in regular.exclude(phase__kind__in=kinds) if phases else regular.exclude(phase=None):
        withdraw_extension(extension, actor)
    event.phases.exclude(kind__in=kinds).delete()
    said = [f"board {visibility}", f"freeze {freezes_at.isoformat() if freezes_at else 'none'}"]
    if not phases:
        said.append(f"daily quota {daily_quota or 'none'}")
    for phase in phases:
        fields = {name: getattr(phase, name) for name in ("opens_at", "closes_at", "quota", "daily_quota")}
        event.phases.update_or_create(kind=phase.kind, defaults=fields)
        said.append(
            f"{phase.kind} {phase.opens_at.isoformat()} to {phase.closes_at.isoformat()},"
            f" quota {phase.quota or 'none'}, daily {phase.daily_quota or 'none'}"
        )
    BoardRules.objects.update_or_create(
        event=event, defaults={"visibility": visibility, "freezes_at": freezes_at, "daily_quota": daily_quota}
    )
    audit.record(actor, "schedule.changed", "; ".join(said), event=event)


@transaction.atomic
def extend(
    scope: Phase | Extension.Routine,
    team: Team,
    actor: Person,
    *,
    closes_at: datetime | None,
    extra_entries: int = 0,
) -> Extension:
    """Grant an extension, which replaces the team's earlier one for the same phase or routine."""
    event, condition = team.event, ""
    if entrants.is_disqualified(team):
        raise Refused(f"{team} is disqualified, so it can't submit. Reinstate it first.")
    if scope == Extension.Routine.FREE:
        routine = FreeRoutine.of(event)
        if routine.published_at:
            raise Refused("The free routine is published. It can change only if the organiser withdraws it.")
        if extra_entries or not closes_at:
            raise Refused("The free routine has no quota, so give a later deadline and no extra entries.")
        deadline = routine.proposal_deadline or routine.closes_at
    else:
        locks.require_unpublished(event)
        if not (closes_at or extra_entries):
            raise Refused("Give a later deadline, extra entries or both.")
        phase = scope if isinstance(scope, Phase) else Phase(event=event, kind="", closes_at=event.ends_at)
        deadline = phase.closes_at
        if not _admitted(phase).filter(pk=team.pk).exists():
            raise Refused(f"{team} is not a finalist, so it would still be refused. Promote it first.")
        if phase.kind == Phase.Kind.FINAL and event.phases.count() > 1:
            is_finalist = Finalist.objects.filter(team=team).exists()
            condition = "" if is_finalist else " if your team is among the finalists,"
    if closes_at and closes_at <= deadline:
        raise Refused(f"That is no later than everyone's deadline, {format_time(deadline, event)}.")
    if (closes_at or deadline) <= timezone.now():
        raise Refused(
            f"Its deadline, {format_time(closes_at or deadline, event)}, has passed. Give a later one."
        )
    where = {"phase": scope} if isinstance(scope, Phase) else {"phase": None, "routine": scope}
    extension, _ = team.extensions.update_or_create(
        **where, defaults={"closes_at": closes_at, "extra_entries": extra_entries}
    )
    terms = f"until {format_time(extension.moved(deadline), event)}"
    if extra_entries:
        terms += f", with {extra_entries} extra entr{pluralize(extra_entries, 'y,ies')}"
    audit.record(actor, "extension.granted", f"team {team.pk}, {extension.scope}, {terms}", event=event)
    news = f"{extension.scope_label}:{condition} you can submit {terms}."
    entrants.notify(event, [team.pk], "Your team has an extension", news)
    return extension


@transaction.atomic
def withdraw_extension(extension: Extension, actor: Person) -> None:
    team = extension.team
    audit.record(actor, "extension.withdrawn", f"team {team.pk}, {extension.scope}", event=team.event)
    news = f"{extension.scope_label}: your team now has the same deadline and quota as everyone."
    entrants.notify(team.event, [team.pk], "Your team's extension is withdrawn", news)
    extension.delete()


@transaction.atomic
def copy(source_event: Event, new_event: Event, shift: timedelta) -> None:
    """Give `new_event` the same phases and board settings, `shift` later on the wall clock."""

    def moved(when: datetime) -> datetime:
        return (when.astimezone(source_event.zone) + shift).replace(tzinfo=new_event.zone)

    for phase in source_event.phases.all():
        phase.pk, phase.event = None, new_event
        phase.opens_at, phase.closes_at = moved(phase.opens_at), moved(phase.closes_at)
        phase.save()
    rules = BoardRules.of(source_event)
    freezes_at = moved(rules.freezes_at) if rules.freezes_at else None
    copied = {"visibility": rules.visibility, "freezes_at": freezes_at, "daily_quota": rules.daily_quota}
    BoardRules.objects.update_or_create(event=new_event, defaults=copied)


def _admitted(phase: Phase, problem: Problem | None = None) -> QuerySet[Team]:
    """The teams that can enter the phase, or may yet be promoted to it, in this problem or any open one."""
    teams = phase.event.teams.filter(disqualification=None)
    problems = phase.event.problems.filter(Q(pk=problem.pk) if problem else Q(is_open=True))
    if phase.kind == Phase.Kind.PRELIMINARY or not problems or problems.filter(finalists=None).exists():
        return teams
    return teams.filter(pk__in=Finalist.objects.filter(problem__in=problems).values("team"))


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
