"""Which rank gets which fragments."""

import pytest

from testbed.onsite.runner.judging import dealing


@pytest.mark.parametrize(
    ("count", "ranks", "deal", "expected"),
    [
        (7, 3, None, "0001122"),
        (2, 4, {}, "02"),
        (0, 2, {"order": "cyclic"}, ""),
        (8, 3, {"weights": [3, 0, 1]}, "00000022"),
        (7, 3, {"order": "cyclic"}, "0120120"),
        (9, 2, {"order": "cyclic", "run": 2, "weights": [1, 2]}, "001111001"),
        (6, 2, {"pattern": [1, 0, 1]}, "110011"),
        (7, 3, {"order": "cyclic", "run": 2, "pattern": [2, 0]}, "2200220"),
    ],
)
def test_owners(count, ranks, deal, expected):
    assert "".join(map(str, dealing.owners(count, ranks, deal))) == expected


@pytest.mark.parametrize(
    ("deal", "words"),
    [
        ([1], "only these fields"),
        ({"runs": 2}, "only these fields"),
        ({"order": "random"}, "blocks or cyclic"),
        ({"order": "cyclic", "run": 0}, "whole number"),
        ({"run": 2}, "Only a cyclic"),
        ({"weights": [0, 0]}, "not all 0"),
        ({"weights": [True, 1.5]}, "whole numbers"),
        ({"weights": [1]}, "2 here, not 1"),
        ({"weights": [1, 1], "pattern": [0]}, "not both"),
        ({"pattern": [2]}, "from 0 to 1"),
        ({"pattern": []}, "from 0 to 1"),
    ],
)
def test_a_bad_deal_is_refused(deal, words):
    with pytest.raises(ValueError, match=words):
        dealing.owners(4, 2, deal)
