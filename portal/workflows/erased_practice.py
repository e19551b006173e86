"""Practice runs hold no result that must stay, so erasure deletes them whole."""

from django.db import transaction
from django.db.models import Q, QuerySet

from accounts.models import Person, Team
from portal.contest.models.practice import PracticeRun
from portal.workflows import erased_entries
from testbed.jobs.runs import erase as erase_run
from testbed.models import Run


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
    for run in Run.objects.filter(pk__in=runs.values("run")):
        erase_run(run)
    runs.delete()
    transaction.on_commit(lambda: erased_entries.delete_unused(digests))
