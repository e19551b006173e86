"""Practice runs that a team attaches to its free-routine entry, for the jury."""

from django.db import transaction
from django.db.models import QuerySet

from accounts import audit
from accounts.errors import Refused
from accounts.models import Person
from portal.contest import entrants, free_routine, jury
from portal.contest.models import FreeEntry
from portal.contest.models.practice import PracticeRun
from portal.serving import arrivals

MAX_RUNS = 20


def of(entry: FreeEntry) -> QuerySet[PracticeRun]:
    runs = PracticeRun.objects.filter(team=entry.team_id).exclude(attached_at=None)
    return runs.select_related("site", "problem").defer("build_log").order_by("pk")


def may_read(person: Person, run: PracticeRun) -> bool:
    if person.is_organiser or run.team.registrations.filter(person=person).exists():
        return True
    entry = FreeEntry.objects.filter(team=run.team_id).first()
    return run.attached_at is not None and entry is not None and jury.may_score(person, entry)


@transaction.atomic
def attach(person: Person, run: PracticeRun, *, attached: bool = True) -> None:
    """Put the run before the jury, or take it back. Either is a change to the entry."""
    now, event = arrivals.moment(), run.team.event
    if entrants.approved_team(person, event) != run.team:
        raise Refused("Only your own team's runs can be its evidence.")
    free_routine.require_open(run.team, free_routine.lock_unpublished(event), now)
    entry = FreeEntry.objects.filter(team=run.team).first()
    if entry is None:
        raise Refused("Your team has no free-routine entry yet. Save a title and an abstract first.")
    run.refresh_from_db()
    if attached == (run.attached_at is not None):
        return
    if attached and run.state != PracticeRun.State.DONE:
        raise Refused("Only a run that ended with status 0 can be evidence.")
    if attached and run.untimed:
        raise Refused("An untimed run can't be evidence: it may have shared its node.")
    if attached and of(entry).count() >= MAX_RUNS:
        raise Refused(f"An entry can have {MAX_RUNS} runs as evidence. Take some out first.")
    run.attached_at, entry.changed_at = now if attached else None, now
    run.save(update_fields=["attached_at"])
    entry.save(update_fields=["changed_at"])
    action = "free_routine.evidence_attached" if attached else "free_routine.evidence_removed"
    audit.record(person, action, f"run {run.pk}", event=event)
