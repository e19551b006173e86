"""The regular routine's live board."""

import dataclasses

from portal.contest.models import Problem, Submission, Verdict


@dataclasses.dataclass(frozen=True)
class Row:
    rank: int
    submission: Submission


def live(problem: Problem) -> list[Row]:
    """Each team's best entry, fastest first. Equal times share a rank."""
    accepted = problem.submissions.filter(verdict=Verdict.ACCEPTED)
    best: dict[int, int] = {}
    for team, key in accepted.order_by("seconds", "pk").values_list("team", "pk"):
        best.setdefault(team, key)
    entries = list(accepted.filter(pk__in=best.values()).select_related("team").order_by("seconds", "pk"))
    times = [entry.seconds for entry in entries]
    return [Row(times.index(entry.seconds) + 1, entry) for entry in entries]
