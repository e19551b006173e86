"""Nothing that a team hands in, or is granted, lowers its total."""

import itertools
import random
from datetime import UTC, datetime
from decimal import Decimal

from portal.contest.formats import standing
from portal.contest.formats.lateness import Policy
from portal.contest.formats.points import Facts, Scheme
from portal.contest.formats.scoring import Scoring
from portal.contest.formats.standing import Entry, MarkedReport, Terms, Work

TO_BEST = {"form": "proportional", "to": "best", "per": "case", "cases": ["a", "b"], "points": 10}
TERMS = [Terms(name, Scheme.read({"rules": [TO_BEST]}), Scoring(), Decimal(9)) for name in "xyz"]
_numbers = itertools.count()


def entry(days_late, a, b):
    cases = {
        name: {"verdict": "accepted", "seconds": time, "reference": 1} for name, time in (("a", a), ("b", b))
    }
    facts = Facts("accepted", a + b, 1, cases)
    return Entry(next(_numbers), datetime(2040, 1, 1, tzinfo=UTC), days_late, facts)


def test_a_teams_entry_that_wins_one_case_lowers_only_its_rivals_points():
    entries = {1: (entry(0, 1, 4), entry(0, 50, 1)), 2: (entry(0, 1, 4),)}
    assert standing.tally(Policy(), [Work(TERMS[0], entries, {})], frozenset()).totals == {1: 20, 2: 12.5}


def test_no_entry_mark_or_extension_lowers_a_total_and_a_kept_tally_agrees():
    chance = random.Random(1)
    for _ in range(40):
        policy = Policy(chance.randrange(5), chance.choice([10, 40, 100]), chance.random() < 0.5)
        work, last = [Work(terms, {2: (entry(0, 3, 3),)}, {}) for terms in TERMS], None
        for _ in range(15):
            index, late = chance.randrange(3), chance.randrange(4)
            terms, entries, reports, _ = work[index]
            own = entries.get(1, ())
            if chance.random() < 0.6:
                own = (*own, entry(late, chance.randint(1, 9), chance.randint(1, 9)))
            elif 1 not in reports:
                reports = {1: MarkedReport(late, Decimal(chance.randrange(10)))}
            else:
                own = [one._replace(days_late=max(0, one.days_late - 1)) for one in own]
                reports = {1: reports[1]._replace(days_late=max(0, reports[1].days_late - 1))}
            work[index] = Work(terms, entries | {1: standing.shortlist(own)}, reports)

            now = standing.tally(policy, work, frozenset(), last)

            assert now == standing.tally(policy, work, frozenset())
            assert now.totals[1] == sum(now.points_of(1).values()) >= (last.totals[1] if last else 0)
            spent = sum(each.cells[1].days_spent for each in now.columns.values() if 1 in each.cells)
            assert 0 <= now.days_left[1] == policy.days - spent
            last = now
