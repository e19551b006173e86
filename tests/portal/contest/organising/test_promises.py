"""What the organiser's pages confirm is what then happens."""

import csv
import io

import pytest

from accounts.errors import Refused
from portal.contest.boards import nominations
from portal.contest.formats.problems import packages
from portal.contest.judging import runoffs
from portal.contest.models import Extension, Problem
from portal.contest.organising import problems
from portal.contest.results import archiving, publishing
from portal.contest.rules import entrants, extensions
from portal.contest.rules.visibility import Audience
from tests.support.contest import Contest, hours
from tests.support.people import browser, mail_to, post, refused, text


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


@pytest.fixture
def office(organiser):
    return browser(organiser)


@pytest.fixture
def entries(contest):
    """Ada's and Bo's, measured for promotion, with the final phase open."""
    contest.schedule(preliminary=(-5, 1), final=(2, 3))
    ada, bo = contest.enter(contest.person("Ada"), 0.1), contest.enter(contest.person("Bo"), 0.2)
    contest.schedule(preliminary=(-5, -4), final=(-3, 1))
    contest.measure("promotion", {ada: 0.1, bo: 0.2})
    return ada, bo


def promote(contest, *entries):
    nominations.promote(contest.problem, {entry.team_id for entry in entries}, contest.organiser)


def extend(contest, entry, kind, **terms):
    scope = contest.event.phases.get(kind=kind) if kind else Extension.Routine.REGULAR
    return extensions.grant(scope, entry.team, contest.organiser, **{"closes_at": hours(5)} | terms)


def test_a_final_phase_extension_is_only_for_a_finalist(contest, entries, office):
    ada, bo = entries
    promote(contest, ada)
    form = {"extend": "", "extension-phase": "final", "extension-closes_at": f"{hours(5):%Y-%m-%dT%H:%M}"}
    assert "Bo is not a finalist" in post(
        office, contest.url("rulings"), **form, **{"extension-team": bo.team_id}
    )
    assert not [mail for mail in mail_to(bo.person.email) if "extension" in mail.subject]
    post(office, contest.url("rulings"), **form, **{"extension-team": ada.team_id})
    contest.schedule(preliminary=(-5, -4), final=(-3, -2))
    assert contest.send(ada.person).phase == "final"


def test_an_extension_of_a_team_that_then_misses_the_final_holds_nothing_up(contest, entries):
    ada, bo = entries
    extend(contest, bo, "final")
    assert "if your team is among the finalists" in mail_to(bo.person.email)[-1].body
    promote(contest, ada)
    contest.schedule(preliminary=(-5, -4), final=(-3, -2))
    contest.measure("final", {ada: 0.1})
    assert publishing.why_cannot_publish(contest.event) == []


def test_no_extension_is_granted_that_could_not_be_used(contest, entries):
    ada, bo = entries
    for terms in ({"closes_at": None, "extra_entries": 3}, {"closes_at": hours(-1)}):
        with refused("has passed"):
            extend(contest, ada, "preliminary", **terms)
    entrants.disqualify(bo.team, "Copied.", contest.organiser)
    with refused("is disqualified"):
        extend(contest, bo, "final")


@pytest.mark.parametrize(
    ("before", "after"), [("", "preliminary"), ("preliminary", ""), ("preliminary", "final")]
)
def test_a_team_hears_when_a_new_schedule_ends_its_extension(contest, before, after):
    contest.schedule(**{before: (-1, 1)} if before else {})
    entry = contest.send(contest.person("Ada"))
    extend(contest, entry, before, closes_at=None, extra_entries=1)
    contest.schedule(**{before: (-1, 2)} if before else {})
    assert Extension.objects.exists()
    contest.schedule(**{after: (-1, 1)} if after else {})
    assert not Extension.objects.exists()
    assert "extension is withdrawn" in mail_to(entry.person.email)[-1].subject


@pytest.mark.parametrize("left", [{"final": (-3, 1)}, {}], ids=["final", "none"])
def test_removing_the_preliminary_phase_lets_no_other_team_in(contest, entries, left):
    ada, bo = entries
    promote(contest, ada)
    contest.schedule(**left)
    with refused("finalists"):
        contest.send(bo.person)
    better = contest.enter(ada.person, 0.05)
    assert runoffs.plan(contest.problem, "final").entries == [better]


