"""A live board is kept between readings, and no reader can tell."""

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from accounts import teams
from portal.contest import boards, entrants, nominations
from portal.contest.audiences import Audience
from portal.contest.models import Problem
from tests.support import large_event
from tests.support.contest import Contest, hours


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


def standing(contest, person=None):
    board = boards.live(contest.problem, Audience.of(person, contest.event))
    return [(row.name, row.result.seconds) for row in board.rows]


def page(contest, person=None):
    client = Client()
    if person:
        client.force_login(person)
    return client.get(contest.url("leaderboard", contest.problem.name)).text.partition("<main")[2]


def test_a_second_reading_touches_no_entry(contest):
    contest.enter(contest.person("Ada"), 0.5)
    assert "500.0" in page(contest)
    contest.enter(contest.person("Bo"), "wrong_answer")
    with CaptureQueriesContext(connection) as queries:
        assert "500.0" in page(contest)
    assert not [query for query in queries if "contest_submission" in query["sql"]]


def test_each_change_shows_at_the_next_reading(contest, organiser):
    ada = contest.person("Ada")
    team, earlier_copy = contest.team(ada), Problem.objects.get()
    assert standing(contest) == []
    first = contest.enter(ada, 0.5)
    assert standing(contest) == [("Ada", 0.5)]
    better = contest.enter(ada, 0.2)
    earlier_copy.save()
    assert standing(contest) == [("Ada", 0.2)]
    contest.problem.submissions.filter(pk=better.pk).update(verdict="crashed", seconds=None)
    assert standing(contest) == [("Ada", 0.5)]
    teams.rename(team, "Engines", organiser)
    assert standing(contest) == [("Engines", 0.5)]
    entrants.disqualify(team, "Copied", organiser)
    assert standing(contest) == []
    entrants.reinstate(team, organiser)
    assert standing(contest) == [("Engines", 0.5)]
    with transaction.atomic():
        first.seconds = 0.4
        first.save()
        assert standing(contest) == [("Engines", 0.4)]
        transaction.set_rollback(True)
    assert standing(contest) == [("Engines", 0.5)]


@pytest.mark.parametrize("order", [1, -1])
def test_readers_in_turn_each_get_their_own_view(contest, organiser, order):
    ada, bo = contest.person("Ada"), contest.person("Bo")
    contest.enter(ada, 0.5)
    contest.schedule(visibility="pseudonymous", freezes_at=hours(0), preliminary=(-1, 1))
    contest.enter(ada, 0.125)
    for reader in [organiser, ada, bo, None][::order] * 2:
        text = page(contest, reader)
        for secret in ("Ada", "125.0", "/entries/"):
            assert (secret in text) == (reader == organiser), (reader, secret)
        assert text.count('r="3"/>') == (2 if reader == organiser else 1)  # The chart's dots.
        assert ("your team" in text) == (reader == ada)


def test_the_quick_query_picks_what_the_general_one_does(contest, organiser):
    members = large_event.grow(contest.event, teams=8, entries_each=10, site_count=0)
    entrants.disqualify(members[0].team, "Copied", organiser)
    entries = contest.problem.submissions.all()
    entries.filter(team=members[1].team, verdict="accepted").update(seconds=1.0)
    expected = list(nominations.one_per_team(entries))
    assert len(expected) == 7
    assert list(nominations.fastest(entries, contest.event)) == expected
