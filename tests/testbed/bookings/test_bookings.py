import itertools
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import OutgoingMail
from accounts.people import registrations
from portal.contest.rules import entrants
from portal.tasks import run_periodic_tasks
from testbed.bookings import bookings
from testbed.bookings.admission import Bookings, Need
from testbed.health import administration
from testbed.models import MaintenanceWindow
from testbed.models.bookings import Booking, BookingRules, Reservation, SiteCalendar
from tests.support import factories
from tests.support.sites import rig


def left(person):
    return bookings.node_hours_left(person.registrations.get().team)


def set_clock(monkeypatch, moment):
    monkeypatch.setattr(timezone, "now", lambda: moment)


def at_once(*calls):
    """Each on a connection of its own. Returns what those that weren't refused gave."""
    barrier = threading.Barrier(len(calls))

    def run(call):
        try:
            connection.ensure_connection()
            barrier.wait(60)
            return call()
        except Refused:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return [result for result in pool.map(run, calls) if result]


def test_a_booking_gets_every_site_or_none(grid):
    first = bookings.book(grid.ada, grid.event, {"alpha": 2, "beta": 1}, 60, grid.noon)
    assert [(h.site.name, h.nodes, h.state) for h in first.reservations.all()] == [
        ("alpha", 2, "advisory"),
        ("beta", 1, "advisory"),
    ]
    with pytest.raises(Refused, match=r"beta has 0 of 1 nodes free then\. The next slot is at .* 13:00 JST"):
        bookings.book(grid.bob, grid.event, {"alpha": 2, "beta": 1}, 30, grid.at(45))
    assert (Reservation.objects.count(), left(grid.ada), left(grid.bob)) == (2, 5, 8)
    assert bookings.earliest(grid.bob, grid.event, {"alpha": 2}, 30, grid.noon) == grid.noon
    assert bookings.earliest(grid.bob, grid.event, {"alpha": 3}, 30, grid.noon) == grid.at(60)


@pytest.mark.parametrize(
    ("nodes", "minutes", "start", "words"),
    [
        ({}, 30, 0, "at least one node"),
        ({"gamma": 1}, 30, 0, "no site called gamma. It has: alpha, beta"),
        ({"alpha": 5}, 30, 0, "from 1 to 4 nodes"),
        ({"alpha": 0}, 30, 0, "from 1 to 4 nodes"),
        ({"alpha": 1}, 10**30, 0, "from 5 to 120 minutes"),
        ({"alpha": 4, "beta": 1}, 120, 0, "takes 10 node-hours, and your team has 8 of its 8 left"),
        ({"alpha": 1}, 30, -5000, "has passed"),
        ({"alpha": 1}, 30, 10**5, "within the event"),
    ],
)
def test_refusals_name_the_cause(grid, nodes, minutes, start, words):
    with pytest.raises(Refused, match=words):
        bookings.book(grid.ada, grid.event, nodes, minutes, grid.at(start))
    assert not Booking.objects.exists()


def test_cancelling_frees_the_nodes_and_refunds_what_is_unused(grid, monkeypatch):
    booking = bookings.book(grid.ada, grid.event, {"alpha": 4}, 60, grid.noon)
    with pytest.raises(Refused, match="another team's"):
        bookings.cancel(booking, grid.bob)
    set_clock(monkeypatch, grid.at(15))
    bookings.cancel(booking, grid.ada)
    with pytest.raises(Refused, match="already"):
        bookings.cancel(booking, grid.ada)
    assert left(grid.ada) == 7
    assert bookings.book(grid.bob, grid.event, {"alpha": 4}, 60).starts_at == grid.at(15)


def test_nodes_can_be_booked_again_in_the_minute_of_their_release(grid, monkeypatch):
    set_clock(monkeypatch, grid.noon + timedelta(seconds=40))
    bookings.cancel(bookings.book(grid.ada, grid.event, {"beta": 1}, 60, timezone.now()), grid.ada)
    assert bookings.book(grid.bob, grid.event, {"beta": 1}, 60, timezone.now()).state == "running"


