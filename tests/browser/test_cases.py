"""An entry's cases, plots and feedback, and a board with scores."""

import pytest
from django.db import connection
from playwright.sync_api import expect

from tests.support import cases, factories
from tests.support.browser import chromium, log_in, look
from tests.support.contest import Contest

pytestmark = pytest.mark.slow
SIZES = (127, 128, 129, 255, 256, 257, 511, 512, 513)


def test_cases_and_scores_fit_a_phone(live_server, event, organiser, monkeypatch):
    listed = [{"name": f"n{n}", "input": str(n), "work": 2 * n**3 / 1e9, "cpus": 1} for n in SIZES]
    listed += [listed[-1] | {"name": f"n513-on-{cpus}", "cpus": cpus} for cpus in (2, 4, 8)]
    contest = Contest(event, organiser, cases.package('[score]\nunit = "GFLOP/s"\n' + cases.listed(*listed)))
    times = {
        one["name"]: one["work"] / (9 + 4 * (int(one["input"]) % 2)) / one["cpus"] ** 0.8 for one in listed
    }
    contest.enter(contest.person("Bo"), 0.02)
    entry = contest.enter(contest.person("Ada"), times)
    failed = contest.enter(entry.person, times | {"n128": "wrong_answer"})
    feedback = {"verdict": "accepted", "stdout": "42", "stderr": "A long line. " * 30}
    type(entry).objects.filter(pk=failed.pk).update(report=failed.report | {"feedback": feedback})
    # Playwright keeps an event loop in this thread, which Django takes for asynchronous code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), entry.person.email, factories.PASSWORD)
        page.goto(failed.get_absolute_url())
        page.get_by_text("Standard error").click()
        expect(page.locator("#feedback")).to_contain_text("A long line.")
        for title in ("GFLOP/s by size", "Speed-up by CPUs", "Efficiency by CPUs"):
            expect(page.get_by_role("img", name=title)).to_be_visible()
        look(page, "entry-cases")
        page.goto(contest.url("leaderboard", "sums"))
        expect(page.locator("tr.mine")).to_contain_text("GFLOP/s")
        look(page, "board-scores")
        connection.close()
