"""Receiving entries for the regular routine."""

import dataclasses
import hashlib
import secrets
from pathlib import PurePosixPath
from typing import BinaryIO

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from accounts import work
from accounts.errors import Refused
from accounts.models import Event, Person
from portal.contest import archives, entrants, guards, phases, rejudging, storage
from portal.contest.models import Judging, Problem, Submission
from portal.serving import arrivals

NUMBER_DIGITS = (6, 6, 6, 7, 8, 12)  # One try each: short while short numbers are easy to find.


@dataclasses.dataclass(frozen=True)
class Receipt:
    submission: Submission
    is_repeat: bool  # The team had sent these bytes before, and that entry stands.


def receive(person: Person, problem: Problem, name: str, upload: BinaryIO) -> Receipt:
    """Store an entry and queue its judging. Once this returns, it is on disk and will get a verdict."""
    received_at, team = arrivals.moment(), entrants.approved_team(person, problem.event)
    exhausted = phases.window(problem, team, received_at).exhausted
    name = storage.display_name(name)
    try:
        entry = archives.read_entry(name, upload)
    except archives.ArchiveError as error:
        raise Refused(str(error)) from error
    upload.seek(0)
    content = upload.read()
    sha256 = hashlib.sha256(content).hexdigest()
    suffix = PurePosixPath(entry.files[0]).suffix[:8]
    same = problem.submissions.filter(team=team, sha256=sha256, suffix=suffix)
    if exhausted and not same.exists():
        raise Refused(exhausted)  # Before the file takes any disk.
    storage.store(content)
    with transaction.atomic():
        guards.lock(problem)
        entrants.fix(team, person)
        if first := same.first():
            return Receipt(first, is_repeat=True)
        window = phases.window(problem, team, received_at)  # Again, now that other uploads have to wait.
        if window.exhausted:
            raise Refused(window.exhausted)
        submission = Submission(
            problem=problem,
            team=team,
            person=person,
            phase=window.phase.kind if window.phase else "",
            received_at=received_at,
            file_name=name,
            sha256=sha256,
            language=entry.language,
            suffix=suffix,
        )
        _insert(submission)
        judging = Judging.objects.create(submission=submission)
        work.request(Judging.objects.filter(pk=judging.pk))
        rejudging.include(submission)
    return Receipt(submission, is_repeat=False)


def submit(person: Person, problem: Problem, name: str, upload: BinaryIO) -> Submission:
    return receive(person, problem, name, upload).submission


def visible_to(person: Person, event: Event) -> QuerySet[Submission]:
    rows = Submission.objects.filter(problem__event=event).select_related("team", "problem__event", "judging")
    return rows if person.is_organiser else rows.filter(team__registrations__person=person)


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
