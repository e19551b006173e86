"""Saving a score sheet, of a free entry or of a report."""

from collections.abc import Sequence

from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Person
from portal.contest.formats.marks import MAX_POINTS, Marks
from portal.contest.models import Criterion, JuryScore

MAX_CHANGES = 100  # For one sheet. Each is kept.


def save(sheet: JuryScore, marker: Person, criteria: Sequence[Criterion], marks: Marks, reason: str) -> str:
    """Return how earlier marks have changed, if any has. Call this with the rubric's lock held."""
    if not marks or set(marks) != {criterion.pk for criterion in criteria}:
        raise Refused("Give a mark for each criterion of the rubric as it is now.")
    if not all(0 <= points <= MAX_POINTS for points in marks.values()):
        raise Refused(f"A mark is from 0 to {MAX_POINTS}.")
    earlier = marks_of(sheet) if sheet.pk else {}
    summary = "; ".join(
        f"{each.name}: {earlier[each.pk]} to {marks[each.pk]}"
        for each in criteria
        if earlier.get(each.pk, marks[each.pk]) != marks[each.pk]
    )
    if summary and not reason.strip():
        raise Refused(f"Give a reason for the change ({summary}).")
    if summary and sheet.changes.count() >= MAX_CHANGES:
        raise Refused(f"These marks have been changed {MAX_CHANGES} times, which is the limit.")
    sheet.juror, sheet.saved_at = marker, timezone.now()
    sheet.save()
    for criterion, points in marks.items():
        sheet.marks.update_or_create(criterion_id=criterion, defaults={"points": points})
    if summary:
        sheet.changes.create(marker=marker, summary=summary, reason=reason.strip())
    return summary


def marks_of(sheet: JuryScore) -> dict[int, int]:
    return {mark.criterion_id: mark.points for mark in sheet.marks.all()}
