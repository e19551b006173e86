"""The planner, against a count made minute by minute."""

from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.bookings import planner
from testbed.bookings.planner import Availability, Span

MINUTE, ZERO, HORIZON = timedelta(minutes=1), datetime(2030, 1, 1, tzinfo=UTC), 60


def span(start, length, nodes):
    return Span(ZERO + start * MINUTE, ZERO + (start + length) * MINUTE, nodes)


spans = st.builds(span, st.integers(0, 40), st.integers(1, 10), st.integers(1, 3))
diaries = st.builds(
    Availability,
    st.integers(1, 5),
    st.integers(5, 25).map(MINUTE.__mul__),
    st.integers(1, 6).map(MINUTE.__mul__),
    st.lists(spans, max_size=6),
    st.lists(spans, max_size=2),
)


def taken(spans, minute):
    return sum(s.nodes for s in spans if s.start <= ZERO + minute * MINUTE < s.end)


def fits(site, start, length, nodes):
    own = range(start, start + length)
    if any(taken(site.closed, m) or taken(site.booked, m) + nodes > site.capacity for m in own):
        return False
    first, last, rest = own[0], own[-1], site.break_length // MINUTE
    while before := [m for m in range(first - rest, first) if taken(site.booked, m)]:
        first = before[0]
    while after := [m for m in range(last + 1, last + rest + 1) if taken(site.booked, m)]:
        last = after[-1]
    return (last + 1 - first) * MINUTE <= site.max_stretch


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(diaries, st.integers(1, 3)), min_size=1, max_size=3),
    st.integers(1, 9),
    st.integers(0, 30),
)
def test_the_earliest_slot_is_the_first_that_fits_everywhere(needs, length, not_before):
    starts = range(not_before, HORIZON - length + 1)
    first = next((s for s in starts if all(fits(site, s, length, n) for site, n in needs)), None)
    found = planner.earliest(needs, length * MINUTE, ZERO + not_before * MINUTE, ZERO + HORIZON * MINUTE)
    assert found == (None if first is None else ZERO + first * MINUTE)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(spans, max_size=40))
def test_no_order_of_requests_overbooks_or_leaves_no_break(requests):
    site = Availability(3, 12 * MINUTE, 4 * MINUTE, [])
    for wanted in requests:
        if planner.obstacle(site, wanted) is None:
            site.booked.append(wanted)
    load = [taken(site.booked, minute) for minute in range(HORIZON)]
    assert max(load) <= 3
    runs = "".join("x" if nodes else "." for nodes in load).split("....")
    assert max(len(run.strip(".")) for run in runs) <= 12


def test_a_slot_can_open_where_nothing_starts_or_ends():
    site = Availability(1, 10 * MINUTE, 5 * MINUTE, [span(8, 4, 1)])
    assert planner.earliest([(site, 1)], 4 * MINUTE, ZERO, ZERO + HORIZON * MINUTE) == ZERO + 2 * MINUTE