def test_a_late_preliminary_entry_of_another_team_is_measured_before_publishing(contest, entries):
    ada, bo = entries
    promote(contest, ada)
    extension = extend(contest, bo, "preliminary")
    late = contest.enter(bo.person, 0.05)
    extensions.withdraw(extension, contest.organiser)
    contest.schedule(preliminary=(-5, -4), final=(-3, -2))
    contest.measure("final", {ada: 0.1})
    with refused("Measure the promotion again"):
        publishing.publish(contest.event, contest.organiser)
    contest.measure("promotion", {ada: 0.1, late: 0.2})
    publishing.publish(contest.event, contest.organiser)


@pytest.mark.parametrize("before", [{}, {"preliminary": (-2, 1)}, {"final": (-2, 1)}], ids=str)
@pytest.mark.parametrize(
    "after", [{}, {"final": (-2, 1)}, {"preliminary": (-2, 1), "final": (2, 3)}], ids=str
)
def test_entries_sent_under_another_schedule_count(contest, before, after):
    contest.schedule(**before)
    entry = contest.enter(contest.person("Ada"), 0.1)
    contest.schedule(**after, quota=1, daily_quota=None if after else 1)
    with refused("has used"):
        contest.send(entry.person)
    assert runoffs.plan(contest.problem, "promotion").entries == [entry]


def test_a_finalist_starts_the_final_phase_with_its_whole_quota(contest, entries):
    promote(contest, entries[0])
    contest.schedule(final=(-3, 1), quota=1)
    contest.send(entries[0].person)
    with refused("has used"):
        contest.send(entries[0].person)


def test_the_finals_downloads_call_its_teams_finalists(contest, entries, office):
    promote(contest, entries[0])
    contest.schedule()
    contest.measure("final", {entries[0]: 0.1})

    def flags(stage):
        table = office.get(contest.url("leaderboard-csv", "objects"), {"stage": stage}).content
        rows = csv.DictReader(io.StringIO(table.decode("utf-8-sig")))
        return [(row["finalist"], row["provisional"]) for row in rows]

    assert flags("final") == [("yes", "yes")]
    assert flags("promotion") == [("yes", "no"), ("no", "no")]


def test_no_change_to_a_problem_alters_the_published_archive(contest, office):
    organiser, bundled = contest.organiser, packages.bundled()
    contest.measure("final", {contest.enter(contest.person("Ada"), 0.1): 0.1})
    empty, closed = (problems.add(contest.event, bundled[name], None) for name in ("gravity", "hailstones"))
    problems.close(closed, organiser)
    publishing.publish(contest.event, organiser)
    before = archiving.archive(Audience.of(None, contest.event)).fingerprint
    for route, problem in (("open", closed), ("close", contest.problem), ("remove", empty)):
        assert "results are published" in post(office, contest.url(f"setup-problem-{route}", problem.name))
    moved = empty.versions.get().validations.create(site=contest.site("beta"), has_passed=True)
    with pytest.raises(Refused, match="results are published"):
        problems.switch(moved, organiser)
    problems.remove(closed, organiser)
    assert archiving.archive(Audience.of(None, contest.event)).fingerprint == before
    publishing.withdraw(contest.event, organiser)
    problems.close(empty, organiser)
    assert not Problem.objects.get(pk=empty.pk).is_open


def test_see_it_as_they_do_stays_on_its_board(contest, entries, office):
    contest.schedule(visibility="pseudonymous")
    url = contest.url("leaderboard", "objects")
    link = "?stage=promotion&amp;as=others"
    assert f'<a href="{link}">See it as they do' in office.get(url, {"stage": "promotion"}).text
    url += link.replace("&amp;", "&")
    assert "Others can't see the promotion yet" in text(office.get(url))
    promote(contest, entries[0])
    contest.measure("final", {entries[0]: 0.1})
    publishing.publish(contest.event, contest.organiser)
    page = text(office.get(url))
    assert ("Promotion: " in page, "as others see it" in page, "Ada" in page) == (True, True, False)
