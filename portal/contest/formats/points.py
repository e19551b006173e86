"""What an entry earns under its problem's rules for points. `gridchallenge verify` uses it too.

Each line of an award is rounded to a hundredth, in `rounded`. Everything else is a sum of lines, so that a
participant can add them up.
"""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from decimal import ROUND_HALF_UP, Decimal
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from portal.contest.formats.scoring import Scoring

MAX_RULES, MAX_STEPS, MAX_POINTS, MAX_FACTOR = 100, 20, 10_000, 1_000_000
LEAST_BOUND, MAX_BOUND = Decimal("1e-9"), 10**18
ZERO, ONE, HUNDREDTH = Decimal(0), Decimal(1), Decimal("0.01")
ACCEPTED = "accepted"

# However it was typed, a number is stored and shown in one way.
Plain = AfterValidator(lambda number: Decimal(plain(number)))
Points = Annotated[Decimal, Field(gt=0, le=MAX_POINTS, decimal_places=2), Plain]
Bound = Annotated[Decimal, Field(ge=LEAST_BOUND, le=MAX_BOUND, decimal_places=9), Plain]
Factor = Annotated[Decimal, Field(ge=1, le=MAX_FACTOR, decimal_places=6), Plain]
CaseName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
# The fastest times: under each case's name, and under None for the whole problem.
Best = Mapping[str | None, float]


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PointsStep(Stored):
    at: Bound  # In the rule's measure.
    points: Points  # In all, not on top of the step before.


class PointsRule(Stored):
    form: Literal["right", "share", "thresholds", "proportional"]
    per: Literal["problem", "case"] = "problem"
    cases: Annotated[tuple[CaseName, ...], Field(max_length=64)] = ()  # Or all.
    points: Points | None = None  # Thresholds have theirs in the steps.
    # Of thresholds. "ratio" is the time over the reference's, and "speedup" is its inverse.
    measure: Literal["time", "score", "ratio", "speedup"] = "time"
    steps: Annotated[tuple[PointsStep, ...], Field(max_length=MAX_STEPS)] = ()
    # Of a proportion. The two factors are multiples of the time that it is to.
    to: Literal["reference", "best"] = "reference"
    full_within: Factor = ONE
    none_beyond: Factor | None = None

    @field_validator("steps")
    @classmethod
    def _fewest_points_first(cls, steps: tuple[PointsStep, ...]) -> tuple[PointsStep, ...]:
        return tuple(sorted(steps, key=lambda step: step.points))

    @property
    def most(self) -> Decimal:
        """Of one line."""
        return self.points or max((step.points for step in self.steps), default=ZERO)

    @property
    def basis(self) -> str:
        """Whose time the entry's is compared with: "reference", "best", or nobody's."""
        if self.form == "thresholds":
            return "reference" if self.measure in ("ratio", "speedup") else ""
        return self.to if self.form == "proportional" else ""

    def case_names(self, scoring: Scoring) -> list[str]:
        return list(self.cases or (case.name for case in scoring.cases))

    def subjects(self, scoring: Scoring) -> list[str | None]:
        """It gives a line for each of these: a case's name, or None for the whole problem."""
        return [*self.case_names(scoring)] if self.per == "case" else [None]


class Scheme(Stored):
    """A problem's rules, whose points add up. It is hashable, and false if it has no rules."""

    rules: Annotated[tuple[PointsRule, ...], Field(max_length=MAX_RULES)] = ()

    @classmethod
    def read(cls, stored: Mapping[str, Any] | None) -> "Scheme":
        """Raises ValueError for what is not a scheme."""
        return cls.model_validate(stored or {})

    def stored(self) -> dict[str, Any]:
        return {"rules": [rule.model_dump(mode="json", exclude_defaults=True) for rule in self.rules]}

    def __bool__(self) -> bool:
        return bool(self.rules)

    @property
    def needs_best(self) -> bool:
        return any(rule.basis == "best" for rule in self.rules)

    def most(self, scoring: Scoring) -> Decimal:
        return sum((rule.most * len(rule.subjects(scoring)) for rule in self.rules), ZERO)


class Facts(NamedTuple):
    """All that an entry's points depend on. These are columns of a Result: `Facts(*row)`."""

    verdict: str
    seconds: float | None
    reference_seconds: float | None
    case_facts: Mapping[str, Mapping[str, Any]]  # See `Scoring.case_facts`.

    def of(self, case: str | None) -> tuple[str, float | None, float | None]:
        """The verdict, the time and the reference's time. A case that wasn't reached has no verdict."""
        if case is None:
            return self.verdict, self.seconds, self.reference_seconds
        found = self.case_facts.get(case)
        return (found["verdict"], found["seconds"], found["reference"]) if found else ("", None, None)


