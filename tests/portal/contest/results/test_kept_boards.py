"""A live board is kept between readings, and no reader can tell."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from accounts.models import Team
from accounts.people import teams
from portal.contest.boards import boards, nominations
from portal.contest.models import Problem, Submission
from portal.contest.rules import entrants
from portal.contest.rules.visibility import Audience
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


def test_writes_that_bypass_the_models_show_too(contest):
    entry = contest.enter(contest.person("Ada"), 0.5)
    assert standing(contest) == [("Ada", 0.5)]
    Team.objects.filter(pk=entry.team_id).update(name="Engines")
    assert standing(contest) == [("Engines", 0.5)]
    entry.pk, entry.sha256, entry.seconds = 1, "another", 0.25
    Submission.objects.bulk_create([entry])
    assert standing(contest) == [("Engines", 0.25)]
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM contest_submission WHERE id = 1")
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


def test_the_quick_query_picks_each_teams_fastest_entry_and_the_earlier_of_equals(contest, organiser):
    members = large_event.grow(contest.event, teams=8, entries_each=10, site_count=0)
    entrants.disqualify(members[0].team, "Copied", organiser)
    entries = contest.problem.submissions.all()
    entries.filter(team=members[1].team, verdict="accepted").update(seconds=1.0)
    timed = entries.exclude(seconds=None).exclude(team=members[0].team)
    best = {entry.team_id: entry for entry in timed.order_by("-seconds", "-received_at", "-pk")}
    expected = sorted(best.values(), key=lambda entry: (entry.received_at, entry.pk))
    assert len(expected) == 7
    assert list(nominations.fastest(entries, contest.event)) == expected


@pytest.mark.parametrize("change", ["disqualify", "nominate"])
def test_a_rename_can_overlap_another_change_to_its_team(transactional_db, contest, organiser, change):
    """Both need the team's row. If they shared a revision too, PostgreSQL would end one as a deadlock."""
    ada = contest.person("Ada")
    team, entry, renamed = contest.team(ada), contest.enter(ada, 0.5), threading.Event()
    nominations.nominate(ada, entry)

    def rename():
        try:
            teams.rename(Team.objects.get(pk=team.pk), "Engines", organiser)
        finally:
            renamed.set()
            connection.close()

    with ThreadPoolExecutor() as pool, transaction.atomic():
        if change == "disqualify":
            entrants.disqualify(team, "Copied", organiser)
        else:
            nominations.nominate(ada, entry)
        renaming = pool.submit(rename)
        renamed.wait(0.5)  # On SQLite it waits for this transaction.
    renaming.result()
    assert standing(contest) == ([] if change == "disqualify" else [("Engines", 0.5)])
