"""`gridchallenge serve` on an empty folder, up to a managed site and a judge-only one."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from accounts.formats.credentials import host_keys
from testbed.lab import Lab, SiteSpec
from tests.support import factories
from tests.support.browser import chromium, look
from tests.support.portal import RunningPortal

pytestmark = pytest.mark.slow


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path / "elsewhere")
    lab.up([SiteSpec("north"), SiteSpec("campus")])
    yield lab
    lab.destroy()


def test_an_organiser_is_led_to_working_sites(tmp_path, lab):
    sites = {site.name: site for site in lab.sites()}
    with RunningPortal(tmp_path, "serve", runs_migrations=True) as portal, chromium(portal.url) as new_page:
        page, link = new_page(), re.search(r"http\S+/setup/\S+", portal.output)[0]
        become_the_organiser(page, link)
        assert new_page().goto(link).status == 404
        create_an_event(page)

        page.get_by_role("link", name="Add a site").click()
        describe_and_pin(page, sites["north"], "gcjudge2")
        with page.expect_download() as download:
            page.get_by_role("link", name="the agent").click()
        lab.put("north", f"/root/{download.value.suggested_filename}", download.value.path().read_bytes())
        command = page.locator(".copyable code", has_text="--installation").inner_text()
        installed = lab.run("north", ["sh", "-c", f"cd /root && {command}"])
        assert installed.returncode == 0, installed.stderr
        see_the_test_pass(page, "Agent")
        look(page, "site-connect")

        page.goto("/add-site/")
        page.get_by_role("link", name="Judge-only site").click()
        describe_and_pin(page, sites["campus"], sites["campus"].judge_user)
        page.get_by_role("button", name="Test the connection").click()
        expect(page.locator("#test")).to_contain_text("refused the portal's key")
        line = shlex.quote(page.locator(".copyable code", has_text="gridchallenge-judge").inner_text())
        script = f"umask 077; mkdir -p ~/.ssh; echo {line} >> ~/.ssh/authorized_keys"
        assert lab.run("campus", ["sh", "-c", script], user=sites["campus"].judge_user).returncode == 0
        see_the_test_pass(page, "Sandbox")

        page.goto("/")
        expect(page.get_by_text("2 sites, all up")).to_be_visible()
        assert "Traceback" not in portal.output


def become_the_organiser(page, link):
    page.goto(link)
    page.get_by_label("Full name").fill("Olga Organiser")
    page.get_by_label("Email").fill("olga@example.org")
    page.get_by_label("Password").fill(factories.PASSWORD)
    look(page, "first-start")
    page.get_by_role("button", name="Create the organiser").click()


def create_an_event(page):
    page.get_by_label("Name", exact=True).fill("Spring Challenge")
    page.get_by_label("Short name").fill("spring")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    page.get_by_label("Starts").fill("2020-04-01T09:00")
    page.get_by_label("Ends").fill("2099-05-01T17:00")
    look(page, "event-new")
    page.get_by_role("button", name="Create the event").click()
    expect(page.get_by_text("1 Apr 2020, 09:00 JST")).to_be_visible()


def describe_and_pin(page, site, judge):
    page.get_by_label("Name", exact=True).fill(site.name)
    page.get_by_label("Front end").fill(site.host)
    page.get_by_label("Port", exact=True).fill(str(site.port))
    page.get_by_label("Judge account").fill(judge)
    look(page, "site-new")
    page.get_by_role("button", name="Add the site").click()
    page.get_by_role("button", name="Fetch the fingerprint").click()
    expect(page.locator("#offered")).to_have_text(host_keys.fingerprint(site.host_key))
    page.get_by_role("button", name="It matches").click()


def see_the_test_pass(page, check):
    page.get_by_role("button", name="Test the connection").click()
    expect(page.locator("#test").get_by_role("row", name=check).first).to_contain_text("OK")
    expect(page.locator("#test .badge.bad")).to_have_count(0)
