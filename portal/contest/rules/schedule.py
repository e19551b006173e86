"""Changing an event's phases, its problems' dates and the cost of lateness."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from django.db import transaction

from accounts.core import audit
from accounts.errors import Invalid
from accounts.models import Event, Person
from portal.contest.formats.lateness import Policy
from portal.contest.models import BoardRules, Extension, FreeRoutine, Phase, Problem
from portal.contest.models.rules import DAILY_QUOTA
from portal.contest.rules import deadlines, extensions, locks
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.phases import format_time


class Contradiction(Invalid):
    """Dates that can't all hold. `field` is the one to correct, such as `final.opens_at`, if one is."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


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
    """Make `phases`, which are unsaved, the event's whole schedule."""
    if len(phases) > 1 and phases[1].opens_at < phases[0].closes_at:
        raise Contradiction("final.opens_at", "The final phase can't open before the preliminary one closes.")
    if not is_as_shown(freezes_at, BoardRules.of(event).freezes_at) and (
        why := _late_freeze(event, freezes_at)
    ):
        raise Contradiction("freezes_at", why)
    with deadlines.changing(event):
        before = _what_decides_lateness(event)
        _replace_phases(event, phases, actor)
        _require_problems_in_order(event)
        if _what_decides_lateness(event) != before:
            locks.require_unpublished(event)
    BoardRules.objects.update_or_create(
        event=event, defaults={"visibility": visibility, "freezes_at": freezes_at, "daily_quota": daily_quota}
    )
    said = [f"board {visibility}", f"freeze {_stamp(freezes_at)}"]
    if not phases:
        said.append(f"daily quota {daily_quota or 'none'}")
    said += [
        f"{phase.kind} {phase.opens_at.isoformat()} to {phase.closes_at.isoformat()},"
        f" quota {phase.quota or 'none'}, daily {phase.daily_quota or 'none'}"
        for phase in phases
    ]
    audit.record(actor, "schedule.changed", "; ".join(said), event=event)


def set_dates(problem: Problem, actor: Person | None, **dates: datetime | None) -> None:
    """Change any of `opens_at`, `due_at` and `late_until`. None goes back to the phase's date."""
    event = problem.event
    with deadlines.changing(event):
        locks.lock(problem)
        changed = {name: when for name, when in dates.items() if getattr(problem, name) != when}
        if not changed:
            return
        locks.require_unpublished(event)
        event.problems.filter(pk=problem.pk).update(**changed)
        if found := list(_contradictions(event.problems.get(pk=problem.pk), Deadlines(event))):
            raise Contradiction(found[0][0], " ".join(f"The problem {cause}" for _, cause in found))
        said = ", ".join(f"{name} {_stamp(when)}" for name, when in changed.items())
        audit.record(actor, "problem.dates_changed", f"{problem.name}: {said}", event=event)
    problem.refresh_from_db(fields=changed)


@transaction.atomic
def set_late_policy(event: Event, policy: Policy, actor: Person | None) -> None:
    if policy != BoardRules.of(event).late_policy:
        locks.lock_all(event)
        locks.require_unpublished(event)
        fields = {"late_days": policy.days, "late_percent": policy.percent, "late_per_day": policy.per_day}
        BoardRules.objects.update_or_create(event=event, defaults=fields)
        audit.record(actor, "late_policy.changed", str(policy), event=event)


def require_inside(event: Event, before: Event) -> None:
    """Refuse a new start or end that leaves out another date. An earlier release may have left some out."""
    known = dict(_outside(before))
    for what, why in _outside(event):
        if what not in known:
            raise Contradiction("", why)
    _require_problems_in_order(event)


def is_as_shown(given: datetime | None, stored: datetime | None) -> bool:
    """Whether a form has sent a time back unchanged."""
    return given in (stored, stored and _minute(stored))


@transaction.atomic
def copy(source_event: Event, new_event: Event, moved: Callable[[datetime], datetime]) -> None:
    """Give `new_event` the same phases, board settings and late policy."""
    for phase in source_event.phases.all():
        phase.pk, phase.event = None, new_event
        phase.opens_at, phase.closes_at = moved(phase.opens_at), moved(phase.closes_at)
        phase.save()
    rules = BoardRules.of(source_event)
    kept = ("visibility", "daily_quota", "late_days", "late_percent", "late_per_day")
    copied = {name: getattr(rules, name) for name in kept}
    copied["freezes_at"] = rules.freezes_at and moved(rules.freezes_at)
    BoardRules.objects.update_or_create(event=new_event, defaults=copied)


