"""Who may read and mark whose work, and giving scores in the free routine."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Registration, Team
from accounts.people.permissions import is_juror, is_staff
from portal.contest.formats.marks import Marks
from portal.contest.free import entries, rubrics, sheets
from portal.contest.models import FreeEntry, FreeFile, FreeRoutine, JuryConflict, JuryScore
from portal.contest.models.reports import ReportRules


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


def is_marker(person: Person, event: Event) -> bool:
    """A juror who takes part has the same reports to write, and so reads nobody else's."""
    if is_staff(person, event):
        return True
    registered = event.registrations.filter(person=person).exclude(state=Registration.State.REFUSED)
    return is_juror(person, event) and not registered.exists()


def barred_teams(marker: Person, event: Event) -> QuerySet[Team]:
    return event.teams.filter(Q(registrations__person=marker) | Q(jury_conflicts__juror=marker))


def readable_file(person: Person, number: int, event: Event | None = None) -> FreeFile:
    """Another team's file is answered like a missing one, so that nobody can count the entries."""
    file = FreeFile.objects.filter(pk=number).first()
    if file and event in (None, file.team.event):
        is_own = file.team.registrations.filter(person=person).exists()
        if person.is_organiser or is_own or (file.is_current and _may_mark(person, file)):
            return file
    raise Http404(f"You have no file {number}.")


def _may_mark(person: Person, file: FreeFile) -> bool:
    if file.entry:
        return may_score(person, file.entry)
    team = file.team
    return is_marker(person, team.event) and team not in barred_teams(person, team.event)


@transaction.atomic
def score(
    juror: Person,
    entry: FreeEntry,
    marks: Marks,
    feedback: str,
    reason: str = "",
    *,
    is_outdated: bool = False,
) -> None:
    """`marks` has the points by criterion's key. `is_outdated` if they are for an earlier version."""
    event = entry.team.event
    entries.lock_unpublished(event)
    if not may_score(juror, entry):
        raise Refused(
            "You can't score this entry: you have a conflict with its team, or it is not before you."
        )
    sheet = entry.scores.filter(juror=juror).first() or JuryScore(entry=entry)
    # `entry` is as the juror saw it, and the team may have changed it while this waited for the lock.
    sheet.feedback, sheet.entry_version = feedback, None if is_outdated else entry.changed_at
    is_change = sheets.save(sheet, juror, rubrics.of(event), marks, reason)
    # The marks aren't logged, since an organiser who reads the log may be a juror too.
    action = "jury.mark_changed" if is_change else "jury.scored"
    audit.record(juror, action, f"Free entry {entry.pk}", event=event)


def are_conflicts_fixed(event: Event) -> bool:
    """Reports may outlast the free routine, whose published board no conflict moves."""
    has_reports = ReportRules.objects.filter(problem__event=event).exists()
    return bool(FreeRoutine.of(event).published_at) and not has_reports


def _lock_conflicts(event: Event) -> None:
    if are_conflicts_fixed(event) or not FreeRoutine.of(event).published_at:
        entries.lock_unpublished(event)


@transaction.atomic
def declare_conflict(juror: Person, team: Team, reason: str, actor: Person) -> None:
    """A score in the free routine stops counting. A report's marks stand until another marker saves them."""
    _lock_conflicts(team.event)
    if not (is_juror(juror, team.event) or is_staff(juror, team.event)):
        raise Refused(f"{juror} is not on this event's jury.")
    if team.jury_conflicts.get_or_create(juror=juror, defaults={"reason": reason})[1]:
        audit.record(actor, "jury.conflict_declared", f"team {team.pk}", event=team.event, person=juror)


@transaction.atomic
def lift_conflict(conflict: JuryConflict, actor: Person) -> None:
    team = conflict.team
    _lock_conflicts(team.event)
    audit.record(actor, "jury.conflict_lifted", f"team {team.pk}", event=team.event, person=conflict.juror)
    conflict.delete()
