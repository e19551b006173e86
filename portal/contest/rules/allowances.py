"""What a team may store and have waiting, whatever its quota. docs/reference/limits.md lists these."""

import contextlib
from collections.abc import Iterable

from django.conf import settings
from django.db.models import QuerySet

from accounts.errors import Refused
from accounts.models import Team
from portal.contest.models import FreeFile, Problem, Submission, storage
from portal.contest.models.practice import PracticeRun
from portal.contest.models.storage import Incoming

MB = 1024 * 1024
MAX_KEPT = 10_000  # Entries, practice runs, reports and the free routine's files are counted separately.
MAX_UNJUDGED, MAX_UNJUDGED_IN_ALL = 100, 20_000  # For one problem.


def require_queue_room(problem: Problem) -> None:
    if _unjudged(problem).count() >= MAX_UNJUDGED_IN_ALL:
        raise Refused(
            f"{MAX_UNJUDGED_IN_ALL:,} entries are waiting to be judged for this problem, which is the limit."
            " Tell the organiser."
        )


def require_for_entry(problem: Problem, team: Team, file: Incoming) -> None:
    if _unjudged(problem).filter(team=team).count() >= MAX_UNJUDGED:
        raise Refused(
            f"Your team has {MAX_UNJUDGED} entries waiting to be judged for this problem, which is the limit."
            " Send this one when some have their verdicts."
        )
    _require_room("entries", team.submissions.order_by().values_list("sha256"), [file])


def require_for_practice(team: Team, file: Incoming) -> None:
    runs = PracticeRun.objects.filter(team=team).order_by()
    _require_room("practice runs", runs.values_list("sha256", "output_sha256", "tasks_sha256"), [file])


def require_for_free_routine(team: Team, *files: Incoming) -> None:
    if files:
        _require_room(
            "free-routine files", FreeFile.objects.filter(entry__team=team).values_list("sha256"), files
        )


def require_for_report(team: Team, file: Incoming) -> None:
    _require_room("reports", FreeFile.objects.filter(report__team=team).values_list("sha256"), [file])


def _unjudged(problem: Problem) -> QuerySet[Submission]:
    """A held entry waits for the organiser, and mustn't keep its team from meeting a deadline."""
    return problem.submissions.filter(seconds=None, verdict="", judging__held=False)


def _require_room(what: str, kept: Iterable[tuple[str, ...]], files: Iterable[Incoming]) -> None:
    """Each kind of file has its own limit, so that practice can't crowd out a last entry."""
    rows = list(kept)
    if len(rows) >= MAX_KEPT:
        raise Refused(f"Your team has {MAX_KEPT:,} {what}, which is the limit.")
    used, digests = 0, {digest for row in rows for digest in row if digest}
    for digest in digests:
        with contextlib.suppress(FileNotFoundError):
            used += storage.path(digest).stat().st_size
    added = sum(file.size for file in files if file.sha256 not in digests)
    if added and used + added > settings.TEAM_STORAGE_MB * MB:
        raise Refused(
            f"Your team's {what}, with the earlier ones, would pass the limit of "
            f"{settings.TEAM_STORAGE_MB:,} MB. They take {used / MB:,.0f} MB now. "
            "Send less, or ask the organiser."
        )
