from unittest.mock import Mock

from django.utils import timezone

from testbed.jobs import holds, scripts
from testbed.models.reservations import Hold
from testbed.reservations import bookings
from testbed.spanning import coordination, runs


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
