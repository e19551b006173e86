import statistics
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest import ranking

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
# Levels about 2% apart with noise of that size, so that both halves of the rule decide some pairs.
entry = st.builds(
    lambda level, noise: [(level + each) / 1e6 for each in noise],
    st.sampled_from([96_000, 98_000, 100_000, 102_000, 105_000, 200_000]),
    st.lists(st.integers(-2500, 2500), min_size=10, max_size=10),
)
fields = st.lists(entry, min_size=1, max_size=7).map(lambda entries: dict(enumerate(entries)))


def ranks(field):
    return {place.key: place.rank for place in ranking.interleaved(field)}


def beats_in_words(ours, theirs):
    ours, theirs = ([Fraction(str(time)) for time in times] for times in (ours, theirs))
    wins = sum(a < b for a, b in zip(ours, theirs, strict=True))
    return wins >= 9 and 1 - statistics.median(ours) / statistics.median(theirs) > Fraction(2, 100)


@quick
@given(fields)
def test_rank_is_one_plus_the_entries_that_beat_it(field):
    expected = {
        key: 1 + sum(beats_in_words(other, ours) for other in field.values()) for key, ours in field.items()
    }
    places = ranking.interleaved(field)
    assert ranks(field) == expected
    assert [place.rank for place in places] == sorted(expected.values())
    assert places[0].rank == 1
    assert all(place.tied == (list(expected.values()).count(place.rank) > 1) for place in places)


@quick
@given(fields, st.permutations(range(10)), st.integers(1, 9))
def test_order_and_scale_make_no_difference(field, order, factor):
    changed = {key: [field[key][index] * factor for index in order] for key in reversed(field)}
    assert ranks(changed) == ranks(field)


@quick
@given(fields, st.lists(st.integers(0, 9000), min_size=10, max_size=10))
def test_running_faster_never_costs_a_rank_or_gives_a_rival_one(field, gains):
    before = ranks(field)
    after = ranks(field | {0: [time - gain / 1e6 for time, gain in zip(field[0], gains, strict=True)]})
    assert after[0] <= before[0]
    assert all(after[key] >= before[key] for key in field if key)


@quick
@given(fields)
def test_a_twin_shares_the_rank(field):
    found = ranks(field | {"twin": field[0]})
    assert found["twin"] == found[0] == ranks(field)[0]


@quick
@given(st.lists(st.integers(1, 6), max_size=8))
def test_live_ranks_count_the_faster_teams(times):
    found = {place.key: place.rank for place in ranking.by_time(dict(enumerate(times)))}
    assert found == {key: 1 + sum(other < time for other in times) for key, time in enumerate(times)}


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        ([0.098] * 10, False),
        ([0.097999] * 10, True),
        ([0.05] * 9 + [9], True),
        ([0.05] * 8 + [9, 9], False),
        ([0.05] * 8 + [0.1, 0.1], False),
    ],
    ids=["exactly 2%", "just over 2%", "nine wins", "eight wins", "a draw is no win"],
)
def test_the_boundaries(ours, expected):
    assert ranking.beats(ours, [0.1] * 10) is expected


def test_a_missing_round_is_an_error():
    with pytest.raises(ValueError, match="9 rounds, not 10"):
        ranking.interleaved({"a": [0.1] * 9})
