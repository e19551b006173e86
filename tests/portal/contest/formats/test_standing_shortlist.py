"""Dropping the entries that can't count changes nobody's points."""

import random
from datetime import UTC, datetime

from portal.contest.formats import standing
from portal.contest.formats.lateness import Policy
from portal.contest.formats.points import Facts, Scheme
from portal.contest.formats.scoring import Case, Scoring

SCORING = Scoring((Case("a"), Case("b")))
RULES = [
    {"form": "share", "points": 3},
    {"form": "thresholds", "steps": [{"at": 3, "points": 1}, {"at": 2, "points": 4}]},
    {"form": "thresholds", "per": "case", "measure": "ratio", "steps": [{"at": 1, "points": 2}]},
    {"form": "proportional", "points": 5, "none_beyond": 2},
    {"form": "proportional", "per": "case", "to": "best", "points": 7},
]


def entry(chance, number):
    cases = {
        name: {"verdict": "accepted", "seconds": chance.randint(1, 4), "reference": chance.randint(2, 3)}
        if chance.random() < 0.8
        else {"verdict": "crashed", "seconds": None, "reference": 2}
        for name in "ab"
    }
    times, references = ([case[key] for case in cases.values()] for key in ("seconds", "reference"))
    whole = (
        ("accepted", *map(SCORING.combined, (times, references))) if all(times) else ("crashed", None, None)
    )
    return standing.Entry(
        number, datetime.fromtimestamp(number, UTC), chance.choice([0, 0, 1, 3]), Facts(*whole, cases)
    )


def test_totals_are_those_of_all_entries():
    chance, dropped = random.Random(1), 0
    for _ in range(40):
        policy = Policy(chance.randint(0, 4), chance.choice([0, 10, 100]))
        whole, short = [], []
        for name in "xy":
            terms = standing.Terms(name, Scheme.read({"rules": chance.sample(RULES, 2)}), SCORING)
            entries = {team: tuple(entry(chance, number) for number in range(8)) for team in range(3)}
            kept = {team: standing.shortlist(own) for team, own in entries.items()}
            dropped += 24 - sum(map(len, kept.values()))
            whole.append(standing.Work(terms, entries, {}))
            short.append(standing.Work(terms, kept, {}))

        one, other = (standing.tally(policy, work, frozenset({2})) for work in (whole, short))

        assert (one.totals, one.days_left) == (other.totals, other.days_left)
    assert dropped > 400
