"""In a term, pages lead to what is due, and leave out the parts of a contest that it doesn't use."""

import re

import pytest

from portal.contest.models import FreeRoutine, Phase
from tests.support.course import RIGHT, Course
from tests.support.free_routine import Actor


@pytest.fixture
def term(event, organiser):
    return Course(event, organiser)


@pytest.fixture
def ada(term):
    return Actor(term.event, term.person("Ada"))


def tabs(reader):
    nav = reader.get("event").content.decode().partition('aria-label="Main"')[2].partition("</nav>")[0]
    return {label: href for href, label in re.findall(r'href="([^"]*)"[^>]*>([^<]*)', nav)}


def test_the_tabs_lead_to_the_problem_that_is_due_next_or_else_was_due_last(term, ada):
    for name, due in (("old", -9), ("later", 9), ("next", 2), ("late", -1)):
        term.problem(name, due=due, late=due + 3)
    term.problem("coming", opens_at=term.day(0.5), due=1)
    for reader in (ada, Actor(term.event, term.organiser)):
        assert tabs(reader)["Problems"] == term.url("problem", "next")
    assert reader.get("rulings").context["extension_form"]["phase"].value() == "problem:next"
    term.event.problems.filter(name__in=["next", "later"]).delete()
    assert tabs(ada)["Leaderboard"] == term.url("leaderboard", "late")


def test_a_problem_is_closed_once_the_readers_own_time_is_up(term, ada):
    problem = term.problem("one", due=-9, late=-5)
    assert "Send an entry" not in ada.read("problem", "one")
    term.extend(ada.person, problem, 1)
    assert "Send an entry" in ada.read("problem", "one")


def test_the_home_page_has_a_problem_once_with_how_far_the_team_is(term, ada):
    problem = term.problem("one", RIGHT, due=-1, late=1)
    term.ask_for_report(problem, 5)
    term.enter(ada.person, problem, "wrong_answer")
    term.enter(term.person("Bo"), problem, 1)
    assert "1 sent, none accepted." in ada.read("event")
    assert ada.read("event").count("Hand in your report") == 1
    term.enter(ada.person, problem, 1)
    term.report(ada.person, problem, None)
    home = ada.get("event").context
    assert [(row.sent, row.accepted, row.has_report) for row in home["due"]] == [(2, 1, True)]
    assert [step.title for step in home["steps"] if "One" in step.title] == []


def test_with_points_the_free_routine_needs_a_deadline(term, ada):
    def offered():
        steps = [step.title for step in ada.get("event").context["steps"]]
        return {"Free routine" in tabs(ada), "Enter the free routine" in steps}

    problem = term.problem("one")
    assert offered() == {True}
    term.give_points(problem, RIGHT)
    assert offered() == {False}
    FreeRoutine.objects.create(event=term.event, entry_deadline=term.day(9))
    assert offered() == {True}


def test_with_points_a_final_is_expected_only_after_two_phases(term, ada):
    def expected():
        return {
            "Check your entry" in ada.read("event"),
            "Nominate this entry" in ada.read("submission", entry.pk),
            "the final decides" in ada.read("leaderboard", "one"),
            "Plan the final" in Actor(term.event, term.organiser).read("results"),
        }

    term.package.delete()
    problem = term.problem("one")
    entry = term.enter(ada.person, problem, 1)
    assert expected() == {True}
    term.give_points(problem, RIGHT)
    assert expected() == {False}
    for kind, opens, closes in ((Phase.Kind.PRELIMINARY, -60, 1), (Phase.Kind.FINAL, 2, 3)):
        term.event.phases.create(kind=kind, opens_at=term.day(opens), closes_at=term.day(closes))
    assert expected() == {True}
