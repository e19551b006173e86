"""Two worlds that differ only in what is hidden look the same to a reader."""

import re

import pytest
from django.test import Client

from accounts.models import Team
from accounts.people import tokens
from portal.contest.boards import standing
from portal.contest.models import Problem, Submission
from portal.contest.rules.visibility import Audience, pseudonym
from tests.support.course import RIGHT, STEPS, TO_BEST
from tests.support.people import browser, text

FREEZE = -30


@pytest.fixture
def term(course):
    course.ada, course.bob, course.eve = map(course.person, ("Ada", "Bob", "Eve"))
    course.rules(freezes_at=course.day(FREEZE), late_days=3, late_percent=20)
    course.one = course.problem("one", RIGHT, TO_BEST, due=-32, late=-25)
    course.two = course.problem("two", TO_BEST, due=-31.5, late=5)
    course.three = course.problem("three", STEPS, TO_BEST, due=10)
    course.ask_for_report(course.one, 5)
    course.ask_for_report(course.two, 5, released=False)
    for problem in (course.one, course.three):
        course.enter(course.ada, problem, 2)
        course.enter(course.bob, problem, 2)
    for person in (course.ada, course.bob):
        course.enter(person, course.two, 3, day=-31)
    course.enter(course.ada, course.three, 1.5, day=-20)
    return course


def seen_by(term, person):
    client = browser(person) if person else Client()
    headers = {"Authorization": f"Bearer {tokens.create(person, 'test')}"} if person else {}
    routes = ["standing", "standing-csv", *(["my-points"] if person else [])]
    replies = [client.get(term.url(route)) for route in routes]
    replies.append(client.get("/api/v1/standing", headers=headers))
    assert {reply.status_code for reply in replies} == {200}
    return [re.sub(r'<input type="hidden"[^>]*>', "", reply.text) for reply in replies]


def unopened(term, **fields):
    problem = term.problem("secret", TO_BEST, due=-45, late=-35, **fields)
    for person in (term.ada, term.bob, term.eve):
        term.enter(person, problem, 1, day=-42.5)


HIDDEN = {
    "a new best team": lambda t: t.enter(t.bob, t.three, 0.1, day=-20),
    "an entry at the instant of the freeze": lambda t: t.enter(t.bob, t.three, 0.1, day=FREEZE),
    "a team's first entry": lambda t: t.enter(t.eve, t.three, 0.1, day=-20),
    "an entry that waits": lambda t: t.enter(t.eve, t.three, "", day=-40),
    "a failure": lambda t: t.enter(t.eve, t.three, "crashed", day=-40),
    "late days spent on an earlier problem": lambda t: t.report(t.bob, t.one, 10, day=-29.5),
    "an extension": lambda t: t.extend(t.bob, t.one, -20),
    "an extension that was used": lambda t: (
        t.extend(t.bob, t.one, -20),
        t.enter(t.bob, t.one, 0.1, day=-21),
    ),
    "unreleased marks": lambda t: [t.report(one, t.two, 9, day=-31) for one in (t.bob, t.eve)],
    "a problem that isn't open": lambda t: unopened(t, is_open=False),
    "a problem that is yet to open": lambda t: unopened(t, opens_at=t.day(1)),
}


@pytest.mark.parametrize("fact", HIDDEN)
def test_no_reader_can_tell(term, fact):
    before = [seen_by(term, reader) for reader in (None, term.ada)]

    HIDDEN[fact](term)

    assert [seen_by(term, reader) for reader in (None, term.ada)] == before
    standing._keeper.cache_clear()
    assert [seen_by(term, reader) for reader in (None, term.ada)] == before


def test_the_comparison_would_notice(term):
    before = seen_by(term, term.ada)
    term.enter(term.bob, term.three, 0.1, day=FREEZE - 0.01)
    assert all(old != new for old, new in zip(before, seen_by(term, term.ada), strict=True))


def test_a_team_has_its_own_points_in_full_and_organisers_have_everyones(term):
    term.enter(term.bob, term.three, 0.75, day=-20)
    ada = term.team(term.ada).pk

    def points(tally):
        return tally.points_of(ada)["three"]

    assert points(standing.own(Audience.of(term.ada, term.event), ada)) == 18
    assert points(term.standing(term.organiser).tally) == 13
    assert term.totals(term.ada) == term.totals() == [(1, "Ada", 40), (1, "Bob", 40)]
    others = browser(term.organiser).get(term.url("standing-csv"), {"as": "others"})
    assert others.text == Client().get(term.url("standing-csv")).text


def test_under_pseudonyms_neither_names_nor_the_order_of_ties_tell_who_is_who(term):
    term.rules(visibility="pseudonymous")
    for number in range(6):
        person = term.person(f"Student {number}")
        term.enter(person, term.three, 3, day=-60 + number)
    before = seen_by(term, None)
    tied = [name for rank, name, _ in term.totals() if rank == 3]

    for team in Team.objects.all():
        Team.objects.filter(pk=team.pk).update(name=f"Renamed {-team.pk}")
    Submission.objects.filter(seconds=3, problem=term.three).update(received_at=term.day(-70))

    assert seen_by(term, None) == before
    assert (len(tied), tied) == (6, sorted(tied))
    assert all(pseudonym(term.team(term.ada)) in each and "Ada" not in each for each in before)


def test_a_members_only_standing_is_for_members(term):
    term.rules(visibility="members")
    for url in (term.url("standing"), term.url("standing-csv"), "/api/v1/standing"):
        refused = Client().get(url)
        assert refused.status_code in (302, 401, 403)
        assert "Bob" not in refused.text
    assert term.url("standing") not in Client().get(term.url("event")).text
    assert all("Bob" in each for each in seen_by(term, term.ada)[:2])


def test_only_a_shown_problem_with_points_brings_the_tab(course, client):
    course.problem("plain")
    course.problem("secret", RIGHT, is_open=False)
    assert "Standing" not in text(client.get(course.url("event")))

    Problem.objects.filter(name="secret").update(is_open=True)

    assert course.url("standing") in client.get(course.url("event")).text
