"""Double clicks, refusals, stale pages and live parts in a real browser."""

import re
import threading

import pytest
from django.contrib.sessions.models import Session
from django.core.signals import request_started
from playwright.sync_api import expect

from portal.contest.free import entries
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.practice import runs
from testbed.models import Site
from tests.support import factories
from tests.support.browser import chromium, log_in, look
from tests.support.sites import rig
from tests.support.waiting import until

pytestmark = pytest.mark.slow
RUN = re.compile(r"/practice/\d+/")


@pytest.fixture
def site(live_server, event, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop in this thread.
    settings.DATA_DIR = tmp_path
    rig.assume_healthy(rig.record("alpha")).events.add(event)
    Site.objects.update(host_key=factories.ssh_key(), agent_user="root")
    return Site.objects.get()


def choose(page, label, name, content):
    page.get_by_label(label, exact=False).first.set_input_files(
        {"name": name, "mimeType": "", "buffer": content}
    )


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_again_while_it_starts(page, name, monkeypatch):
    """Returns how often the form arrived, and how many runs the portal began to start."""
    start, arrived, calls, has_begun = runs.start, [], [], threading.Event()

    def note(environ, **_):
        if environ["REQUEST_METHOD"] == "POST":
            arrived.append(environ["PATH_INFO"])
        elif environ["QUERY_STRING"] == "once-it-has-begun":
            has_begun.wait(120)

    def start_after_the_second_click(*arguments):
        calls.append(arguments)
        has_begun.set()
        until(lambda: len(arrived) > 1)
        return start(*arguments)

    request_started.connect(note)
    with monkeypatch.context() as patch:
        patch.setattr(runs, "start", start_after_the_second_click)
        # Playwright can't reach a page that is being left, so the page itself waits and clicks.
        page.get_by_role("button", name=name).evaluate(
            "b => { fetch('/?once-it-has-begun', {redirect: 'manual'}).then(() => b.click()); b.click() }"
        )
        expect(page).to_have_url(RUN)
    request_started.disconnect(note)
    return len(arrived), len(calls)


def test_a_participant(live_server, event, site, monkeypatch):
    alice = factories.participant(event)
    PracticeRules.objects.create(event=event, at_once=5)
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), alice.email, factories.PASSWORD)
        page.goto(f"/events/{event.slug}/practice/new/")
        choose(page, "Your code", "solve.c", b"int main(void) {}")
        page.get_by_text("Processes, limits and arguments").click()
        choose(page, "Job description", "job.rsl", b"&(count=two)")
        press(page, "Run it")
        expect(page.get_by_label("Keep solve.c")).to_be_checked()
        look(page, "forms-kept-files")
        page.get_by_label("Keep job.rsl").uncheck()
        assert click_again_while_it_starts(page, "Run it", monkeypatch) == (2, 1)
        assert PracticeRun.objects.count() == 1

        page.goto(f"/events/{event.slug}/practice/new/")
        for _ in range(2):  # After Back, the same form is sent on purpose.
            choose(page, "Your code", "solve.c", b"int main(void) {}")
            press(page, "Run it")
            expect(page).to_have_url(RUN)
            page.go_back()
        assert PracticeRun.objects.count() == 3

        entries.submit(alice, event, "Strips", "Rough")
        page.goto(f"/events/{event.slug}/free/entry/")
        entries.submit(alice, event, "Bands", "What a teammate wrote")
        page.get_by_label("Abstract").fill("What I wrote")
        choose(page, "Report", "report.pdf", b"%PDF")
        press(page, "Save the entry")
        expect(page.get_by_text("someone changed this")).to_contain_text("What a teammate wrote")
        look(page, "forms-clash")
        press(page, "Save the entry")
        expect(page.get_by_text("Your free-routine entry is saved")).to_be_visible()
        entry = entries.entry_of(alice, event)
        assert (entry.title, entry.abstract, entry.has_report) == ("Bands", "What I wrote", True)


def test_an_organiser(live_server, event, site, organiser):
    for uid, name in enumerate(("gc-a", "gc-b", "gc-c"), 30001):
        site.accounts.create(person=factories.person(name), name=name, state="closed", uid=uid)
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), organiser.email, factories.PASSWORD)
        page.goto("/sites/alpha/teardown/")
        page.get_by_label("Accounts to delete").fill("gc-b")
        page.get_by_label("to confirm").fill("alhpa")
        press(page, "Delete accounts and files")
        expect(page.get_by_text("Nothing was deleted")).to_be_visible()
        expect(page.get_by_label("Accounts to delete")).to_have_value("gc-b")
        look(page, "forms-teardown")

        page.goto("/sites/alpha/accounts/")
        row = page.get_by_role("row").filter(has_text="gc-b")
        row.get_by_text("Suspend here").click()
        row.get_by_label("Reason").fill("Half a reas")
        page.get_by_role("heading", level=1).click()
        site.accounts.filter(name="gc-a").update(name="gc-renamed")
        expect(page.get_by_text("gc-renamed")).to_be_visible()
        expect(row.get_by_label("Reason")).to_be_visible()
        expect(row.get_by_label("Reason")).to_have_value("Half a reas")


def test_a_form_outlasts_its_login(live_server, event, site, organiser):
    site.accounts.create(person=factories.participant(event), name="gc-ada", state="ready", uid=30000)
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), organiser.email, factories.PASSWORD)
        page.goto("/sites/alpha/accounts/")
        page.get_by_text("Suspend here").click()
        page.get_by_label("Reason").fill("Mining")
        Session.objects.all().delete()
        press(page, "Suspend")
        page.get_by_label("Email").fill(organiser.email)
        page.get_by_label("Password").fill(factories.PASSWORD)
        press(page, "Log in")
        expect(page.get_by_label("Reason")).to_have_value("Mining")

        Session.objects.all().delete()
        log_in(page.context.new_page(), organiser.email, factories.PASSWORD)
        press(page, "Suspend")
        expect(page.get_by_text("you logged in again")).to_be_visible()
        expect(page.get_by_label("Reason")).to_have_value("Mining")
        look(page, "form-after-a-new-login")
        assert not site.suspensions.exists()
        press(page, "Suspend")
        expect(page.get_by_label("Reason")).to_have_count(0)
    assert site.suspensions.get().reason == "Mining"
