"""Receiving entries for the regular routine."""

from typing import BinaryIO

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import work
from accounts.errors import Refused
from accounts.models import Event, Person, Team
from portal.contest import archives, entrants, storage
from portal.contest.models import Judging, Problem, Submission


def submit(person: Person, problem: Problem, name: str, upload: BinaryIO) -> Submission:
    """Store an entry and queue its judging. Once this returns, it is on disk and will get a verdict."""
    received_at, team = timezone.now(), entrants.team_of(person, problem.event)
    name = storage.display_name(name)
    try:
        entry = archives.read_entry(name, upload)
    except archives.ArchiveError as error:
        raise Refused(str(error)) from error
    upload.seek(0)
    sha256 = storage.store(upload.read())
    with transaction.atomic():
        submission = problem.submissions.create(
            team=team,
            person=person,
            received_at=received_at,
            file_name=name,
            sha256=sha256,
            language=entry.language,
        )
        Team.objects.filter(pk=team.pk).update(is_fixed=True)
        judging = Judging.objects.create(submission=submission)
        work.request(Judging.objects.filter(pk=judging.pk))
    return submission


def visible_to(person: Person, event: Event) -> QuerySet[Submission]:
    rows = Submission.objects.filter(problem__event=event).select_related("team", "problem__event")
    return rows if person.is_organiser else rows.filter(team__registrations__person=person)