def test_a_change_of_clocks_alters_no_length(grid, monkeypatch):
    grid.event.ends_at = datetime(2090, 12, 1, tzinfo=UTC)
    grid.event.save()
    night = datetime(2090, 10, 29, 1, 30, tzinfo=ZoneInfo("Europe/Berlin"))  # 03:00 becomes 02:00.
    set_clock(monkeypatch, datetime(2090, 10, 1, tzinfo=UTC))
    bookings.book(grid.ada, grid.event, {"beta": 1}, 120, night)
    assert Booking.objects.get().minutes == 120


def test_rivals_from_two_events_never_share_a_node(grid):
    other = factories.event()
    other.sites.add(grid.alpha, grid.beta)
    rivals = [(factories.participant(e, f"P{n}"), e) for n in range(3) for e in (grid.event, other)]
    for start in (grid.at(0), grid.at(300), grid.at(600)):
        made = at_once(
            *(
                lambda p=p, e=e, s=start: bookings.book(p, e, {"beta": 1, "alpha": 1}, 10, s)
                for p, e in rivals
            )
        )
        assert len(made) == 1
    assert Reservation.objects.count() == 6
    made = at_once(*(lambda p=p, e=e: bookings.book(p, e, {"alpha": 3}, 10) for p, e in rivals))
    made.sort(key=lambda booking: booking.starts_at)
    assert len(made) == 6
    assert all(a.ends_at <= b.starts_at for a, b in itertools.pairwise(made))


def test_one_team_can_not_spend_its_quota_twice(grid):
    BookingRules.objects.create(event=grid.event, node_hours=1)
    calls = (
        lambda name=name, start=start: bookings.book(grid.ada, grid.event, {name: 1}, 60, grid.at(start))
        for name in ("alpha", "beta")
        for start in (0, 300)
    )
    assert len(at_once(*calls)) == 1


def test_maintenance_cancels_bookings_tells_people_and_takes_none(grid):
    admin = factories.person("Admin")
    grid.beta.administrators.add(admin)
    hit = bookings.book(grid.ada, grid.event, {"alpha": 1, "beta": 1}, 60, grid.noon)
    spared = bookings.book(grid.bob, grid.event, {"alpha": 1}, 60, grid.noon)
    OutgoingMail.objects.all().delete()
    end = grid.at(90) + timedelta(seconds=20)
    administration.plan_maintenance(
        MaintenanceWindow(site=grid.beta, starts_at=grid.at(30), ends_at=end), admin
    )
    assert [Booking.objects.get(pk=b.pk).state for b in (hit, spared)] == ["cancelled", "upcoming"]
    told = {mail.recipients[0]: mail.body for mail in OutgoingMail.objects.all()}
    assert told.keys() == {grid.ada.email, admin.email}
    assert "Maintenance of beta" in told[grid.ada.email]
    assert left(grid.ada) == 8
    with pytest.raises(Refused, match=r"beta is under maintenance then\. The next slot is at .* 13:31"):
        bookings.book(grid.ada, grid.event, {"beta": 1}, 60, grid.noon)


