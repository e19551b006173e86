"""Receiving entries for the regular routine."""

import dataclasses
import secrets
from datetime import datetime
from pathlib import PurePosixPath
from typing import BinaryIO

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.core import work
from accounts.errors import Refused
from accounts.models import Event, Person
from accounts.people.permissions import is_staff
from portal.contest.formats.entries import sources
from portal.contest.formats.entries.entry import Entry
from portal.contest.judging import rejudging
from portal.contest.models import Judging, Problem, Submission, storage
from portal.contest.rules import allowances, entrants, locks, phases
from testbed.health import inventory

# An entry's number is random. Each length is tried in turn, so numbers grow only when short ones collide.
NUMBER_DIGITS = (6, 6, 6, 7, 8, 12)


@dataclasses.dataclass(frozen=True)
class Receipt:
    submission: Submission
    is_repeat: bool  # The team had sent these bytes before, and that entry stands.


def receive(
    person: Person, problem: Problem, name: str, upload: BinaryIO, *, received_at: datetime | None = None
) -> Receipt:
    """Store an entry and queue its judging. On return, the entry is on disk and will get a verdict."""
    received_at, team = received_at or timezone.now(), entrants.approved_team(person, problem.event)
    exhausted = phases.window(problem, team, received_at).why_exhausted
    name = storage.display_name(name)
    entry = storage.check_entry(name, upload, problem.package.manifest)
    _require_compilers(problem, entry)
    file = storage.Incoming.of(upload)
    suffix = PurePosixPath(entry.files[0]).suffix[:8]
    repeats = problem.submissions.filter(team=team, sha256=file.sha256, suffix=suffix)
    if not repeats.exists():  # Refuse early, before the file takes any disk space.
        if exhausted:
            raise Refused(exhausted)
        allowances.require_queue_room(problem)
        allowances.require_for_entry(problem, team, file)
    file.store()
    with transaction.atomic():
        locks.lock(problem)
        entrants.freeze_members(team, person)
        if first := repeats.first():
            return Receipt(first, is_repeat=True)
        window = phases.window(problem, team, received_at)  # Check again under the lock.
        if window.why_exhausted:
            raise Refused(window.why_exhausted)
        allowances.require_for_entry(problem, team, file)
        submission = Submission(
            problem=problem,
            team=team,
            person=person,
            phase=window.phase.kind if window.phase else "",
            received_at=received_at,
            file_name=name,
            sha256=file.sha256,
            language=entry.language,
            suffix=suffix,
        )
        _insert(submission)
        judging = Judging.objects.create(submission=submission)
        work.schedule_now(Judging.objects.filter(pk=judging.pk))
        rejudging.include(submission)
    return Receipt(submission, is_repeat=False)


def visible_to(person: Person, event: Event) -> QuerySet[Submission]:
    rows = Submission.objects.filter(problem__event=event).select_related("team", "problem__event", "judging")
    return rows if is_staff(person, event) else rows.filter(team__registrations__person=person)


def _require_compilers(problem: Problem, entry: Entry) -> None:
    """Most sites have neither CUDA nor Rust. The entry would be held for a fault that nobody will mend."""
    used = (
        ["Rust"] if "Cargo" in entry.language else sources.language_names(one.path for one in entry.compiled)
    )
    rare = [name for name in used if name in ("CUDA", "Rust")]
    if rare and problem.site and (found := inventory.of(problem.site)) and rare[0] not in found.tools:
        raise Refused(f"{problem.site} has no {rare[0]} compiler. The problem's page lists what it has.")


def _insert(submission: Submission) -> None:
    for digits in NUMBER_DIGITS:
        submission.pk = 10 ** (digits - 1) + secrets.randbelow(9 * 10 ** (digits - 1))
        try:
            with transaction.atomic():
                submission.save(force_insert=True)
            return
        except IntegrityError:
            if digits == NUMBER_DIGITS[-1]:
                raise
