from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from portal.contest.formats.lateness import Candidate, Cost, Policy, allot, choose, days_late

BERLIN = ZoneInfo("Europe/Berlin")  # Its clocks go forward on 25 March 2040, and back on 28 October.


@pytest.mark.parametrize(
    ("due", "hours", "days"),
    [
        ((2040, 1, 1, 12), -0.001, 0),
        ((2040, 1, 1, 12), 0, 1),
        ((2040, 1, 1, 12), 23.999, 1),
        ((2040, 1, 1, 12), 24, 2),
        ((2040, 3, 24, 12), 22.9, 1),
        ((2040, 3, 24, 12), 23, 2),
        ((2040, 10, 27, 12), 24.9, 1),
        ((2040, 10, 27, 12), 25, 2),
        ((2040, 10, 28, 2, 30), 0.75, 1),  # The clock then shows 02:15 again.
    ],
)
def test_a_late_day_ends_at_the_deadlines_time_on_the_clock(due, hours, days):
    due_at = datetime(*due, tzinfo=BERLIN)
    received_at = due_at.astimezone(UTC) + timedelta(hours=hours)
    assert days_late(due_at, received_at, BERLIN) == days
    assert days_late(due_at, received_at.astimezone(BERLIN), BERLIN) == days


@pytest.mark.parametrize(
    ("policy", "late", "left", "cost"),
    [
        (Policy(0, 10), 3, 0, Cost(0, 30)),
        (Policy(0, 40), 3, 0, Cost(0, 100)),
        (Policy(0, 25, per_day=False), 3, 0, Cost(0, 25)),
        (Policy(5, 10), 3, 5, Cost(3, 0)),
        (Policy(5, 10), 3, 1, Cost(1, 20)),
        (Policy(5, 25, per_day=False), 3, 2, Cost(0, 25)),
        (Policy(5, 100), 3, 2, Cost(0, 100)),
    ],
)
def test_the_budget_pays_first_but_only_where_that_saves_points(policy, late, left, cost):
    assert policy.cost(late, left) == cost


def chosen(policy, *rows):
    return choose(policy, [Candidate(key, days, Decimal(points)) for key, days, points in rows], policy.days)


def test_the_better_in_points_counts_and_both_are_kept():
    a, b = chosen(Policy(), (1, 0, 8), (2, 1, "9.95")), chosen(Policy(), (3, 0, 8), (4, 2, 10))
    assert (a.counted.points, a.on_time.candidate.entry, a.late) == (Decimal("8.96"), 1, a.counted)
    assert a.reason == (
        "Entry 2 is 1 day late, which costs 10% of its points. That leaves 8.96 of 9.95."
        " It counts, since the best on-time entry, 1, has only 8."
    )
    assert (b.counted, b.late.points) == (b.on_time, 8)
    assert "no more than the on-time entry has" in b.reason


def test_days_are_spent_only_for_a_gain():
    equal, nothing = chosen(Policy(3, 100), (1, 0, 5), (2, 1, 5)), chosen(Policy(3, 100), (5, 1, 0))
    assert (equal.counted, nothing.counted.cost) == (equal.on_time, Cost())
    assert "which costs nothing" in equal.reason
    assert chosen(Policy(3, 100), (3, 3, 7), (4, 2, 7)).counted.cost == Cost(2, 0)


@pytest.mark.parametrize(
    ("offers", "days"),
    [
        ([{0: 9, 3: 10}, {0: 0, 2: 8}, {0: 0, 1: 1}], (0, 2, 1)),
        ([{0: 0, 2: 5}, {0: 0, 2: 5}], (2, 0)),
        ([{0: 0, 3: 5}, {0: 0, 2: 5}], (0, 2)),
    ],
)
def test_days_go_where_they_save_most_then_where_fewest_do_then_to_the_earliest(offers, days):
    assert allot(3, offers) == days
