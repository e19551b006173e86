"""Erasure takes every name that a person has had, wherever a team, a file or a mail has kept it."""

import importlib

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from accounts.core import mail
from accounts.models import Event, FormerName, Person
from accounts.people import invitations, teams
from portal.contest.formats.entries import reader
from portal.contest.free import entries
from portal.contest.models import Submission, storage
from portal.contest.models.practice import PracticeRun
from portal.contest.organising import notices
from portal.contest.results import publishing
from portal.workflows import erased_entries, erasure
from testbed.models import Job
from tests.support import factories
from tests.support.contest import Contest
from tests.support.erasure import end, own_folder, places_with, save_mail  # noqa: F401
from tests.support.people import browser, post, refused, text

pytestmark = pytest.mark.django_db(transaction=True)
OLD = "Yvaïne Quarrel"


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


@pytest.fixture
def yvaine(contest):
    """Her account's name is from a yet earlier name, so it is no clue to this one."""
    person = contest.person("Y Birthname")
    teams.rename_person(person, OLD)
    return person


def join(contest, person, name="Bo Mate"):
    mate = contest.person(name)
    teams.invite(person.registrations.get(), mate.email)
    teams.move(mate.registrations.get(), contest.team(person), mate)
    return mate


def upgrade():
    """As if all renaming so far had been under a release that kept no former names."""
    FormerName.objects.all().delete()
    importlib.import_module("accounts.migrations.0006_former_names").recover(apps, None)


@pytest.mark.parametrize("history", ["alone", "with a mate", "before the upgrade"])
def test_an_earlier_name_is_on_no_page_and_in_no_row_or_file(contest, yvaine, settings, client, history):
    event, organiser = contest.event, contest.organiser
    teams.invite(yvaine.registrations.get(), "friend@example.org")
    sender = yvaine if history == "alone" else join(contest, yvaine)
    entry = contest.enter(sender, 0.1, name="YQuarrel_v2.c")
    contest.measure("final", {entry: 0.1})
    build = entry.report["build"] | {"command": "gcc YQuarrel_v2.c", "log": "YQuarrel_v2.c:1: warning"}
    Submission.objects.update(report=entry.report | {"build": build})
    Job.objects.filter(run=Submission.objects.get().judging.run).update(result={"build": build})
    report = SimpleUploadedFile("report.quarrel.pdf", b"%PDF")
    entries.submit(sender, event, "Strips", f"By {OLD}.", report=report)
    PracticeRun.objects.create(
        team=entry.team,
        person=sender,
        site=contest.problem.site,
        state="done",
        file_name="quarrel.tar.gz",
        sha256=entry.sha256,
        build_log="quarrel/a.c: warning",
        time_limit=1,
        memory_mb=64,
        finished_at=timezone.now(),
        attached_at=timezone.now(),
    )
    post(browser(yvaine), "/me/", name="Ivy Newname")
    if history == "before the upgrade":
        upgrade()
    publishing.publish(event, organiser)
    save_mail()
    board = contest.url("leaderboard", "objects")
    pages = [board, f"{board}?stage=live", contest.url("leaderboard-csv", "objects")]
    assert all(OLD in client.get(page).text for page in pages)
    Event.objects.update(ends_at=timezone.now())

    erasure.erase(yvaine, organiser)
    assert [places_with(word, settings) for word in ("quarrel", "birthname", "newname")] == [set()] * 3
    for page in (client.get(page).text for page in pages):
        assert ("Quarrel" in page, f"Team {entry.team_id}" in page) == (False, True)
    kept = Submission.objects.get()
    with storage.path(kept.sha256).open("rb") as upload:
        assert reader.read_entry(kept.file_name, upload, kept.language).language == entry.language
    assert (kept.sha256 == entry.sha256) == (history != "alone")


def test_an_upgrade_finishes_an_erasure_that_left_a_name_behind(contest, yvaine, settings):
    join(contest, yvaine)
    entry = contest.enter(yvaine, 0.1, name="quarrel.c")
    teams.rename_person(yvaine, "Ivy Newname")
    save_mail()
    Person.objects.filter(pk=yvaine.pk).update(
        name="Erased person", account_stem="", erased_at=timezone.now()
    )
    upgrade()
    erasure.forget_account_names()
    assert places_with("quarrel", settings) == set()
    assert (contest.team(yvaine).name, FormerName.objects.count()) == (f"Team {entry.team_id}", 0)


def test_after_an_upgrade_the_accounts_name_is_a_clue_and_a_chosen_team_name_is_none(contest, settings):
    person = contest.person(OLD)
    teams.rename_own(person.registrations.get(), "Tiles")
    join(contest, person)
    contest.enter(person, 0.1)
    teams.rename_person(person, "Ivy Newname")
    save_mail()
    upgrade()
    end()
    erasure.erase(person, contest.organiser)
    assert (places_with("quarrel", settings), contest.team(person).name) == (set(), "Tiles")


@pytest.mark.parametrize(
    ("name", "stays"),
    [("Quarrel and Mate", False), ("yvaïne-bo", False), ("Bo Quarrel", True), ("Tiles", True)],
)
def test_a_team_loses_a_name_with_any_part_of_theirs(contest, yvaine, name, stays):
    join(contest, yvaine, "Bo Quarrel")
    teams.rename_own(yvaine.registrations.get(), name)
    end()
    erasure.erase(yvaine, contest.organiser)
    assert (contest.team(yvaine).name == name) == stays


def test_the_name_on_the_roster_goes_too(event, organiser, settings):
    invitation, _ = invitations.offer(event, "y@example.org", "participant", organiser, name=OLD)
    person, _ = invitations.accept(
        invitation.get_absolute_url().split("/")[2], None, "Ivy", factories.PASSWORD
    )
    mail.send([organiser.email], "Hello", f"About {OLD}")
    end()
    erasure.erase(person, organiser)
    assert places_with("quarrel", settings) == set()


def test_an_answer_to_everyone_outlasts_its_asker(contest, yvaine, settings):
    event, organiser, reader = contest.event, contest.organiser, contest.person("Bo Reader")
    public = notices.ask(yvaine, event, "May my own trick use -O3?")
    notices.answer(public, "Yes, Yvaïne: all may.", organiser, public_text="May we use -O3?", mailed=True)
    notices.answer(notices.ask(yvaine, event, "I was ill, may I send it late?"), "Get well.", organiser)
    save_mail()
    end()
    erasure.erase(yvaine, organiser)
    for person in (reader, organiser):
        page = text(browser(person).get(contest.url("questions")))
        assert ("May we use -O3? " in page, "Yes, [erased]: all may." in page) == (True, True)
    assert [places_with(word, settings) for word in ("own trick", "was ill", "get well")] == [set()] * 3


def test_former_names_have_a_limit_and_one_of_them_can_be_taken_again(db):
    person = factories.person("Name 0")
    for number in range(teams.MAX_FORMER_NAMES):
        teams.rename_person(person, f"Name {number + 1}")
    assert "which is the limit" in post(browser(person), "/me/", name="One more")
    with refused("limit"):
        teams.rename_person(person, "One more")
    teams.rename_person(person, "Name 0")
    assert person.former_names.count() == teams.MAX_FORMER_NAMES


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.smith.tar.gz", ".tar.gz"),
        ("a.F90", ".F90"),
        ("a.c.txt", ".c.txt"),
        ("a.smith", ""),
        ("a.tgz", ".tgz"),
    ],
)
def test_a_file_keeps_only_the_suffixes_that_say_what_it_is(name, kind):
    assert erased_entries._kind_of(name) == kind