class Target(NamedTuple):
    seconds: Decimal  # The longest time that earns the points.
    points: Decimal


class Line(NamedTuple):
    """What one rule gives for one case, or for the whole problem. `points_words` explains it."""

    rule: PointsRule
    case: str | None
    points: Decimal
    verdict: str
    seconds: float | None = None
    basis_seconds: float | None = None  # The reference's or the best team's, if the rule compares with it.
    target: Target | None = None  # The next step that a faster program would reach.
    passed: tuple[int, int] = (0, 0)  # Of a share: so many cases of so many.

    @property
    def lacks_reference(self) -> bool:
        return bool(self.seconds) and self.rule.basis == "reference" and not self.basis_seconds


@dataclasses.dataclass(frozen=True)
class Award:
    lines: tuple[Line, ...]

    @functools.cached_property
    def points(self) -> Decimal:
        return sum((line.points for line in self.lines), ZERO)

    @property
    def most(self) -> Decimal:
        return sum((line.rule.most for line in self.lines), ZERO)


def rounded(points: Decimal) -> Decimal:
    return points.quantize(HUNDREDTH, ROUND_HALF_UP)


def plain(number: Decimal) -> str:
    """With no exponent and no trailing zeros: 10 and 2.5."""
    return f"{number.normalize():f}"


def best_of(entries: Iterable[Facts]) -> dict[str | None, float]:
    """Only accepted entries set a best time, or a program made for one case would lower everyone's points."""
    best: dict[str | None, float] = {}
    for entry in entries:
        for case in (None, *entry.case_facts) if entry.verdict == ACCEPTED else ():
            if seconds := entry.of(case)[1]:
                best[case] = min(seconds, best.get(case, seconds))
    return best


def award(scheme: Scheme, scoring: Scoring, facts: Facts, best: Best) -> Award:
    """An entry that failed its build, the sample or a gate has reached no case, so it earns nothing."""
    return Award(
        tuple(
            _line(rule, case, scoring, facts, best)
            for rule in scheme.rules
            for case in rule.subjects(scoring)
        )
    )


def targets(rule: PointsRule, case: str | None, scoring: Scoring, reference: float | None) -> list[Target]:
    """A rule's thresholds as times. There are none without the work or the reference's time that it needs."""
    if rule.measure == "time":
        return [Target(step.at, step.points) for step in rule.steps]
    if not (known := scoring.work(case) if rule.measure == "score" else reference):
        return []
    if rule.measure == "ratio":
        return [Target(_exact(known) * step.at, step.points) for step in rule.steps]
    return [Target(_exact(known) / step.at, step.points) for step in rule.steps]


def _line(rule: PointsRule, case: str | None, scoring: Scoring, facts: Facts, best: Best) -> Line:
    verdict, seconds, reference = facts.of(case)
    if rule.form == "share":
        names = rule.case_names(scoring)
        right = sum(facts.of(name)[0] == ACCEPTED for name in names)
        return Line(rule, case, rounded(rule.most * right / len(names)), verdict, passed=(right, len(names)))
    if verdict != ACCEPTED or not seconds:
        return Line(rule, case, ZERO, verdict)
    if rule.form == "right":
        return Line(rule, case, rule.most, verdict, seconds)
    time = _exact(seconds)
    # `best` has the other teams' times, so the entry can be faster, or have no rival.
    basis = min(seconds, best.get(case, seconds)) if rule.basis == "best" else reference
    if rule.form == "thresholds":
        steps = targets(rule, case, scoring, reference)
        points = max((step.points for step in steps if time <= step.seconds), default=ZERO)
        target = next((step for step in steps if step.points > points), None)
    else:
        points, target = _in_proportion(rule, time, _exact(basis)) if basis else (ZERO, None)
    return Line(rule, case, points, verdict, seconds, basis if rule.basis else None, target)


def _in_proportion(rule: PointsRule, time: Decimal, basis: Decimal) -> tuple[Decimal, Target | None]:
    if time <= basis * rule.full_within:
        return rule.most, None
    if rule.none_beyond and time > basis * rule.none_beyond:
        return ZERO, Target(basis * rule.none_beyond, rounded(rule.most / rule.none_beyond))
    points = rounded(rule.most * basis / time)
    return points, Target(basis * rule.full_within, rule.most) if points < rule.most else None


def _exact(number: float) -> Decimal:
    return Decimal(repr(number))
