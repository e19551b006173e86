from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.formats import marks, ranking

seeded = settings(derandomize=True, deadline=None, max_examples=60)
weights = st.fixed_dictionaries(dict.fromkeys(range(3), st.integers(1, 100)))
sheets = st.lists(st.fixed_dictionaries(dict.fromkeys(range(3), st.integers(0, 10))), min_size=1, max_size=6)


def test_a_score_is_the_mean_of_weighted_means_with_halves_rounded_up():
    assert str(marks.score([{1: 10, 2: 4}, {1: 7, 2: 7}], {1: 3, 2: 1})) == "7.75"
    assert str(marks.score([{1: 1, 2: 0}], {1: 1, 2: 7})) == "0.13"
    assert str(marks.score([{1: 0}], {1: 5})) == "0.00"


@seeded
@given(sheets, weights, st.integers(2, 9))
def test_only_proportions_matter_and_order_does_not(sheets, weights, factor):
    scaled = {key: factor * weight for key, weight in reversed(weights.items())}
    score, all_marks = marks.score(sheets, weights), [mark for sheet in sheets for mark in sheet.values()]
    assert marks.score(sheets[::-1] * factor, scaled) == score
    assert min(all_marks) <= score <= max(all_marks)


@seeded
@given(sheets, weights, st.integers(0, 2))
def test_a_better_mark_never_lowers_the_score(sheets, weights, key):
    assert marks.score([sheets[0] | {key: 10}, *sheets[1:]], weights) >= marks.score(sheets, weights)


@seeded
@given(st.dictionaries(st.integers(), st.integers(0, 5).map(Decimal)))
def test_a_rank_is_one_more_than_the_number_of_higher_scores(scores):
    ranks = {place.key: place.rank for place in ranking.by_time({k: -float(v) for k, v in scores.items()})}
    assert ranks == {key: 1 + sum(other > own for other in scores.values()) for key, own in scores.items()}
    assert list(ranks.values()) == sorted(ranks.values())
