"""Row locks, and the check for published results, which precede every change to entries or results."""

from accounts.errors import Refused
from accounts.models import Event
from portal.contest.models import BoardRules, Problem


def lock(problem: Problem) -> None:
    """Lock the problem's row until the transaction ends, and reload the fields that others may change."""
    # SQLite ignores FOR UPDATE, but its transactions are IMMEDIATE, so they already exclude each other.
    locked = Problem.objects.select_for_update(no_key=True)
    dates = ("opens_at", "due_at", "late_until", "excused_at")
    problem.refresh_from_db(
        fields=["package_file", "site", "is_open", "keeps_board", *dates], from_queryset=locked
    )


def lock_all(event: Event) -> None:
    for problem in event.problems.all():
        lock(problem)


def require_unpublished(event: Event) -> None:
    if BoardRules.of(event).published_at:
        raise Refused("The results are published. They can change only if the organiser withdraws them.")
