"""axe-core and a phone's width, on the main pages as their own roles. ALL_PAGES=1 visits every page."""

import os

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support.browser import PHONE, WIDE, chromium
from tests.support.routes import expectations, routes
from tests.support.routes.browsing import Browser
from tests.support.routes.forms import best_role
from tests.support.routes.world import MARKUP, World

MAIN_PAGES = {
    *("event", "account_login", "account_signup", "credentials", "my-sites", "status", "problem"),
    *("leaderboard", "submission", "jury-score", "people", "site", "site-edit", "schedule"),
    *("practice-start", "practice-run", "bookings", "site-plan"),
}
RULES = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "best-practice"],
    "resultTypes": ["violations"],
}
# Turns each name and title into one long word, and gives the width of the page.
WIDTH_WITH_LONG_NAMES = """markup => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let text; (text = texts.nextNode()); ) {
        text.data = text.data.replaceAll(markup, "Long".repeat(15)).replaceAll("alpha", "alpha".repeat(6));
    }
    for (const folded of document.querySelectorAll("main details")) folded.open = true;
    return document.documentElement.scrollWidth;
}"""


@pytest.mark.slow
def test_no_page_breaks_a_rule_in_either_theme(live_server, transactional_db):
    world, axe, faults = World(), Axe(), []
    sessions, wanted = Browser(world).sessions, []
    assert {route.name for route in routes.PAGES} >= MAIN_PAGES
    for route in routes.PAGES:
        rule = expectations.PAGES[route.name]
        if rule.is_page and rule.reads and (route.name in MAIN_PAGES or os.environ.get("ALL_PAGES")):
            role = (
                "visitor"
                if route.name.startswith("account_") and "visitor" in rule.reads
                else best_role(rule.reads)
            )
            wanted.append((route.name, world.path(route), sessions.get(role, "").strip()))
    with chromium(live_server.url) as new_page:
        page = new_page()
        for name, path, cookie in wanted:
            page.context.clear_cookies()
            if cookie:
                session = dict(zip(("name", "value"), cookie.split("="), strict=True))
                page.context.add_cookies([session | {"url": live_server.url}])
            answer = page.request.get(path)
            if "text/html" not in answer.headers["content-type"] or "content-disposition" in answer.headers:
                continue
            if "<html" not in answer.text():  # A part that another page fetches.
                continue
            page.goto(path)
            for theme, rules in (("dark", RULES | {"runOnly": ["color-contrast"]}), ("light", RULES)):
                page.emulate_media(color_scheme=theme)
                for fault in axe.run(page, options=rules).response["violations"]:
                    faults.append(f"{name} ({theme}): {fault['id']} at {fault['nodes'][0]['html'][:120]}")
            page.set_viewport_size(PHONE)
            if (width := page.evaluate(WIDTH_WITH_LONG_NAMES, MARKUP)) > PHONE["width"]:
                faults.append(f"{name} is {width} px wide on a phone")
            page.set_viewport_size(WIDE)
    assert not faults, "\n".join(faults)
