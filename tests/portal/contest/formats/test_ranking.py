import statistics
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.formats import ranking

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
# Levels about 2% apart with noise of that size, so that both halves of the rule decide some pairs.
entry = st.builds(
    lambda level, noise: [(level + each) / 1e6 for each in noise],
    st.sampled_from([96_000, 98_000, 100_000, 102_000, 105_000, 200_000]),
    st.lists(st.integers(-2500, 2500), min_size=10, max_size=10),
)
fields = st.lists(entry, min_size=1, max_size=7).map(lambda entries: dict(enumerate(entries)))


def timed(field):
    return {key: ranking.Timed(ranking.median(times), times) for key, times in field.items()}


def ranks(field, further=None, rules=ranking.RULES):
    return {place.key: place.rank for place in ranking.interleaved(timed(field), timed(further or {}), rules)}


def beats_in_words(ours, theirs):
    ours, theirs = ([Fraction(str(time)) for time in times] for times in (ours, theirs))
    wins = sum(a < b for a, b in zip(ours, theirs, strict=True))
    return wins >= 9 and 1 - statistics.median(ours) / statistics.median(theirs) > Fraction(2, 100)


def median_of(times):
    return statistics.median(Fraction(str(time)) for time in times)


@quick
@given(fields)
def test_no_better_rank_has_a_worse_median_and_a_tie_is_with_the_leader(field):
    places = ranking.interleaved(timed(field))
    medians = [median_of(field[place.key]) for place in places]
    assert medians == sorted(medians)
    for position, place in enumerate(places):
        leader = places[place.rank - 1]
        assert leader.rank == place.rank <= position + 1
        assert not beats_in_words(field[leader.key], field[place.key])
        assert medians[place.rank - 1] >= Fraction(95, 100) * medians[position]
        assert place.tied == (sum(other.rank == place.rank for other in places) > 1)


def test_two_lucky_rounds_buy_no_rank():
    field = {"fast": [0.456] * 10, "erratic": [1.645] * 8 + [0.06] * 2, "steady": [0.84] * 10}
    assert ranks(field) == {"fast": 1, "steady": 2, "erratic": 3}


@pytest.mark.parametrize(
    ("second", "rank"),
    [
        ([0.1] * 8 + [0.01] * 2, 1),
        ([0.100001] * 8 + [0.01] * 2, 2),
        ([0.096] * 10, 1),
        ([0.098] * 10, 2),
    ],
    ids=["the leader is exactly 5% faster", "just over 5%", "under the margin", "beaten"],
)
def test_who_shares_a_rank(second, rank):
    assert ranks({"a": [0.095] * 10, "b": second}) == {"a": 1, "b": rank}


def test_ties_do_not_chain():
    field = {number: [0.1 * 1.015**number] * 10 for number in range(5)}
    assert ranks(field) == {0: 1, 1: 1, 2: 3, 3: 3, 4: 5}


@quick
@given(fields)
def test_under_version_1_rank_is_one_plus_the_entries_that_beat_it(field):
    expected = {
        key: 1 + sum(beats_in_words(other, ours) for other in field.values()) for key, ours in field.items()
    }
    assert ranks(field, rules=1) == expected


@pytest.mark.parametrize(
    ("seconds", "best", "expected"),
    [
        (0.95, 1, True),
        (0.900001, 1, True),
        (0.9, 1, False),
        (1, 1, False),
        (1.01, 1, False),
        (1, None, False),
    ],
)
def test_only_a_narrow_gain_needs_confirming(seconds, best, expected):
    assert ranking.needs_confirming(seconds, best) is expected


@quick
@given(fields, st.permutations(range(10)), st.integers(1, 9))
def test_order_and_scale_make_no_difference(field, order, factor):
    changed = {key: [field[key][index] * factor for index in order] for key in reversed(field)}
    assert ranks(changed) == ranks(field)


@quick
@given(fields)
def test_a_twin_shares_the_rank(field):
    found = ranks(field | {"twin": field[0]})
    assert found["twin"] == found[0]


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
    # Under the first rules, an entry's rank is 1 plus the number of entries that beat it.
    assert (ranks({"ours": ours, "theirs": [0.1] * 10}, rules=1)["theirs"] == 2) is expected


def test_a_missing_round_is_an_error():
    with pytest.raises(ValueError, match="different numbers of rounds"):
        ranks({"a": [0.1] * 9, "b": [0.1] * 10})


def test_the_wins_needed_are_those_that_chance_gives_at_most_11_times_in_1000():
    assert [ranking.wins_needed(rounds) for rounds in (3, 6, 7, 10, 20, 40)] == [4, 7, 7, 9, 16, 28]


@pytest.mark.parametrize(
    ("seconds", "promoted", "expected"),
    [
        ([1, 2, 3, 4, 4.1], None, []),
        ([1, 2, 3, 3.1, 5], None, [2, 3]),
        ([1, 1.05, 2, 4], None, [0, 1]),
        ([1 + step / 1000 for step in range(30)], None, range(10)),
        ([1 + step / 1000 for step in range(30)], 20, range(15, 25)),
        ([1 + step / 1000 for step in range(30)], 29, range(20, 30)),
        ([1, 1.01, 1.02], 3, []),
        ([1, 1.001, 1.002, 1.003, *[1.01] * 8], None, range(12)),
        ([1, *[1.01] * 12], None, range(13)),
        ([*[1] * 8, *(1 + step / 1000 for step in range(1, 20))], 10, range(15)),
        ([1, 1.001, 1.002, 1.003, *[1.01] * 17], None, range(4)),
        ([1] * 21, None, []),
    ],
    ids=[
        "no place is in doubt",
        "third place",
        "first place",
        "at most ten",
        "the last promoted",
        "near the end",
        "all go on",
        "equal times come in together",
        "a leader and a crowd of equals",
        "equal times above",
        "or stay out together",
        "too many are equal",
    ],
)
def test_who_the_contenders_are(seconds, promoted, expected):
    field = timed({number: [time] * 10 for number, time in reversed(list(enumerate(seconds)))})
    found = ranking.contenders(field, promoted)
    assert sorted(found, key=lambda key: (seconds[key], key)) == list(expected)
    assert [seconds[key] for key in found] == sorted(seconds[key] for key in found)


def test_a_wide_lead_that_rests_on_a_few_rounds_is_in_doubt():
    assert ranking.contenders(timed({"lucky": [0.5] * 6 + [2] * 4, "steady": [1] * 10})) == [
        "lucky",
        "steady",
    ]


def test_further_rounds_alone_order_the_contenders_and_move_nobody_else():
    first = {"a": [0.5] * 10, "b": [1] * 10, "c": [1.01] * 10, "d": [1.02] * 10, "e": [1.021] * 10}
    further = {"b": [9] * 40, "c": [0.1] * 40, "d": [0.101] * 40}
    assert ranks(first, further) == {"a": 1, "c": 2, "d": 2, "b": 4, "e": 5}


@pytest.mark.parametrize(("wins", "rank"), [(27, 1), (28, 2)])
def test_a_narrow_lead_takes_28_of_the_further_rounds(wins, rank):
    further = {"a": [0.97] * wins + [1.5] * (40 - wins), "b": [1] * 40}
    assert ranks({"a": [1] * 10, "b": [1] * 10}, further) == {"a": 1, "b": rank}
