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
from accounts.models import Event, Person, Team
from accounts.people.permissions import is_staff
from portal.contest.formats import entry_shapes
from portal.contest.formats.entries import sources
from portal.contest.formats.entries.entry import Entry
from portal.contest.formats.entry_shapes import EntryShape, Wish
from portal.contest.judging import measuring, placements, rejudging
from portal.contest.models import Judging, Problem, Submission, storage
from portal.contest.rules import allowances, entrants, locks, node_hours, phases
from testbed.health import inventory
from testbed.models import Site

# An entry's number is random. Each length is tried in turn, so numbers grow only when short ones collide.
NUMBER_DIGITS = (6, 6, 6, 7, 8, 12)


@dataclasses.dataclass(frozen=True)
class Receipt:
    submission: Submission
    is_repeat: bool  # The team had sent these bytes before, in this shape, and that entry stands.


def receive(
    person: Person,
    problem: Problem,
    name: str,
    upload: BinaryIO,
    *,
    received_at: datetime | None = None,
    wish: Wish | None = None,
) -> Receipt:
    """Store an entry and queue its judging. On return, the entry is on disk and will get a verdict."""
    received_at, team = received_at or timezone.now(), entrants.approved_team(person, problem.event)
    exhausted = _why_exhausted(problem, team, phases.window(problem, team, received_at), received_at)
    shape = _shape(problem, wish or Wish())
    name = storage.display_name(name)
    entry = storage.check_entry(name, upload, problem.package.manifest)
    for site in Site.objects.filter(pk__in=[share.key for share in shape.shares] or [problem.site_id or 0]):
        _require_compilers(site, entry)
    file = storage.Incoming.of(upload)
    suffix = PurePosixPath(entry.files[0]).suffix[:8]
    repeats = problem.submissions.filter(
        team=team, sha256=file.sha256, suffix=suffix, shape_digest=shape.digest
    )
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
        if exhausted := _why_exhausted(problem, team, window, received_at):
            raise Refused(exhausted)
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
            asked_shape=shape.stored(),
            shape_digest=shape.digest,
        )
        _insert(submission)
        judging = Judging.objects.create(submission=submission)
        work.schedule_now(Judging.objects.filter(pk=judging.pk))
        rejudging.include(submission)
    return Receipt(submission, is_repeat=False)


def visible_to(person: Person, event: Event) -> QuerySet[Submission]:
    rows = Submission.objects.filter(problem__event=event).select_related("team", "problem__event", "judging")
    return rows if is_staff(person, event) else rows.filter(team__registrations__person=person)


def _why_exhausted(problem: Problem, team: Team, window: phases.Window, at: datetime) -> str:
    return window.why_exhausted or node_hours.left(problem, team, window, at).why_exhausted


def _shape(problem: Problem, wish: Wish) -> EntryShape:
    manifest, pool = problem.package.manifest, []
    if manifest.shape.pool and measuring.choose_site(problem):
        pool = placements.shares(placements.offered(problem))
    try:
        return entry_shapes.chosen(wish, pool, manifest)
    except entry_shapes.ShapeError as error:
        raise Refused(str(error)) from error


def _require_compilers(site: Site, entry: Entry) -> None:
    """Most sites have neither CUDA nor Rust. The entry would be held for a fault that nobody will mend."""
    used = (
        ["Rust"] if "Cargo" in entry.language else sources.language_names(one.path for one in entry.compiled)
    )
    rare = [name for name in used if name in ("CUDA", "Rust")]
    if rare and (found := inventory.of(site)) and rare[0] not in found.tools:
        raise Refused(f"{site} has no {rare[0]} compiler. The problem's page lists what it has.")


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
