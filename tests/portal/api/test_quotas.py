"""The daily quota that an event starts with, and extensions outside phases."""

import importlib
from datetime import datetime, timedelta

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile

from accounts.errors import Refused
from accounts.models import Event
from portal.contest.models import BoardRules, FreeRoutine
from portal.contest.rules import phases
from portal.workflows import events
from tests.support.contest import Contest, hours


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


@pytest.fixture
def ada(contest, caller):
    return caller(contest.person("Ada"))


def window(contest, someone):
    return someone(f"GET problems/{contest.problem.name}")["window"]


def test_with_no_phase_a_team_has_20_entries_a_day_until_the_organiser_says_otherwise(contest, ada, olga):
    for _ in range(20):
        contest.send(ada.person)
    with pytest.raises(Refused, match="today's entries"):
        contest.send(ada.person)
    team = contest.team(ada.person)
    assert phases.window(contest.problem, team, hours(24)).left_today == 20
    assert olga("POST extensions", team=team.pk, phase="regular", extra_entries=2)["phase"] == "regular"
    assert window(contest, ada)["left_today"] == 2
    olga("PATCH schedule", daily_quota=30)
    assert olga("PATCH schedule", visibility="members")["daily_quota"] == 30
    assert window(contest, ada)["left_today"] == 12
    clone = events.clone(contest.event, olga.person, name="Next", slug="next", starts_at=hours(9000))
    assert BoardRules.of(clone).daily_quota == 30
    olga("PATCH schedule", daily_quota=None)
    assert window(contest, ada)["left_today"] is None


def test_a_new_phase_starts_with_the_events_quota(contest, ada, olga, client):
    client.force_login(olga.person)
    assert 'name="final-daily_quota" value="20"' in client.get(contest.url("schedule")).text
    untouched = {"visibility": "public", "preliminary-daily_quota": 20, "final-daily_quota": 20}
    assert client.post(contest.url("schedule"), untouched | {"daily_quota": 20}).status_code == 302
    span = {"opens_at": hours(-2), "closes_at": hours(2)}
    assert olga("PATCH schedule", preliminary=span)["preliminary"]["daily_quota"] == 20
    assert window(contest, ada)["left_today"] == 20
    olga("PATCH schedule", preliminary={"daily_quota": None})
    assert olga("PATCH schedule", visibility="members")["preliminary"]["daily_quota"] is None
    team = contest.team(ada.person).pk
    assert "only: preliminary, free" in olga("POST extensions", 422, team=team, phase="regular")


def test_an_upgrade_brings_no_quota_into_a_running_event(contest):
    coming = Event.objects.create(slug="coming", starts_at=hours(1), ends_at=hours(2))
    migration = importlib.import_module("portal.contest.migrations.0004_quotas_and_extensions")
    migration.keep_the_rules_of_running_events(apps, None)
    assert [BoardRules.of(each).daily_quota for each in (contest.event, coming)] == [None, 20]


def test_with_no_phase_an_extension_moves_the_events_end_for_one_team(contest, ada, olga):
    end, team = contest.event.ends_at, contest.team(ada.person)
    olga("POST extensions", team=team.pk, phase="regular", closes_at=end + timedelta(hours=1))
    assert phases.window(contest.problem, team, end).is_extended
    with pytest.raises(Refused, match="has ended"):
        phases.window(contest.problem, contest.team(contest.person("Bo")), end)


def test_an_extension_moves_the_free_routines_deadlines_for_one_team(contest, ada, olga, caller, client):
    def send(someone, status=None):
        form = {"title": "T", "abstract": "A", "proposal": SimpleUploadedFile("p.pdf", b"p")}
        return someone("POST me/free-entry", status, form=form)

    olga("PATCH free", proposal_deadline=hours(-2), entry_deadline=hours(-1))
    team, until = contest.team(ada.person).pk, hours(3).replace(microsecond=0)
    assert "closed on" in send(ada, 400)
    assert "no quota" in olga("POST extensions", 400, team=team, phase="free", extra_entries=1)
    assert "no later" in olga("POST extensions", 400, team=team, phase="free", closes_at=hours(-3))
    extension = olga("POST extensions", team=team, phase="free", closes_at=until)
    assert olga("GET extensions")["extensions"] == [extension]

    assert send(ada)["entry"]["team_id"] == team
    assert datetime.fromisoformat(ada("GET free")["extended_until"]) == until
    assert FreeRoutine.of(contest.event).last_deadline == until
    assert datetime.fromisoformat(window(contest, ada)["closes_at"]) > until  # The other routine's stays.
    bo = caller(contest.person("Bo"))
    assert "closed on" in send(bo, 400)
    assert bo("GET free")["extended_until"] is None
    shown = f"{until.astimezone(contest.event.zone):%H:%M}"
    for someone in (ada, bo):
        client.force_login(someone.person)
        page = client.get(contest.url("free-entry")).text
        assert (shown in page) == ('name="proposal"' in page) == (someone is ada)

    olga(f"DELETE extensions/{extension['id']}")
    assert "closed on" in send(ada, 400)
