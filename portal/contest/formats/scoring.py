"""How the times of a problem's cases become one time and a score. `gridchallenge verify` uses it too."""

from __future__ import annotations

import decimal
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from portal.contest.formats import ranking

if TYPE_CHECKING:
    from portal.contest.formats.problems.manifests import Manifest

Round = Mapping[str, Any]  # As in result.json.
# Unlike the C library's, decimal's ln and exp are correctly rounded, so every machine gets the same digits.
_EXACT = decimal.Context(prec=24, rounding=decimal.ROUND_HALF_EVEN)


@functools.lru_cache(maxsize=64)  # Each row of a board combines the same works.
def combine(how: str, values: tuple[float, ...], weights: tuple[float, ...]) -> float:
    """The weighted "geomean", or the weighted "sum"."""
    if how not in ("geomean", "sum"):
        raise ValueError(f"cases can't be combined by {how!r}")
    if len(values) == 1:  # Pages call a lone case's time its median, whatever its weight.
        return values[0]
    with decimal.localcontext(_EXACT):
        terms, factors = ([decimal.Decimal(repr(one)) for one in each] for each in (values, weights))
        if how == "sum":
            return float(sum(term * factors[index] for index, term in enumerate(terms)))
        logarithms = sum(term.ln() * factors[index] for index, term in enumerate(terms))
        return float((logarithms / sum(factors, decimal.Decimal())).exp())


@dataclass(frozen=True)
class Case:
    name: str = ""  # Empty for the one case of a problem that lists none.
    input: str = "ranked"  # The generator's kind, or the data set's name.
    work: float | None = None
    weight: float = 1
    shape: str = ""  # In words.
    processes: int = 1
    nodes: int = 1
    cpus: int = 0  # Over all its nodes. 0 means whole nodes.
    gpus: int = 0  # Over all its nodes.

    @property
    def label(self) -> str:
        return self.name or self.input


@dataclass(frozen=True)
class CaseResult:
    case: Case
    verdict: str | None  # None if the entry didn't reach it.
    failure: str  # Completes "the program ...".
    seconds: float | None  # The median, if it passed.
    score: float | None
    reference_seconds: float | None
    page_cache: str  # Whether an input on disk was warm or cold.
    rounds: list[Round]

    @property
    def speedup(self) -> float | None:
        return self.reference_seconds / self.seconds if self.reference_seconds and self.seconds else None


