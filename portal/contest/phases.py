"""When a team may send entries, and how many."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime, time, timedelta

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from accounts import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Team
from portal.contest import entrants, guards
from portal.contest.models import BoardRules, Extension, Phase, Problem


@dataclasses.dataclass(frozen=True)
class Window:
    """A team's chance to enter one problem. None means no quota."""

    phase: Phase | None
    closes_at: datetime
    left: int | None = None
    left_today: int | None = None

    @property
    def exhausted(self) -> str:
        """Why no entry is left, or nothing."""
        if self.left == 0:
            return f"Your team has used all its entries for this problem in the {str(self.phase).lower()}."
        if self.phase and self.left_today == 0:
            zone = self.phase.event.time_zone
            return f"Your team has used today's entries for this problem. A day ends at midnight, {zone}."
        return ""


def window(problem: Problem, team: Team, at: datetime) -> Window:
    """The window that is open for `team` at that time. Raises Refused, with the reason, if none is."""
    event = problem.event
    if not problem.is_open:
        raise Refused("This problem isn't open.")
    if BoardRules.of(event).published_at:
        raise Refused("The results are published, so no more entries are taken.")
    phases = list(event.phases.all())
    if not phases:
        if at < event.starts_at:
            raise Refused(f"{event} hasn't started yet.")
        if at >= event.ends_at:
            raise Refused(f"{event} has ended.")
        return Window(None, event.ends_at)
    extensions = {extension.phase_id: extension for extension in team.extensions.all()}
    reason = ""
    for phase in phases:
        extension = extensions.get(phase.pk) or Extension()
        closes_at, name = max(phase.closes_at, extension.closes_at or phase.closes_at), str(phase).lower()
        if phase is not phases[0] and not problem.finalists.filter(team=team).exists():
            chosen = problem.finalists.exists()
            raise Refused(
                f"{reason} The {name} is for finalists{'' if chosen else ', who are yet to be chosen'}."
            )
        if at < phase.opens_at:
            raise Refused(f"{reason} The {name} opens on {spell(phase.opens_at, event)}.".strip())
        if at < closes_at:
            return Window(phase, closes_at, *_entries_left(problem, team, phase, extension.extra_entries, at))
        reason = f"The {name} closed on {spell(closes_at, event)}."
    raise Refused(reason)


def admission(person: Person | None, problem: Problem) -> tuple[Window | None, str]:
    """The window that is open for `person` now, if any, and why they can't enter, if so."""
    try:
        found = window(problem, entrants.approved_team(person, problem.event), timezone.now())
    except Refused as refusal:
        return None, str(refusal)
    return found, found.exhausted


def last_deadline(phase: Phase) -> datetime:
    """When the phase has closed for every team."""
    extended = phase.extensions.filter(team__disqualification=None).aggregate(last=Max("closes_at"))["last"]
    return max(phase.closes_at, extended or phase.closes_at)


def spell(when: datetime, event: Event) -> str:
    local = when.astimezone(event.zone)
    return f"{local.day} {local:%b %Y at %H:%M} ({event.time_zone})"


@transaction.atomic
def configure(
    event: Event, phases: Sequence[Phase], *, visibility: str, freezes_at: datetime | None, actor: Person
) -> None:
    """Make `phases`, which are unsaved, the event's whole schedule. Refuses only phases that overlap."""
    if len(phases) > 1 and phases[1].opens_at < phases[0].closes_at:
        raise Refused("The final phase can't open before the preliminary one closes.")
    event.phases.exclude(kind__in=[phase.kind for phase in phases]).delete()
    said = [f"board {visibility}", f"freeze {freezes_at.isoformat() if freezes_at else 'none'}"]
    for phase in phases:
        fields = {name: getattr(phase, name) for name in ("opens_at", "closes_at", "quota", "daily_quota")}
        event.phases.update_or_create(kind=phase.kind, defaults=fields)
        said.append(
            f"{phase.kind} {phase.opens_at.isoformat()} to {phase.closes_at.isoformat()},"
            f" quota {phase.quota or 'none'}, daily {phase.daily_quota or 'none'}"
        )
    BoardRules.objects.update_or_create(
        event=event, defaults={"visibility": visibility, "freezes_at": freezes_at}
    )
    audit.record(actor, "schedule.changed", "; ".join(said), event=event)


@transaction.atomic
def extend(
    phase: Phase, team: Team, actor: Person, *, closes_at: datetime | None, extra_entries: int = 0
) -> None:
    event = phase.event
    guards.require_unpublished(event)
    if closes_at is None and not extra_entries:
        raise Refused("Give a later deadline, extra entries or both.")
    if closes_at and closes_at <= phase.closes_at:
        raise Refused(f"That is no later than the phase's own end, {spell(phase.closes_at, event)}.")
    phase.extensions.update_or_create(
        team=team, defaults={"closes_at": closes_at, "extra_entries": extra_entries}
    )
    terms = f"until {spell(closes_at or phase.closes_at, event)}, with {extra_entries} extra entries"
    audit.record(actor, "extension.granted", f"team {team.pk}, {phase.kind}, {terms}", event=event)
    entrants.tell(event, [team.pk], "Your team has an extension", f"{phase}: you can submit {terms}.")


@transaction.atomic
def withdraw_extension(extension: Extension, actor: Person) -> None:
    phase = extension.phase
    audit.record(actor, "extension.withdrawn", f"team {extension.team_id}, {phase.kind}", event=phase.event)
    extension.delete()


@transaction.atomic
def copy(source_event: Event, new_event: Event, shift: timedelta) -> None:
    """Give `new_event` the same phases and board settings, `shift` later on the wall clock."""

    def moved(when: datetime) -> datetime:
        return (when.astimezone(source_event.zone) + shift).replace(tzinfo=new_event.zone)

    for phase in source_event.phases.all():
        new_event.phases.create(
            kind=phase.kind,
            opens_at=moved(phase.opens_at),
            closes_at=moved(phase.closes_at),
            quota=phase.quota,
            daily_quota=phase.daily_quota,
        )
    rules = BoardRules.of(source_event)
    freezes_at = moved(rules.freezes_at) if rules.freezes_at else None
    BoardRules.objects.update_or_create(
        event=new_event, defaults={"visibility": rules.visibility, "freezes_at": freezes_at}
    )


def _entries_left(
    problem: Problem, team: Team, phase: Phase, extra: int, at: datetime
) -> tuple[int | None, int | None]:
    # An entry that a site's faults have stranded costs nothing.
    used = problem.submissions.filter(team=team, phase=phase.kind).exclude(verdict="", judging__held=True)
    zone = problem.event.zone
    midnight = datetime.combine(timezone.localdate(at, zone), time.min, zone)
    today = used.filter(received_at__gte=midnight, received_at__lt=midnight + timedelta(days=1))
    return (
        None if phase.quota is None else max(0, phase.quota + extra - used.count()),
        None if phase.daily_quota is None else max(0, phase.daily_quota + extra - today.count()),
    )
