"""What a booking means for the runs and sessions of its team."""

import argparse
from unittest.mock import Mock

from django.utils import timezone

from accounts.people import tokens
from portal.cli.sites import sessions
from testbed.bookings import bookings
from testbed.bookings.admission import Bookings, Need
from testbed.formats import session_commands
from testbed.formats.job_specs import ProbeSpec
from testbed.jobs import coordination, deferrals, runs, scripts
from testbed.models import Site
from testbed.models.bookings import Reservation
from tests.support import factories


def two_minutes(party):
    return runs.Request(ProbeSpec(), wall_seconds=360, least_seconds=170, party=party)


def test_a_run_across_sites_fits_in_a_short_booking_that_another_follows(grid, monkeypatch):
    for person, start in ((grid.ada, grid.noon), (grid.bob, grid.at(10))):
        bookings.book(person, grid.event, {"alpha": 4, "beta": 1}, 10, start)
    Reservation.objects.filter(site=grid.alpha).update(name="gc-booking-1")
    monkeypatch.setattr(timezone, "now", lambda: grid.noon)
    monkeypatch.setattr(deferrals, "why_closed", lambda site, is_test: "")

    def advanced(person):
        sites = [grid.alpha, grid.beta]
        run = runs.start(sites, two_minutes(grid.party(person)))
        run.queued_at = grid.noon
        coordination.advance(Mock(row=run))
        run.refresh_from_db()
        return run

    early, booked = advanced(grid.bob), advanced(grid.ada)
    assert (early.state, early.is_stalled, early.wait_seconds) == ("waiting", True, 600)
    assert (booked.state, booked.wait_seconds) == ("gathering", 120)
    jobs = list(booked.jobs.all())
    assert [job.wall_seconds for job in jobs] == [540, 540]
    assert scripts.describe(jobs[0]).reservation == "gc-booking-1"


def test_a_session_asks_for_no_more_than_is_left_of_the_booking(grid, client, monkeypatch):
    bookings.book(grid.ada, grid.event, {"alpha": 1}, 30, grid.noon)
    Reservation.objects.update(name="gc-booking-1")
    Site.objects.update(host_key=factories.ssh_key())
    grid.ada.registrations.update(cluster_user="ada")
    headers = {"Authorization": f"Bearer {tokens.create(grid.ada, 'test')}"}
    monkeypatch.setattr(timezone, "now", lambda: grid.at(9.5))
    site = client.get("/api/v1/me/sites/alpha/interactive", headers=headers).json()
    monkeypatch.setattr(session_commands, "job_plan", job_plan := Mock(wraps=session_commands.job_plan))
    unset = dict.fromkeys(("job", "front_end", "node", "minutes", "dir", "cpus", "gpus", "key"))
    with sessions.command(site, argparse.Namespace(**unset, job_option=[], wait=30), {"argv": []}):
        asked = job_plan.call_args.args[1]
    assert (asked.reservation, asked.seconds) == ("gc-booking-1", 20 * 60)


def test_the_list_of_bookings_is_paged(grid, client, monkeypatch):
    monkeypatch.setattr("portal.api.common.PAGE_SIZE", 2)
    made = [bookings.book(grid.ada, grid.event, {"alpha": 1}, 30, grid.noon).pk for _ in range(3)]
    headers = {"Authorization": f"Bearer {tokens.create(grid.ada, 'test')}"}
    pages = [client.get(f"/api/v1/bookings?page={page}", headers=headers).json() for page in (1, 2)]
    assert [([one["id"] for one in page["bookings"]], page["next_page"]) for page in pages] == [
        ([made[2], made[1]], 2),
        ([made[0]], None),
    ]


def test_a_run_across_sites_fits_in_five_minutes_and_a_ranked_job_says_why_not(grid, monkeypatch):
    for person, start in ((grid.ada, grid.noon), (grid.bob, grid.at(5))):
        bookings.book(person, grid.event, {"alpha": 4, "beta": 1}, 5, start)
    Reservation.objects.filter(site=grid.alpha).update(name="gc-booking-1")
    monkeypatch.setattr(timezone, "now", lambda: grid.at(0.5))
    monkeypatch.setattr(deferrals, "why_closed", lambda site, is_test: "")
    party = grid.party(grid.ada)
    run = runs.start([grid.alpha, grid.beta], two_minutes(party))
    coordination.advance(Mock(row=run))
    given = [Bookings(job.site).fitted(Need.of(job)).wall_seconds for job in run.jobs.all()]
    assert (run.state, given) == ("gathering", [240, 240])
    assert Bookings(grid.alpha).why_deferred(Need(1, 900, party)) == (
        "The team's own booking on alpha ends at 03:05 UTC, too soon for a run that may take 15 min, "
        "so it waits until then."
    )
