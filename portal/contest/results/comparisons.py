"""Two of a team's entries for one problem, side by side: what changed, and what that did to the times."""

import dataclasses

from django.db.models import QuerySet

from portal.contest.formats import source_diffs
from portal.contest.formats.scoring import CaseResult
from portal.contest.models import Submission, storage


@dataclasses.dataclass(frozen=True)
class CasePair:
    earlier: CaseResult
    later: CaseResult

    @property
    def speedup(self) -> float | None:
        return _speedup(self.earlier.seconds, self.later.seconds)


@dataclasses.dataclass(frozen=True)
class Comparison:
    earlier: Submission
    later: Submission
    cases: list[CasePair]
    files: list[source_diffs.FileDiff]
    is_whole: bool  # False if an upload couldn't be read to its end, so that other files may differ too.

    @property
    def speedup(self) -> float | None:
        return _speedup(self.earlier.seconds, self.later.seconds)


def candidates(entry: Submission) -> QuerySet[Submission]:
    """Whoever may see an entry may see these too."""
    return entry.problem.submissions.filter(team=entry.team).exclude(pk=entry.pk).defer("report")


def compare(entry: Submission, other: Submission) -> Comparison:
    earlier, later = sorted([entry, other], key=lambda one: (one.received_at, one.pk))
    cases = [CasePair(*pair) for pair in zip(earlier.case_results, later.case_results, strict=True)]
    old, new = _tree(earlier), _tree(later)
    return Comparison(earlier, later, cases, source_diffs.compare(old, new), old.is_whole and new.is_whole)


def _tree(entry: Submission) -> source_diffs.Tree:
    try:
        with storage.path(entry.sha256).open("rb") as upload:
            return source_diffs.read_tree(entry.file_name, upload)
    except FileNotFoundError:
        return source_diffs.Tree({}, is_whole=False)


def _speedup(earlier: float | None, later: float | None) -> float | None:
    return earlier / later if earlier and later else None