@dataclass(frozen=True)
class Scoring:
    """Each result keeps its own, since its problem may get another package. The default is one plain case."""

    cases: tuple[Case, ...] = (Case(),)
    combine: str = "geomean"
    unit: str = ""
    clock: str = "process"

    @classmethod
    def of(cls, manifest: Manifest) -> Scoring:
        cases = (
            Case(
                name=case.name,
                input=case.data.name if case.data else case.input,
                work=case.work,
                weight=case.weight,
                shape=str(case.shape),
                processes=case.shape.count,
                nodes=case.shape.nodes,
                cpus=case.shape.cpus * case.shape.nodes,
                gpus=case.shape.gpus * case.shape.nodes,
            )
            for case in manifest.cases
        )
        return cls(tuple(cases), manifest.score.combine, manifest.score.unit, manifest.score.clock)

    @classmethod
    def read(cls, stored: Mapping[str, Any] | None) -> Scoring:
        """Results from before problems had cases store nothing."""
        return cls(**{**stored, "cases": tuple(Case(**one) for one in stored["cases"])}) if stored else cls()

    def stored(self) -> dict[str, Any]:
        return asdict(self) | {"cases": [asdict(case) for case in self.cases]}

    @property
    def has_cases(self) -> bool:
        return any(case.name for case in self.cases)

    @property
    def has_score(self) -> bool:
        return bool(self.unit) and all(case.work for case in self.cases)

    @property
    def is_timed_by_harness(self) -> bool:
        return self.clock == "harness"

    @property
    def is_plain(self) -> bool:
        return not (self.has_cases or self.is_timed_by_harness)

    @property
    def method(self) -> str:
        """How several cases are combined, in words."""
        weighted = "weighted " if any(case.weight != 1 for case in self.cases) else ""
        return weighted + ("sum" if self.combine == "sum" else "geometric mean")

    def combined(self, seconds: Sequence[float]) -> float:
        """One time from a time for each case, in the cases' order."""
        time = self._combine(seconds)
        return time if len(self.cases) == 1 else max(round(time, 9), 1e-9)

    def seconds(self, rounds: Iterable[Round]) -> float:
        """The time that ranks an entry: the combination of its cases' medians."""
        return self.combined([ranking.median(times) for times in self._by_case(rounds)])

    def times(self, rounds: Iterable[Round]) -> list[float]:
        """Each round's combined time."""
        by_case = self._by_case(rounds)
        return [self.combined([times[index] for times in by_case]) for index in range(len(by_case[0]))]

    def timed(self, rounds: Sequence[Round]) -> ranking.Timed:
        return ranking.Timed(self.seconds(rounds), self.times(rounds))

    def score(self, seconds: float | None) -> float | None:
        """The cases' works, combined as their times are, over the combined time."""
        if not (seconds and self.has_score):
            return None
        return self._combine([case.work or 0 for case in self.cases]) / seconds

    def work(self, case: str | None) -> float | None:
        """A case's score in one second, or with None the problem's."""
        if case is None:
            return self.score(1)
        return next((one.work for one in self.cases if one.name == case and self.unit), None)

    def case_facts(self, rounds: Iterable[Round], reference: Mapping[str, float]) -> dict[str, Any]:
        """What points need to know of each case that the entry reached, by its name."""
        return {
            one.case.name: {
                "verdict": one.verdict,
                "seconds": one.seconds,
                "reference": one.reference_seconds,
            }
            for one in self.results(rounds, reference)
            if one.verdict
        }

    def results(self, rounds: Iterable[Round], reference: Mapping[str, float]) -> list[CaseResult]:
        """`reference` has the reference's time by each case's name, where that is known."""
        own, results = by_case(rounds), []
        for case in self.cases:
            ran = own.get(case.name, [])
            failed = next((one for one in ran if one["verdict"] != "accepted"), None)
            seconds = ranking.median([one["seconds"] for one in ran]) if ran and not failed else None
            results.append(
                CaseResult(
                    case,
                    verdict=(failed or ran[0])["verdict"] if ran else None,
                    failure=failed.get("failure", "") if failed else "",
                    seconds=seconds,
                    score=case.work / seconds if self.unit and case.work and seconds else None,
                    reference_seconds=reference.get(case.name),
                    page_cache=page_cache(ran),
                    rounds=ran,
                )
            )
        return results

    def _combine(self, values: Sequence[float]) -> float:
        return combine(self.combine, tuple(values), tuple(case.weight for case in self.cases))

    def _by_case(self, rounds: Iterable[Round]) -> list[list[float]]:
        found = by_case(rounds)
        return [[one["seconds"] for one in found[case.name]] for case in self.cases]


def by_case(rounds: Iterable[Round]) -> dict[str, list[Round]]:
    found: dict[str, list[Round]] = {}
    for one in rounds:
        found.setdefault(one.get("case", ""), []).append(one)
    return found


def medians(rounds: Iterable[Round]) -> dict[str, float]:
    """By each case's name."""
    return {name: ranking.median([one["seconds"] for one in own]) for name, own in by_case(rounds).items()}


def process_seconds(one: Round) -> float:
    """How long a round's whole run took, whichever clock gave its time."""
    return float(one.get("process_seconds") or one["seconds"])


def page_cache(rounds: Iterable[Round]) -> str:
    """A case is cold if any of its rounds was."""
    return min((one["page_cache"] for one in rounds if one.get("page_cache")), default="")
