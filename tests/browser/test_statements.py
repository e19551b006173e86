"""A statement's formulas and images, and the comparison of two entries, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support import factories, rich_problem
from tests.support.browser import chromium, log_in, look, press
from tests.support.contest import Contest

pytestmark = pytest.mark.slow
SOURCE = "void kernel(int n, const double *a, const double *b, double *c) {\n%s\t\t\tc[i * n + j] += 1;\n}\n"
LOOP = "\tfor (int i = 0; i < n; i++)\n"


def test_a_statement_and_a_comparison(live_server, event, organiser, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop in this thread.
    contest = Contest(event, organiser)
    rich_problem.install(contest.problem)
    ada = contest.person("Ada")
    rich_problem.enter(contest, ada, (SOURCE % LOOP).encode(), small=0.0002, large="time_limit")
    tuned = SOURCE % ("#pragma omp parallel for\n" + LOOP.replace("int", "long"))
    entry = rich_problem.enter(contest, ada, tuned.encode(), small=0.00005, large=0.4)
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), ada.email, factories.PASSWORD)
        page.goto(contest.problem.get_absolute_url())
        look(page, "problem-with-cases")
        above, below = (part.bounding_box() for part in page.locator("mfrac > *").all())
        assert above["y"] < below["y"]
        image = page.get_by_alt_text("Two blocks")
        assert image.evaluate("image => image.naturalWidth") == 240

        page.goto(image.get_attribute("src"))
        expect(page.locator("rect").first).to_have_css("fill", "rgb(0, 128, 128)")
        assert page.locator("svg").get_attribute("data-ran") is None

        page.goto(contest.url("submission-compare", entry.pk))
        press(page, "Compare")
        expect(page.locator(".added").first).to_contain_text("+ #pragma omp parallel for")
        look(page, "comparison")
