"""An organiser answers each of the preview's questions, and uploads the file once."""

import pytest
from playwright.sync_api import expect

from accounts.models import Invitation
from tests.support import factories
from tests.support.browser import chromium, log_in, look, press

pytestmark = pytest.mark.slow

ROSTER = """Last Name;First Name;Username;Student ID;Last Access;Availability;Kroužek
Pop;Mădălina;mpop;00412233;2026-01-05 09:01:02;Yes;Tiles
Malý;Oldřich;omaly;00412234;2026-01-06 10:11:12;Yes;Tiles
Voss;Ida;ivoss;00412235;2026-01-02 08:00:00;No;Runs
""".encode("cp1250")


def upload(page, event):
    page.goto(f"/events/{event.slug}/roster/")
    page.get_by_label("Roster").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": ROSTER})
    press(page, "Show the preview")


def test_an_organiser_says_how_a_roster_is_read(live_server, event, organiser):
    with chromium(live_server.url) as new_page:
        page = new_page()
        log_in(page, organiser.email, factories.PASSWORD)
        upload(page, event)
        expect(page.locator("pre")).to_contain_text("Mãdãlina")
        look(page, "roster-encoding")
        press(page, "Central European")
        expect(page.get_by_role("alert")).to_contain_text("Give a mail domain")
        look(page, "roster-refused")
        page.get_by_label("Mail domain").fill("example.edu")
        press(page, "Update the preview")
        expect(page.get_by_text("'Kroužek' is not used")).to_be_visible()
        expect(page.get_by_label("Username").locator(":checked")).to_have_text("Email address")
        page.get_by_label("Kroužek").select_option("team")
        press(page, "Import as shown")
        expect(page.get_by_text("Check this preview")).to_be_visible()
        look(page, "roster-columns")
        press(page, "Import")
        expect(page.get_by_text("2 invited")).to_be_visible()
        upload(page, event)
        expect(page.locator("pre")).to_contain_text("Mădălina")
    assert set(Invitation.objects.values_list("name", "email", "team_name", "student_id")) == {
        ("Mădălina Pop", "mpop@example.edu", "Tiles", "00412233"),
        ("Oldřich Malý", "omaly@example.edu", "Tiles", "00412234"),
    }
