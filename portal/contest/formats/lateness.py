"""How late an entry is, what that costs, which entry then counts, and where a team's late days go."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal

from portal.contest.formats.points import ZERO, plain, rounded

MOST_DAYS = 365  # In a budget.


def days_late(due_at: datetime, received_at: datetime, zone: tzinfo) -> int:
    """The days begun since the deadline, or 0 before it. Each ends at the deadline's time on the clock."""
    if received_at.timestamp() < due_at.timestamp():
        return 0
    # Within one zone, Python subtracts on the wall clock, which goes back when summer time ends.
    return max(1, (received_at.astimezone(zone) - due_at.astimezone(zone)) // timedelta(days=1) + 1)


@dataclasses.dataclass(frozen=True)
class Cost:
    days: int = 0  # From the budget.
    percent: int = 0  # Of the entry's points.

    def __str__(self) -> str:
        parts = [count_days(self.days, "late day")] if self.days else []
        parts += [f"{self.percent}% of its points"] if self.percent else []
        return " and ".join(parts) or "nothing"

    def taken_from(self, points: Decimal) -> Decimal:
        return rounded(points * (100 - self.percent) / 100) if self.percent else points


@dataclasses.dataclass(frozen=True)
class Policy:
    """A team's budget of `days` pays first. Lateness that it doesn't cover costs `percent` of the points."""

    days: int = 0
    percent: int = 10
    per_day: bool = True  # Else the share is taken once, however late the entry is.

    def __str__(self) -> str:
        share = f"{self.percent}% of its points" + " for each day begun" * self.per_day
        cost = "earns no points" if self.percent == 100 else f"costs {share}"
        if not self.percent:
            return "A late entry costs no points."
        if not self.days:
            return f"A late entry {cost}."
        budget = count_days(self.days, "late day")
        return f"Each team has {budget} for all problems together. Beyond that, a late entry {cost}."

    def cost(self, days_late: int, days_left: int) -> Cost:
        """Days are spent only where they save points."""
        spent = min(days_late, days_left)
        with_days, without = self._percent(days_late - spent), self._percent(days_late)
        return Cost(spent, with_days) if with_days < without else Cost(0, without)

    def _percent(self, days: int) -> int:
        return min(100, self.percent * (days if self.per_day else min(days, 1)))


@dataclasses.dataclass(frozen=True)
class Candidate:
    entry: int
    days_late: int
    points: Decimal  # Before the cost of lateness.


@dataclasses.dataclass(frozen=True)
class Priced:
    candidate: Candidate
    cost: Cost
    points: Decimal  # After the cost.


@dataclasses.dataclass(frozen=True)
class Choice:
    """A team's best on-time and best late results in one problem, and the one that counts."""

    counted: Priced
    on_time: Priced | None
    late: Priced | None

    @property
    def reason(self) -> str:
        """Empty if nothing was late."""
        if self.late is None:
            return ""
        late = self.late.candidate
        said = f"Entry {late.entry} is {count_days(late.days_late)} late, which"
        if self.on_time and late.points <= self.on_time.points:
            return f"{said} costs nothing: the on-time entry earns at least as much, so that one counts."
        if self.counted is not self.late:
            return (
                f"{said} would cost {self.late.cost}. That leaves {plain(self.late.points)},"
                " which is no more than the on-time entry has, so that one counts."
            )
        said += f" costs {self.late.cost}."
        if self.late.cost.percent:
            said += f" That leaves {plain(self.late.points)} of {plain(late.points)}."
        if self.on_time:
            entry, points = self.on_time.candidate.entry, plain(self.on_time.points)
            said += f" It counts, since the best on-time entry, {entry}, has only {points}."
        return said


def choose(policy: Policy, candidates: Iterable[Candidate], days: int) -> Choice | None:
    """Which of a team's entries counts in one problem, if it may spend so many late days there.

    Of equal points the one that spends fewer days counts, then the less late, then the first given.
    """
    priced = sorted((_priced(policy, entry, days) for entry in candidates), key=_merit)
    on_time = next((one for one in priced if not one.candidate.days_late), None)
    late = next((one for one in priced if one.candidate.days_late), None)
    return Choice(priced[0], on_time, late) if priced else None


def allot(budget: int, offers: Sequence[Mapping[int, Decimal]]) -> tuple[int, ...]:
    """The days for each problem that give the highest total. An offer has the points by days, from 0.

    Spending them in order would let a further entry, a mark or an extension lower a total. Of equal totals
    the one that spends fewest days is taken, and then the one that spends them on the earlier offers.
    """
    best: dict[int, tuple[Decimal, tuple[int, ...]]] = {0: (ZERO, ())}  # By the days spent so far.
    for offer in offers:
        earlier, best = best, {}
        for spent, (total, given) in earlier.items():
            for days, points in offer.items():
                if spent + days <= budget:
                    plan = total + points, (*given, days)
                    best[spent + days] = max(plan, best.get(spent + days, plan))
    return best[max(best, key=lambda spent: (best[spent][0], -spent))][1]


def count_days(count: int, unit: str = "day") -> str:
    return f"{count} {unit}{'s' * (count != 1)}"


def _priced(policy: Policy, entry: Candidate, days_left: int) -> Priced:
    cost = policy.cost(entry.days_late, days_left) if entry.days_late and entry.points else Cost()
    return Priced(entry, cost, cost.taken_from(entry.points))


def _merit(one: Priced) -> tuple[Decimal, int, int, Decimal]:
    return -one.points, one.cost.days, one.candidate.days_late, -one.candidate.points
