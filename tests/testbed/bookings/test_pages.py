"""The calendar in a browser, and the commands, against a live server."""

import json

import pytest
from playwright.sync_api import expect

from accounts.people import tokens
from portal.cli.main import main
from testbed.bookings import bookings
from testbed.models import MaintenanceWindow
from testbed.models.bookings import Reservation
from tests.support import browser, factories, manual


@pytest.fixture
def command(grid, live_server, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("GRIDCHALLENGE_URL", live_server.url)
    monkeypatch.setenv("GRIDCHALLENGE_TOKEN", tokens.create(grid.ada, "Test"))

    def run(*words, status=0):
        assert main(list(words)) == status
        output = capsys.readouterr()
        return json.loads(output.out) if "--json" in words else output.out + output.err

    return run


def test_the_commands(grid, command):
    noon = f"{grid.noon:%Y-%m-%d} 12:00"  # In the event's zone.
    bookings.book(grid.bob, grid.event, {"beta": 1}, 30, grid.noon)
    asked = ("book", "alpha=2", "beta", "--minutes", "60", "--start")
    assert "beta has 0 of 1 nodes free" in command(*asked, noon, status=1)
    slot = command(*asked, noon, "--find", "--json")
    assert slot["starts_at"] == f"{grid.noon:%Y-%m-%d}T03:30:00Z"
    assert "beta=1 (advisory) Only Slurm sites" in command(*asked, slot["starts_at"])
    (mine,) = command("bookings", "--json")["bookings"]
    assert "Node-hours left: 5" in command("bookings")
    calendar = command("calendar")
    assert (calendar.count("beta"), "Bob" in calendar) == (2, False)
    assert "is cancelled" in command("unbook", str(mine["id"]))
    assert "You have no booking" in command("unbook", str(mine["id"] - 1), status=1)
    assert command(*asked, "now", "--json")["state"] == "running"
    assert "Write it like" in command(*asked, "teatime", status=1)
    assert "named twice" in command("book", "beta", "beta", "--minutes", "5", status=1)
    assert "is not SITE" in command("book", "beta=two", "--minutes", "5", status=1)


def test_the_manual_s_commands(grid, command):
    calendar, find, book, book_later, listed, unbook = manual.section("bookings.md", "Book")
    assert command(*calendar.arguments).count("all week") == 2
    assert "It isn't booked" in command(*find.arguments)
    number = command(*book.arguments, "--json")["id"]
    command(*book_later.given({"2030-03-31": f"{grid.noon:%Y-%m-%d}"}).arguments)
    assert "Node-hours left: 5.5" in command(*listed.arguments)
    assert f"{number} is cancelled" in command(*unbook.given({"12": number}).arguments)


def test_managers_set_the_terms(grid, client):
    boss = factories.person("Olga", organiser=True)
    headers = {"Authorization": f"Bearer {tokens.create(boss, 'Test')}"}

    def patch(route, **body):
        return client.patch(f"/api/v1/{route}", body, "application/json", headers=headers)

    answer = patch(f"bookings/rules?event={grid.event.slug}", node_hours=3)
    assert answer.json() == {"node_hours": 3, "longest_minutes": 120}
    assert patch("sites/alpha/bookings", named_reservation="a b").status_code == 422
    client.force_login(boss)
    values = {"bookable_nodes": 2, "stretch_minutes": 60, "break_minutes": 20, "named_reservation": "contest"}
    assert b"has no reservations" in client.post("/sites/beta/bookings/", values).content
    assert b"Teams can book 2 nodes" in client.post("/sites/alpha/bookings/", values, follow=True).content
    assert patch("sites/alpha/bookings").json() == values


@pytest.mark.slow
def test_finding_booking_and_cancelling_in_a_browser(grid, live_server):
    carol = factories.participant(grid.event, "Carol")
    boss = factories.person("Olga", organiser=True)
    bookings.book(grid.bob, grid.event, {"alpha": 3, "beta": 1}, 90, grid.noon)
    bookings.book(carol, grid.event, {"alpha": 2}, 120, grid.at(-200))
    early = bookings.book(grid.ada, grid.event, {"alpha": 1, "beta": 1}, 60, grid.at(-180))
    Reservation.objects.filter(booking=early, site=grid.alpha).update(state="reserved", name="gc-booking-3")
    MaintenanceWindow.objects.create(site=grid.beta, starts_at=grid.at(360), ends_at=grid.at(540))
    with browser.chromium(live_server.url) as new_page:
        page = browser.log_in(new_page(), grid.ada.email, factories.PASSWORD)
        page.goto(f"/events/{grid.event.slug}/bookings/")
        page.get_by_label("Nodes on alpha").fill("2")
        page.get_by_label("Nodes on beta").fill("1")
        page.get_by_label("Minutes").fill("60")
        page.get_by_label("Starts").fill(f"{grid.noon:%Y-%m-%d}T12:00")
        page.get_by_label("Minutes").press("Enter")  # Finds, and doesn't book.
        expect(page.get_by_role("status")).to_contain_text("13:30 JST")
        expect(page.locator("rect.proposed")).to_have_count(2)
        browser.look(page, "bookings-found")
        page.get_by_role("button", name="Book", exact=True).click()
        expect(page.locator(".booking-form")).to_contain_text("3 of 8 node-hours")
        page.get_by_text("This day as a table").press("Enter")
        expect(page.get_by_role("row", name="alpha")).to_contain_text("13:30–14:30 JST: 2 of 4 for your team")
        expect(page.locator("main")).not_to_contain_text("Bob")
        page.locator(".ask summary").last.press("Enter")
        browser.look(page, "bookings-made")
        page.get_by_role("button", name="Release the nodes").click()
        expect(page.locator(".booking-form")).to_contain_text("6 of 8 node-hours")

        page = browser.log_in(new_page(), boss.email, factories.PASSWORD)
        page.goto("/sites/alpha/")
        expect(page.locator("main")).to_contain_text("Bob: 3 nodes for 90 minutes")
        browser.look(page, "bookings-site")
        page.get_by_role("link", name="Booking settings").click()
        browser.look(page, "bookings-site-settings")
        page.goto(f"/events/{grid.event.slug}/bookings/")
        expect(page.locator(".booking-list li")).to_have_count(3)
        browser.look(page, "bookings-organiser")
