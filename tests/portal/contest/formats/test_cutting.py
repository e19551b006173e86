import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.formats import cutting
from portal.contest.formats.cutting import Cost, Costs, Piece


def cut(seconds, at_once=1, seed=1):
    costs = Costs(Cost(0, 2, 1), {key: Cost(2, 4, one) for key, one in enumerate(seconds)})
    return cutting.cut(
        Piece(tuple(costs.entries), range(10)), costs, 1800, at_once, random.Random(seed)
    ), costs


def cells(pieces):
    return Counter((key, index) for piece in pieces for key in piece.entries for index in piece.rounds)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from([0.01, 1, 30, 400, 1500]), min_size=1, max_size=60), st.integers(1, 12))
def test_every_entry_has_every_round_once_and_each_piece_fits(seconds, at_once):
    pieces, costs = cut(seconds, at_once)
    assert cells(pieces) == cells([Piece(tuple(costs.entries), range(10))])
    for piece, likely in zip(pieces, costs.of_series(pieces), strict=True):
        assert likely <= 1200 or len(piece.entries) == len(piece.rounds) == 1


@pytest.mark.parametrize(
    ("seconds", "at_once", "count"),
    [([0.2] * 3, 8, 1), ([1] * 100, 1, 2), ([1] * 100, 4, 4), ([5] * 100, 64, 10)],
)
def test_entries_share_their_jobs_while_a_round_fits_and_slots_are_used_if_that_pays(seconds, at_once, count):
    pieces, _ = cut(seconds, at_once)
    assert [len(piece.entries) for piece in pieces] == [len(seconds)] * count


def test_a_round_that_is_cut_gives_no_team_the_same_company_or_the_same_turn():
    company, first = Counter(), Counter()
    for seed in range(200):
        pieces, _ = cut([250] * 8, seed=seed)
        company.update(key for piece in pieces if 0 in piece.entries for key in piece.entries if key)
        first.update(key for piece in pieces[::2] for key in piece.entries)  # One of two nodes gets these.
    assert all(abs(company[key] / 2000 - 3 / 7) < 0.05 for key in range(1, 8))
    assert all(abs(first[key] / 2000 - 1 / 2) < 0.05 for key in range(8))


def test_halving_ends_at_one_round_of_one_entry():
    whole = Piece((1, 2, 3), range(10, 15))
    waiting, smallest = [whole], []
    while waiting:
        parts = cutting.halves(piece := waiting.pop(), random.Random(1))
        waiting += parts
        smallest += [] if parts else [piece]
    assert (cells(smallest), len(smallest)) == (cells([whole]), 15)


def test_each_job_gets_the_first_free_slot():
    jobs = ([(seconds, {0: 1 / slots}) for seconds in (5, 1, 1, 1)] for slots in (1, 2, 9))
    assert list(map(cutting.elapsed, jobs)) == [8, 5, 5]


def test_a_job_waits_for_all_its_sites_and_is_passed_only_on_others():
    jobs = [(5, {1: 0.5}), (2, {1: 1, 2: 1}), (1, {2: 0.5}), (1, {3: 1}), (1, {2: 0.5})]
    assert cutting.starts(jobs) == [0, 5, 7, 0, 7]
