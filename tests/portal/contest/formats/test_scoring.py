import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.formats import advice, ranking
from portal.contest.formats.scoring import Case, Scoring
from tests.support import cases

TWO = (Case("a", work=1), Case("b", work=16))
WEIGHTED = (Case("a", work=1, weight=3), Case("b", work=16))


def rounds(**times):
    return [
        {"case": name, "verdict": "accepted", "seconds": time} for name, own in times.items() for time in own
    ]


@pytest.mark.parametrize(
    ("scoring", "seconds", "score"),
    [
        (Scoring(TWO, unit="x"), 2, 2),
        (Scoring(TWO, "sum", "x"), 8.5, 2),
        (Scoring(WEIGHTED, unit="x"), 1, 2),
        (Scoring(WEIGHTED, "sum", "x"), 9.5, 2),
        (Scoring((Case("a", work=1, weight=0), TWO[1]), unit="x"), 8, 2),
        (Scoring(TWO), 2, None),
    ],
)
def test_the_cases_medians_are_combined(scoring, seconds, score):
    assert scoring.seconds(rounds(a=[0.5, 9, 0.1], b=[8, 8, 1])) == seconds
    assert scoring.score(seconds) == score
    assert Scoring.read(scoring.stored()) == scoring


def test_a_geometric_mean_of_microseconds_is_rounded_to_the_nanosecond():
    assert Scoring(TWO).times(rounds(a=[1.001e-6, 2e-6], b=[9.003e-6, 4e-6])) == [3.002e-6, 2.828e-6]


def test_the_combined_score_is_the_geometric_mean_of_the_cases_scores():
    scoring, timed = Scoring(TWO, unit="x"), rounds(a=[0.3], b=[0.7])
    scores = [one.score for one in scoring.results(timed, {})]
    assert scores == [1 / 0.3, 16 / 0.7]
    assert scoring.score(scoring.seconds(timed)) == pytest.approx(math.sqrt(math.prod(scores)))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.integers(1, 86_400_000_000), min_size=2, max_size=2))
def test_a_time_in_microseconds_keeps_the_median_that_was_stored(microseconds):
    timed = [{"seconds": one / 1e6} for one in microseconds]
    assert Scoring().seconds(timed) == sum(microseconds) / 2_000_000
    assert Scoring().times(timed) == [one["seconds"] for one in timed]


def test_a_final_of_a_few_microseconds_is_ranked():
    places = ranking.interleaved(
        {name: ranking.Timed(time, [time] * 10) for name, time in (("slow", 1.3e-6), ("fast", 1.1e-6))}
    )
    assert [(place.key, place.rank) for place in places] == [("fast", 1), ("slow", 2)]
    assert ranking.needs_confirming(1.01e-6, 1.1e-6)


def test_the_advice_names_a_case_that_nears_its_own_limit():
    manifest = cases.package(cases.listed({"name": "a"}, {"name": "b", "seconds": 1})).manifest
    assert advice.on(manifest, False, rounds(a=[0.01], b=[0.4])) == ""
    assert "half of the 1 s limit of the case b" in advice.on(manifest, False, rounds(a=[0.6], b=[0.6]))
    assert "so quick" in advice.on(manifest, False, rounds(a=[0.01], b=[0.02]))
