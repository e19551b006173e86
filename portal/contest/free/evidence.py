"""Practice runs that a team attaches to its free-routine entry, for the jury."""

from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person
from portal.contest.free import entries, jury
from portal.contest.models import FreeEntry
from portal.contest.models.practice import PracticeRun
from portal.contest.rules import entrants

MAX_RUNS = 20


def of(entry: FreeEntry) -> QuerySet[PracticeRun]:
    runs = PracticeRun.objects.filter(team=entry.team_id).exclude(attached_at=None)
    return runs.select_related("site", "problem").defer("build_log").order_by("pk")


def readable_run(person: Person, number: int, event: Event | None = None) -> PracticeRun:
    """A run's code and output are for its team and the organisers, and for jurors if it is evidence."""
    runs = PracticeRun.objects.filter(team__event=event) if event else PracticeRun.objects.all()
    if run := runs.filter(pk=number).first():
        if person.is_organiser or run.team.registrations.filter(person=person).exists():
            return run
        entry = FreeEntry.objects.filter(team=run.team_id).first()
        if run.attached_at and entry and jury.may_score(person, entry):
            return run
    raise Http404(f"You have no practice run {number}.")


@transaction.atomic
def attach(
    person: Person, run: PracticeRun, *, attached: bool = True, received_at: datetime | None = None
) -> None:
    """Show the run to the jury, or stop showing it. Both count as a change to the entry."""
    now, event = received_at or timezone.now(), run.team.event
    if entrants.approved_team(person, event) != run.team:
        raise Refused("Only your own team's runs can be its evidence.")
    entries.require_open(run.team, entries.lock_unpublished(event), now)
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
