"""Where a run goes, and what it is told, while sites are booked."""

from datetime import timedelta

import pytest
from django.utils import timezone

from portal.contest.practice import jobs
from testbed.bookings.admission import Bookings, Need
from testbed.jobs import deferrals
from testbed.jobs.waiting import outlook
from testbed.models import Site
from tests.support.free_routine import new_team
from tests.support.practice import book, start, step
from tests.support.sites import rig


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)


@pytest.fixture
def rival(event):
    return new_team(event, "Bob Example")


@pytest.mark.parametrize(
    ("ours", "theirs", "site"),
    [
        (None, None, "alpha"),
        ((-60, 1800), (-60, 1800), "beta"),
        ((-60, 1800), None, "beta"),
        ((50, 1800), None, "beta"),
        (None, (-60, 1800), "beta"),
        ((3600, 7200), None, "alpha"),
        ((-600, 60), None, "alpha"),
    ],
)
def test_a_run_with_no_site_follows_the_bookings(team, rival, ours, theirs, site):
    for who, name, span in ((team, "beta", ours), (rival, "alpha", theirs)):
        if span:
            book(who, name, *span)
    assert start(team).site.name == site


def test_a_run_with_no_site_avoids_maintenance(team):
    now = timezone.now()
    Site.objects.get(name="alpha").maintenance_windows.create(starts_at=now, ends_at=now + timedelta(1))
    assert start(team).site.name == "beta"


def test_the_outlook_counts_bookings_and_the_booked_team_passes(team, rival):
    book(rival, "alpha", -60, 1800)
    book(rival, "alpha", 1800, 2400)
    waiting, booked = (step(start(who, sites=["alpha"])) for who in (team, rival))
    rig.recorded_job(waiting.site, wall_seconds=60, state="done", node_seconds=5)
    assert "likely to start in about 40 min. A team has booked nodes" in jobs.progress(waiting)
    assert outlook(booked.run.leader).text == "Next in line, likely to start in under a minute."


@pytest.mark.parametrize(
    ("span", "state", "seconds", "wall", "why"),
    [
        ((0, 600), "reserved", 120, 270, ""),
        ((0, 299), "reserved", 120, 240, ""),
        ((-600, 75), "reserved", 1, 60, ""),
        ((-600, 75), "advisory", 1, 60, ""),
        ((-600, 150), "reserved", 120, 270, "too soon for a run that may take 3 min"),
        ((-600, 40), "reserved", 1, 151, "too soon for a run that may take 1 min"),
        ((90, 600), "reserved", 1, 151, "and it will run then"),
        ((0, 600), "pending", 1, 151, "waiting for the scheduler's answer"),
    ],
)
def test_a_run_fits_its_teams_booking_or_says_why_not(team, rival, span, state, seconds, wall, why):
    book(team, "alpha", *span, state)
    book(rival, "alpha", span[1], 3600, state)
    job = step(start(team, sites=["alpha"], seconds=seconds)).run.leader
    assert Bookings(job.site).fitted(Need.of(job)).wall_seconds == wall
    assert why in deferrals.why_deferred(job) if why else not deferrals.why_deferred(job)


def test_a_run_keeps_its_wall_time_where_nothing_follows_an_advisory_booking(team):
    book(team, "alpha", -600, 75)
    job = step(start(team, seconds=1)).run.leader
    assert (Bookings(job.site).fitted(Need.of(job)).wall_seconds, deferrals.why_deferred(job)) == (151, "")


def test_a_run_that_its_bookings_end_stops_says_so_and_is_free(team):
    run = step(start(team, seconds=1))
    rig.end_job(run.run.leader, "lost", wall_seconds=60, submitted_at=timezone.now() - timedelta(seconds=70))
    run = step(run)
    assert (run.state, run.uses_quota, "end of your team's booking" in run.detail) == ("failed", False, True)