def _replace_phases(event: Event, phases: Sequence[Phase], actor: Person) -> None:
    kinds = [phase.kind for phase in phases]
    regular = Extension.objects.filter(team__event=event, routine=Extension.Routine.REGULAR, problem=None)
    for extension in regular.exclude(phase__kind__in=kinds) if phases else regular.exclude(phase=None):
        extensions.withdraw(extension, actor)
    event.phases.exclude(kind__in=kinds).delete()
    for phase in phases:
        fields = {name: getattr(phase, name) for name in ("opens_at", "closes_at", "quota", "daily_quota")}
        event.phases.update_or_create(kind=phase.kind, defaults=fields)


def _what_decides_lateness(event: Event) -> list[object]:
    return list(map(Deadlines(event).key, event.problems.all()))


def _outside(event: Event) -> Iterator[tuple[str, str]]:
    """What lies outside the event, and a sentence about it."""
    for phase in event.phases.all():
        if phase.opens_at < _minute(event.starts_at) or _minute(phase.closes_at) > event.ends_at:
            start, end = (format_time(when, event) for when in (phase.opens_at, phase.closes_at))
            said = f"The {str(phase).lower()}, from {start} to {end}, would be outside the event."
            yield phase.kind, f"{said} Move that first."
    routine = FreeRoutine.of(event)
    closes_at = routine.entry_deadline or event.ends_at
    if not event.starts_at < (first := routine.proposal_deadline or closes_at) <= closes_at:
        yield "free", f"The free routine's deadline, {format_time(first, event)}, would be outside the event."
    if why := _late_freeze(event, BoardRules.of(event).freezes_at):
        yield "freeze", why


def _late_freeze(event: Event, freezes_at: datetime | None) -> str:
    if not freezes_at or _minute(freezes_at) <= event.ends_at:
        return ""
    freeze, end = (format_time(when, event) for when in (freezes_at, event.ends_at))
    return f"The boards would freeze on {freeze}, after the event's end, {end}."


def _require_problems_in_order(event: Event) -> None:
    known = Deadlines(event)
    found = [f"“{one}” {cause}" for one in event.problems.all() for _, cause in _contradictions(one, known)]
    if found:
        raise Contradiction("", f"{' '.join(found)} Change the problems' dates first.")


def _contradictions(problem: Problem, known: Deadlines) -> Iterator[tuple[str, str]]:
    """Each field that is wrong, with the rest of a sentence about the problem."""
    first, dates = known.first, known.dates(problem)
    whole = f"the {str(first).lower()}" if first.kind else "the event"

    def on(when: datetime) -> str:
        return f"on {format_time(when, known.event)}"

    for field, does in (("opens_at", "open"), ("due_at", "be due")):
        if (when := getattr(problem, field)) and when < _minute(first.opens_at):
            yield field, f"would {does} {on(when)}, before {whole} starts {on(first.opens_at)}."
        elif when and when > first.closes_at:
            yield field, f"would {does} {on(when)}, after {whole} ends {on(first.closes_at)}."
    is_inside = _minute(first.opens_at) <= dates.due_at and dates.opens_at <= first.closes_at
    if is_inside and dates.due_at <= dates.opens_at:
        cause = f"would be due {on(dates.due_at)}, which is not after it opens {on(dates.opens_at)}."
        yield "due_at" if problem.due_at else "opens_at", cause
    if problem.late_until:
        stops = f"would stop taking late entries {on(problem.late_until)}"
        if problem.late_until <= dates.due_at:
            default = "" if problem.due_at else f", when {whole} ends"
            yield "late_until", f"{stops}, which is not after it is due {on(dates.due_at)}{default}."
        elif problem.late_until > known.limit:
            limit = "the final phase opens" if known.final else "the event ends and its accounts close"
            yield "late_until", f"{stops}, after {limit} {on(known.limit)}."


def _minute(when: datetime) -> datetime:
    """A form's field has no seconds."""
    return when.replace(second=0, microsecond=0)


def _stamp(when: datetime | None) -> str:
    return when.isoformat() if when else "none"
