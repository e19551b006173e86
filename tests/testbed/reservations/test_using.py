"""What a booking means for the runs and sessions of its team."""

import argparse
from unittest.mock import Mock

from django.utils import timezone

from accounts import tokens
from portal.cli import sessions
from testbed.interactive import commands
from testbed.jobs import holds, scripts
from testbed.models import Site
from testbed.models.reservations import Hold
from testbed.reservations import bookings
from testbed.spanning import coordination, runs
from tests.support import factories


def test_a_run_across_sites_fits_in_a_short_booking_that_another_follows(grid, monkeypatch):
    for person, start in ((grid.ada, grid.noon), (grid.bob, grid.at(10))):
        bookings.book(person, grid.event, {"alpha": 4, "beta": 1}, 10, start)
    Hold.objects.filter(site=grid.alpha).update(reservation="gc-booking-1")
    monkeypatch.setattr(timezone, "now", lambda: grid.noon)
    monkeypatch.setattr(holds, "closure", lambda site, is_test: "")

    def advanced(person):
        sites = [grid.alpha, grid.beta]
        run = runs.start(sites, runs.Program(seconds=120), lambda bundle: None, party=grid.party(person))
        run.queued_at = grid.noon
        coordination.advance(Mock(row=run))
        run.refresh_from_db()
        return run

    early, booked = advanced(grid.bob), advanced(grid.ada)
    assert (early.state, early.is_stalled, early.wait_seconds) == ("waiting", True, 600)
    assert (booked.state, booked.wait_seconds) == ("gathering", 150)
    jobs = [part.job for part in booked.parts.all()]
    assert [job.wall_seconds for job in jobs] == [570, 570]
    assert scripts.describe(jobs[0]).reservation == "gc-booking-1"


def test_a_session_asks_for_no_more_than_is_left_of_the_booking(grid, client, monkeypatch):
    bookings.book(grid.ada, grid.event, {"alpha": 1}, 30, grid.noon)
    Hold.objects.update(reservation="gc-booking-1")
    Site.objects.update(host_key=factories.ssh_key())
    grid.ada.registrations.update(cluster_user="ada")
    headers = {"Authorization": f"Bearer {tokens.create(grid.ada, 'test')}"}
    monkeypatch.setattr(timezone, "now", lambda: grid.at(9.5))
    site = client.get("/api/v1/me/sites/alpha/interactive", headers=headers).json()
    monkeypatch.setattr(commands, "job_plan", job_plan := Mock(wraps=commands.job_plan))
    unset = dict.fromkeys(("job", "front_end", "node", "minutes", "dir", "cpus", "key"))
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
