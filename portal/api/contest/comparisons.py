"""Comparing two of a team's entries."""

from typing import Annotated

from django.http import HttpRequest
from ninja import Query, Router
from ninja.errors import HttpError

from accounts.people.permissions import person_of
from portal.api.common import Output, at
from portal.api.contest.submissions import find_entry
from portal.contest.models import Submission
from portal.contest.results import comparisons

router = Router(tags=["contest"])


class ComparedTime(Output):
    verdict: str | None
    seconds: float | None
    score: float | None


class ComparedEntry(ComparedTime):
    id: int

    @staticmethod
    def resolve_verdict(entry: Submission) -> str | None:
        return entry.verdict or None


class ComparedCase(Output):
    name: str = at("later.case.label")
    earlier: ComparedTime
    later: ComparedTime
    speedup: float | None


class DiffLine(Output):
    """Its numbers in the two files. An added line has no `earlier`, and a removed one no `later`."""

    earlier: int | None
    later: int | None
    text: str


class ChangedFile(Output):
    """`change` is added, removed or changed. `note` says why some of its lines are left out, if so."""

    path: str
    change: str
    hunks: list[list[DiffLine]]
    note: str


class EntryComparison(Output):
    """`speedup` is the earlier time over the later. Unless `complete`, other files may differ too."""

    earlier: ComparedEntry
    later: ComparedEntry
    speedup: float | None
    cases: list[ComparedCase]
    files: list[ChangedFile]
    complete: bool = at("is_whole")


@router.get("submissions/{int:number}/comparison", response=EntryComparison)
def compare_submissions(
    request: HttpRequest, number: int, other: Annotated[int, Query(alias="with")]
) -> comparisons.Comparison:
    """`with` is another of the same team's entries for the same problem."""
    entry = find_entry(person_of(request), number)
    if not (found := comparisons.candidates(entry).filter(pk=other).first()):
        raise HttpError(404, f"The team has no other entry {other} for this problem.")
    return comparisons.compare(entry, found)
