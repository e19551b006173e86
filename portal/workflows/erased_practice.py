"""Practice runs hold no result that must stay, so erasure deletes them whole."""

from django.db import transaction
from django.db.models import Q, QuerySet

from accounts.models import Person, Team
from portal.contest.models.practice import PracticeRun
from portal.workflows import erased_entries
from testbed.models import Job
from testbed.models.jobs import FollowedPiece
from testbed.models.spanning import SpanningRun
from testbed.spanning import runs as spanning


def runs_of(person: Person) -> QuerySet[PracticeRun]:
    """Their teams' runs, and those that they started for a team that they have left."""
    teams = Team.objects.filter(registrations__person=person)
    return PracticeRun.objects.filter(Q(person=person) | Q(team__in=teams))


def erase(person: Person) -> None:
    """Call this once the person is marked as erased. A remaining team keeps only its evidence of theirs."""
    remaining = Team.objects.filter(registrations__isnull=False, registrations__person__erased_at=None)
    runs = runs_of(person).filter(~Q(team__in=remaining) | Q(person=person, attached_at=None))
    digests = {
        one for row in runs.values_list("sha256", "output_sha256", "tasks_sha256") for one in row if one
    }
    across = SpanningRun.objects.filter(pk__in=runs.values("spanning"))
    jobs = Job.objects.filter(
        Q(pk__in=runs.values("job")) | Q(pk__in=[job.pk for one in across for job in spanning.forget(one)])
    )
    FollowedPiece.objects.filter(job__in=jobs).delete()
    jobs.update(spec={}, result=None, message="")
    runs.delete()
    transaction.on_commit(lambda: erased_entries.delete_unused(digests))
