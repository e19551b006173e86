"""From a roster to a team, a second factor and the audit log, in a real browser."""

import pytest
from playwright.sync_api import expect

from accounts.people import registrations
from tests.support import factories
from tests.support.browser import chromium, log_in, look, press
from tests.support.second_factor import code

pytestmark = pytest.mark.slow

ROSTER = """Name,Email,Team,Student ID,Login,University,Role
Maximiliane von Hohenstaufen,maximiliane.von.hohenstaufen@physics.example.org,Tiles,0012345,mvonh,TU Example,
山田 花子,hanako@example.org,Tiles,0012346,,Example Institute of Technology,
Jo Juror,jo@example.org,,,,,juror
No Address,,,,,,
"""


def follow(page, name):
    page.get_by_role("main").get_by_role("link", name=name, exact=True).first.click()


def test_an_organiser_brings_a_class_in(live_server, event, organiser, settings):
    settings.PUBLIC_URL = live_server.url
    for name in ("Émile Zola", "Ngozi Okonkwo-Adeyemi", "Ann Lee"):
        registrations.register(factories.person(name), event, "Example University")
    with chromium(live_server.url) as new_page:
        office, student = new_page(), new_page()
        for name in ("login", "signup"):
            office.goto(f"/accounts/{name}/")
            look(office, f"people-{name}")
        log_in(office, organiser.email, factories.PASSWORD)
        accept(student, import_roster(office, event))
        form_a_team(student, event)
        decide(office, event)
        require_a_second_factor(office, event)
        office.goto("/audit/")
        look(office, "people-audit")
        office.get_by_label("Action").select_option("registration.refused")
        press(office, "Filter")
        expect(office.locator("tbody tr")).to_contain_text(["Émile Zola"])


def import_roster(page, event):
    page.goto(f"/events/{event.slug}/roster/")
    page.get_by_label("Roster").set_input_files(
        {"name": "class.csv", "mimeType": "text/csv", "buffer": ROSTER.encode()}
    )
    look(page, "people-roster")
    press(page, "Show the preview")
    look(page, "people-preview")
    press(page, "Import")
    look(page, "people-invitations")
    return page.get_by_role("row", name="Maximiliane").locator("code").text_content()


def accept(page, link):
    page.goto(link)
    page.get_by_label("Password").fill(factories.PASSWORD)
    page.get_by_label("I accept the use policy").check()
    look(page, "people-invitation")
    press(page, "Accept the invitation")


def form_a_team(page, event):
    follow(page, "Form a team, or enter alone")
    page.get_by_label("Their email address").fill("friend@example.org")
    press(page, "Invite")
    expect(page.get_by_role("heading", level=1)).to_have_text("Tiles")
    look(page, "people-team")
    page.goto("/me/")
    look(page, "people-profile")
    follow(page, "Erase me…")
    expect(page.get_by_text(f"{event} has to end first.")).to_be_visible()
    look(page, "people-erase")


def decide(page, event):
    page.goto(f"/events/{event.slug}/people/")
    page.get_by_label("Tick Émile Zola").check()
    look(page, "people-participants")
    page.get_by_label("Reason for refusing").fill("Not a student")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="Zola")).to_contain_text("Refused")
    press(page, "Approve all 2")
    expect(page.get_by_role("row", name="Ann Lee")).to_contain_text("Approved")
    for link, name in (("Window and limits", "rules"), ("All logins", "everyone")):
        follow(page, link)
        look(page, f"people-{name}")
    follow(page, "Maximiliane von Hohenstaufen")
    press(page, "Make a password link")
    look(page, "people-person")


def require_a_second_factor(page, event):
    page.goto("/accounts/2fa/totp/activate/")
    if "reauthenticate" in page.url:  # Only if a slow machine has let the login grow old.
        page.get_by_label("Password").fill(factories.PASSWORD)
        press(page, "Confirm")
    look(page, "people-totp")
    page.get_by_label("Authenticator code").fill(code(page.locator(".copyable code").inner_text()))
    press(page, "Turn it on")
    look(page, "people-recovery")
    page.goto(f"/events/{event.slug}/roles/")
    press(page, "Require it")
    expect(page.get_by_text("now required for staff")).to_be_visible()
    look(page, "people-roles")
