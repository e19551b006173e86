"""What an entry earns, and the rules that are refused."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.formats import points, points_checks, points_words
from portal.contest.formats.points import Facts, Scheme
from portal.contest.formats.scoring import Scoring
from tests.support import cases

SIZES, PLAIN = cases.package().manifest, cases.package("").manifest


def steps(*pairs):
    return [{"at": at, "points": earns} for at, earns in pairs]


def scoring_of(names):
    return Scoring.of(cases.package(cases.listed(*({"name": name} for name in names))).manifest)


def entry(scoring, outcomes, reference=1.0):
    """`outcomes` has a time or a failing verdict for each case."""
    rounds = [
        {"case": case.name, "verdict": one if isinstance(one, str) else "accepted", "seconds": one}
        for case, one in zip(scoring.cases, outcomes, strict=True)
    ]
    verdict = next((one for one in outcomes if isinstance(one, str)), "accepted")
    facts = scoring.case_facts(rounds, {case.name: reference for case in scoring.cases})
    if verdict != "accepted":
        return Facts(verdict, None, None, facts)
    return Facts(verdict, scoring.seconds(rounds), reference, facts)


def award(rules, scoring, outcomes, best=None, **options):
    return points.award(Scheme(rules=rules), scoring, entry(scoring, outcomes, **options), best or {})


def lines(earned):
    return [points.plain(line.points) for line in earned.lines]


def test_cs149_gives_each_scene_2_if_right_and_7_for_speed():
    scoring = scoring_of("abcdefgh")
    rules = [
        {"form": "right", "per": "case", "points": 2},
        {"form": "proportional", "per": "case", "points": 7, "full_within": 1.2, "none_beyond": 10},
    ]
    earned = award(rules, scoring, [0.05, 0.12, 0.121, 0.2, 0.3, 1.0, 1.01, "wrong_answer"], reference=0.1)
    assert lines(earned) == [*"2222222", "0", "7", "7", "5.79", "3.5", "2.33", "0.7", "0", "0"]
    assert (earned.points, earned.most, Scheme(rules=rules).most(scoring)) == (Decimal("40.32"), 72, 72)
    assert points_words.next_step(earned) == "Get the case h right."
    assert (
        points_words.reason(earned.lines[11], scoring)
        == "200 ms, and the reference's time is 100 ms. The entry takes 2 × as long."
    )
    assert [points_words.step(earned.lines[index]) for index in (9, 11, 14)] == [
        "",
        "120 ms would earn 7 points.",
        "1 s would earn 0.7 points.",
    ]


@pytest.mark.parametrize(
    ("seconds", "expected", "step"),
    [
        (4.00001, 0, "A time of 4 s in the case graded would add 1 point."),
        (4, 1, "A time of 2 s in the case graded would add 2 points."),
        (0.71, 3, "A time of 700 ms in the case graded would add 2 points."),
        (0.7, 5, ""),
    ],
)
def test_aalto_shows_five_benchmarks_and_grades_one_by_thresholds(seconds, expected, step):
    scoring = scoring_of(["a", "b", "c", "graded", "e"])
    rule = {
        "form": "thresholds",
        "per": "case",
        "cases": ["graded"],
        "steps": steps((0.7, 5), (4, 1), (2, 3)),
    }
    earned = award([rule], scoring, [0.001, 5, 5, seconds, "time_limit"])
    assert (earned.points, earned.most, points_words.next_step(earned)) == (expected, 5, step)


def test_ipc23_adds_the_share_of_tests_passed_to_the_best_time_over_ones_own():
    scoring = scoring_of("abcdefg")
    rules = [{"form": "share", "points": 50}, {"form": "proportional", "to": "best", "points": 20}]
    field = [[1] * 7, [3] * 7, [0.1] * 5 + ["crashed"] * 2]
    best = points.best_of(entry(scoring, outcomes) for outcomes in field)
    assert best == dict.fromkeys([None, *"abcdefg"], 1)
    earned = [award(rules, scoring, outcomes, best) for outcomes in field]
    assert [lines(each) for each in earned] == [["50", "20"], ["50", "6.67"], ["35.71", "0"]]
    assert points_words.reason(earned[2].lines[0], scoring) == "5 of 7 right."
    assert points_words.next_step(earned[1]) == "A time of 1 s would add 13.33 points."


@pytest.mark.parametrize("best", [{}, {None: 3.0}])
def test_the_first_entry_and_one_beyond_the_best_get_full_points_and_no_more(best):
    assert award([{"form": "proportional", "to": "best", "points": 20}], Scoring(), [2], best).points == 20


@pytest.mark.parametrize(
    ("measure", "at", "needed"),
    [("time", 0.3, 0.3), ("score", 8, 2), ("ratio", 3, 0.3), ("speedup", 4, 0.025)],
)
def test_a_threshold_is_met_exactly_at_the_time_that_the_next_step_names(measure, at, needed):
    rule = {
        "form": "thresholds",
        "per": "case",
        "cases": ["large"],
        "measure": measure,
        "steps": steps((at, 4)),
    }
    met, missed = (
        award([rule], Scoring.of(SIZES), [1, one], reference=0.1) for one in (needed, needed + 1e-6)
    )
    assert (met.points, missed.points, missed.lines[0].target) == (4, 0, (Decimal(str(needed)), 4))
    assert points_words.time(missed.lines[0].seconds) != points_words.time(needed, is_target=True)


def test_the_problems_score_combines_the_cases():
    rule = {"form": "thresholds", "measure": "score", "steps": steps((8, 1), (16, 2))}
    earned = award([rule], Scoring.of(SIZES), [0.25, 1])
    assert earned.points == 1
    assert points_words.reason(earned.lines[0], Scoring.of(SIZES)) == "500 ms, which is 8 GFLOP/s."


def test_an_entry_without_a_reference_time_says_so():
    (line,) = award([{"form": "proportional", "points": 7}], Scoring(), [1], reference=None).lines
    assert (line.points, line.lacks_reference) == (0, True)
    assert "reference's time is not known" in points_words.reason(line, Scoring())


EVERY_FORM = [
    {"form": "right", "points": 1},
    {"form": "share", "points": 10},
    {"form": "thresholds", "per": "case", "measure": "ratio", "steps": steps((2, 1), (0.5, 3))},
    {"form": "proportional", "per": "case", "points": 7, "full_within": 1.2, "none_beyond": 3},
    {"form": "proportional", "to": "best", "points": 3.33},
]


def test_an_entry_that_fails_a_gate_earns_nothing():
    earned = points.award(Scheme(rules=EVERY_FORM), Scoring.of(SIZES), Facts("crashed", None, None, {}), {})
    assert earned.points == 0
    said = {points_words.reason(line, Scoring.of(SIZES)) for line in earned.lines}
    assert said == {"Crashed.", "0 of 2 right.", "Not run."}


@settings(max_examples=50)
@given(st.lists(st.floats(1e-6, 5), min_size=2, max_size=2), st.floats(1, 4))
def test_a_faster_entry_never_earns_less(times, slowdown):
    fast, slow = (
        award(EVERY_FORM, Scoring.of(SIZES), [one * factor for one in times], {None: 0.5})
        for factor in (1, slowdown)
    )
    assert 0 <= slow.points <= fast.points <= fast.most


def test_a_scheme_is_stored_in_one_way():
    scheme = Scheme(rules=[{"form": "thresholds", "steps": steps(("1E+1", "1.50"), (1e-7, 20))}])
    assert scheme.stored() == {
        "rules": [{"form": "thresholds", "steps": steps(("10", "1.5"), ("1E-7", "20"))}]
    }
    assert Scheme.read(scheme.stored()) == scheme


@pytest.mark.parametrize(
    "number", ["NaN", "Infinity", 0, -1, "0.001", 10_001, "1e999999", "1e-999999", "many"]
)
def test_points_are_hundredths_within_the_limit(number):
    with pytest.raises(ValueError, match="points"):
        Scheme.read({"rules": [{"form": "right", "points": number}]})


def thresholds(*pairs, **others):
    return {"form": "thresholds", "steps": steps(*pairs), **others}


STORED = cases.package(
    f'[[data]]\nname = "year"\nsha256 = "{"a" * 64}"\nsize_mb = 3\ngenerate = "9"\nanswer = "year.answer"\n'
    + cases.listed({"name": "year", "data": "year"}, {"name": "small", "seconds": 1}),
    {"year.answer": "7"},
).manifest
FRAGMENTS = PLAIN.model_copy(update={"inputs": PLAIN.inputs.model_copy(update={"fragments": True})})


@pytest.mark.parametrize(
    ("manifest", "rule", "cause"),
    [
        (PLAIN, thresholds((5.1, 1)), "“1 point for 5.1 s or less” is beyond the time limit, 5 s"),
        (STORED, thresholds((2, 1), per="case"), "beyond the time limit of the case small, 1 s"),
        (SIZES, thresholds((1, 1), per="case", measure="score"), "beyond the time limit of the case large"),
        (PLAIN, thresholds((1, 1), (2, 3)), "out of order: 1 point for 1 s or less, and 3 points for 2 s"),
        (PLAIN, thresholds((2, 1), (1, 1)), "out of order"),
        (PLAIN, thresholds((2, 1), (2, 3)), "out of order"),
        (PLAIN, thresholds((2, 1), (1, 3), measure="speedup"), "out of order"),
        (PLAIN, thresholds(), "at least one threshold"),
        (PLAIN, thresholds((1, 1), measure="score"), "needs a score.unit"),
        (PLAIN, thresholds((1, 1), points=3), "takes no “points”"),
        (FRAGMENTS, thresholds((1, 1), measure="ratio"), "never solves a timed input in fragments"),
        (STORED, {"form": "proportional", "points": 1}, "no time in year, where the answer is stored"),
        (PLAIN, {"form": "proportional", "points": 1, "full_within": 2, "none_beyond": 2}, "must be more"),
        (PLAIN, {"form": "right"}, "Give the points"),
        (PLAIN, {"form": "share", "points": 1}, "has no cases"),
        (SIZES, {"form": "share", "points": 1, "cases": ["huge"]}, "no case called huge"),
        (SIZES, {"form": "share", "points": 1, "cases": ["small", "small"]}, "named twice"),
        (SIZES, {"form": "right", "points": 1, "cases": ["small"]}, "can't name cases"),
        (PLAIN, thresholds((5, 1)), ""),
        (STORED, {"form": "proportional", "points": 1, "per": "case", "cases": ["small"]}, ""),
        (FRAGMENTS, {"form": "proportional", "points": 1, "to": "best"}, ""),
    ],
)
def test_points_that_cannot_be_reached_are_refused_with_the_cause(manifest, rule, cause):
    found = points_checks.of_rule(points.PointsRule(**rule), manifest, is_validated=False)
    assert [cause in mistake for mistake in found] == [True] * bool(cause), found