def test_jobs_keep_off_booked_nodes(grid, monkeypatch):
    ada, bob = grid.party(grid.ada), grid.party(grid.bob)
    assert Bookings(grid.alpha).seconds_free(4) == math.inf
    bookings.book(grid.ada, grid.event, {"alpha": 3}, 60, grid.noon)

    def held(party, nodes, seconds=300):
        return Bookings(grid.alpha).why_deferred(Need(nodes, seconds, party))

    set_clock(monkeypatch, grid.at(-10))
    assert (held(bob, 2), held(bob, 1, 900)) == ("", "")
    assert held(bob, 2, 900) == "A team has booked nodes on alpha until 04:00 UTC."
    assert [Bookings(grid.alpha).seconds_free(n) for n in (1, 2)] == [math.inf, 600]
    set_clock(monkeypatch, grid.at(10))
    rig.recorded_job(grid.alpha, wall_seconds=60, party=bob, state="running")
    assert [bool(held(*asked)) for asked in ((bob, 1), ("", 1), (ada, 3))] == [True, True, False]

    Reservation.objects.update(name="gc-booking-1")
    SiteCalendar.objects.update(named_reservation="contest")
    needs = [Need(1, 60, ada), Need(1, 60, bob), Need(1, 3600, ada), Need(4, 60, ada)]
    assert [*map(Bookings(grid.alpha).reservation, needs)] == ["gc-booking-1", *["contest"] * 3]


def test_bookings_leave_a_break_in_which_any_job_starts(grid, monkeypatch):
    set_clock(monkeypatch, grid.noon)
    made = [bookings.book(grid.ada, grid.event, {"beta": 1}, 120) for _ in range(3)]
    assert [booking.starts_at for booking in made] == [grid.at(0), grid.at(120), grid.at(270)]
    set_clock(monkeypatch, grid.at(239))
    with pytest.raises(Refused, match="needs a break"):
        bookings.book(grid.bob, grid.event, {"beta": 1}, 10, grid.at(245))
    assert Bookings(grid.beta).why_deferred(Need(1, 86400, ""))
    set_clock(monkeypatch, grid.at(241))
    assert not Bookings(grid.beta).why_deferred(Need(1, 86400, ""))


def test_a_small_booking_is_no_pass_to_other_teams_nodes(grid, monkeypatch):
    ada, bob = grid.party(grid.ada), grid.party(grid.bob)
    for person, nodes in ((grid.ada, 1), (grid.bob, 1), (grid.bob, 1)):
        bookings.book(person, grid.event, {"alpha": nodes}, 60, grid.noon)
    set_clock(monkeypatch, grid.at(10))

    def starts(party, nodes=1):
        if Bookings(grid.alpha).why_deferred(Need(nodes, 60, party)):
            return False
        return bool(
            rig.recorded_job(grid.alpha, wall_seconds=60, party=party, node_count=nodes, state="running")
        )

    assert [starts(ada) for _ in range(3)] == [True, True, False]  # Her own node, and the spare one.
    assert [starts(""), starts(bob, 2), starts(bob)] == [False, True, False]


@pytest.mark.parametrize(
    ("made", "cancelled", "paid"),
    [(-60, -20, 0), (-60, -3, 12), (-5, -5, 0), (-5, -1, 4), (-60, 1, 15), (-60, 30, 30)],
)
def test_a_team_pays_for_the_minutes_in_which_its_booking_held_others_back(
    grid, monkeypatch, made, cancelled, paid
):
    set_clock(monkeypatch, grid.at(made))
    booking = bookings.book(grid.ada, grid.event, {"beta": 1}, 60, grid.noon)
    set_clock(monkeypatch, grid.at(cancelled))
    bookings.cancel(booking, grid.ada)
    assert booking.node_seconds == paid * 60


def test_a_team_that_may_not_take_part_loses_its_bookings(grid):
    cyd, dee, eve = (factories.participant(grid.event, name) for name in ("Cyd", "Dee", "Eve"))
    dee.registrations.update(team=cyd.registrations.get().team)
    for person in (grid.ada, grid.bob, cyd):
        bookings.book(person, grid.event, {"alpha": 1}, 60, grid.noon)
    entrants.disqualify(grid.ada.registrations.get().team, "Copied.", eve)
    for person in (grid.bob, cyd):
        registrations.suspend(person.registrations.get(), eve, "Misuse.")
    run_periodic_tasks()
    assert [booking.state for booking in Booking.objects.all()] == ["cancelled", "cancelled", "upcoming"]
    assert (left(grid.ada), left(grid.bob), left(dee)) == (8, 8, 7)
