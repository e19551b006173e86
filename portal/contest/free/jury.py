"""Who may read and score a free-routine entry, and giving scores."""

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Team
from accounts.people.permissions import is_juror
from portal.contest.formats.marks import MAX_POINTS, Marks
from portal.contest.free import entries, rubrics
from portal.contest.models import FreeEntry, FreeFile, JuryConflict


def entries_to_score(event: Event) -> QuerySet[FreeEntry]:
    """The entries that have a report and whose team is not disqualified."""
    rows = FreeEntry.objects.filter(team__event=event, has_report=True, team__disqualification=None)
    return rows.select_related("team__event")


def conflicts(event: Event) -> set[tuple[int, int]]:
    """Each pair of a juror and a team that they may not score."""
    own = event.registrations.filter(person__juried_events=event).values_list("person", "team")
    return {*own, *JuryConflict.objects.filter(team__event=event).values_list("juror", "team")}


def may_score(person: Person, entry: FreeEntry) -> bool:
    event = entry.team.event
    return (
        is_juror(person, event)
        and entries_to_score(event).filter(pk=entry.pk).exists()
        and (person.pk, entry.team_id) not in conflicts(event)
    )


def readable_file(person: Person, number: int, event: Event | None = None) -> FreeFile:
    """Another team's file is answered like a missing one, so that nobody can count the entries."""
    files = FreeFile.objects.filter(entry__team__event=event) if event else FreeFile.objects.all()
    if file := files.filter(pk=number).first():
        is_own = file.entry.team.registrations.filter(person=person).exists()
        if person.is_organiser or is_own or (file.is_current and may_score(person, file.entry)):
            return file
    raise Http404(f"You have no file {number}.")


@transaction.atomic
def score(juror: Person, entry: FreeEntry, marks: Marks, feedback: str, *, is_outdated: bool = False) -> None:
    """`marks` has the points by criterion's key. `is_outdated` if they are for an earlier version."""
    event = entry.team.event
    entries.lock_unpublished(event)
    if not may_score(juror, entry):
        raise Refused(
            "You can't score this entry: you have a conflict with its team, or it is not before you."
        )
    if not marks or set(marks) != {criterion.pk for criterion in rubrics.of(event)}:
        raise Refused("Give a mark for each criterion of the rubric as it is now.")
    if not all(0 <= points <= MAX_POINTS for points in marks.values()):
        raise Refused(f"A mark is from 0 to {MAX_POINTS}.")
    # `entry` is as the juror saw it, and the team may have changed it while this waited for the lock.
    version = None if is_outdated else entry.changed_at
    given, _ = entry.scores.update_or_create(
        juror=juror, defaults={"feedback": feedback, "saved_at": timezone.now(), "entry_version": version}
    )
    for criterion, points in marks.items():
        given.marks.update_or_create(criterion_id=criterion, defaults={"points": points})
    # The marks aren't logged, since an organiser who reads the log may be a juror too.
    audit.record(juror, "jury.scored", f"Free entry {entry.pk}", event=event)


@transaction.atomic
def declare_conflict(juror: Person, team: Team, reason: str, actor: Person) -> None:
    """A score that the juror has given stays stored, and stops counting."""
    entries.lock_unpublished(team.event)
    if not is_juror(juror, team.event):
        raise Refused(f"{juror} is not on this event's jury.")
    if team.jury_conflicts.get_or_create(juror=juror, defaults={"reason": reason})[1]:
        audit.record(actor, "jury.conflict_declared", f"team {team.pk}", event=team.event, person=juror)


@transaction.atomic
def lift_conflict(conflict: JuryConflict, actor: Person) -> None:
    team = conflict.team
    entries.lock_unpublished(team.event)
    audit.record(actor, "jury.conflict_lifted", f"team {team.pk}", event=team.event, person=conflict.juror)
    conflict.delete()
