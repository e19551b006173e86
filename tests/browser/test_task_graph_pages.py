"""The task graph on the portal's own pages."""

import pytest
from django.db import connection
from playwright.sync_api import expect

from tests.support import factories
from tests.support.browser import chromium, log_in, look
from tests.support.contest import Contest

pytestmark = pytest.mark.slow


@pytest.fixture
def visit(live_server, worker, monkeypatch):
    # Playwright keeps an event loop in this thread, which Django takes for asynchronous code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with chromium(live_server.url) as new_page:
        yield lambda person: log_in(new_page(), person.email, factories.PASSWORD)
        connection.close()


def test_an_entrys_page_shows_its_pipeline(visit, event, organiser):
    contest = Contest(event, organiser)
    entry = contest.send(contest.person("Ada"))
    page = visit(entry.person)
    page.goto(entry.get_absolute_url())
    graph = page.locator("task-graph")
    expect(graph).to_contain_text("Live · 0 of 8 tasks done")
    contest.end(entry.judging, {entry.pk: 0.25})
    expect(graph).to_contain_text("Finished · 8 of 8 tasks done")
    expect(page.locator("#verdict")).to_contain_text("Accepted")
    look(page, "task-graph-pipeline")
