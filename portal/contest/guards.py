"""What a change to entries or results does first."""

from django.db.models import F

from accounts.errors import Refused
from accounts.models import Event
from portal.contest.models import BoardRules, Problem


def lock(problem: Problem) -> None:
    """Take turns with other changes to this problem until the transaction ends, and read it afresh."""
    # An update, since SQLite has no SELECT FOR UPDATE.
    Problem.objects.filter(pk=problem.pk).update(name=F("name"))
    problem.refresh_from_db(fields=["package_file", "site", "is_open"])


def lock_all(event: Event) -> None:
    for problem in event.problems.all():
        lock(problem)


def require_unpublished(event: Event) -> None:
    if BoardRules.of(event).published_at:
        raise Refused("The results are published. They can change only if the organiser withdraws them.")
