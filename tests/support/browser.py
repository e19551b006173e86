"""Headless Chromium. Set GRIDCHALLENGE_SCREENSHOTS to a folder to keep a picture of each page looked at."""

import contextlib
import os
import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
PATIENCE_MS = 240_000  # Only stops a hang: judging on a busy machine is slow.
WIDE, PHONE = {"width": 1200, "height": 760}, {"width": 375, "height": 700}


@contextlib.contextmanager
def chromium(url):
    """Yield a function that opens a page with cookies of its own. A script or policy error fails the test."""
    # The first has no windows or toolbars to draw.
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    assert program, "Chromium is not installed"
    expect.set_options(timeout=PATIENCE_MS)
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )

        def new_page():
            page = browser.new_context(base_url=url, viewport=WIDE).new_page()
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: errors.append(f"{page.url}: {error}"))
            page.on(
                "console", lambda line: "Content Security Policy" in line.text and errors.append(line.text)
            )
            page.on("response", lambda response: _stop_at_server_error(page, response))
            return page

        yield new_page
        browser.close()
    assert not errors


def _stop_at_server_error(page, response):
    if response.status >= 500:
        print(f"{response.url} answered {response.status}")
        page.close()  # Ends the test's wait at once.


def log_in(page, email, password, **_):
    page.goto("/accounts/login/")
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in", exact=True).click()
    expect(page.get_by_role("link", name="Log in")).to_have_count(0)
    return page


def look(page, name):
    """Check that the page fits a phone as well as a wide window."""
    page.wait_for_load_state()
    for size, viewport in (("phone", PHONE), ("wide", WIDE)):
        page.set_viewport_size(viewport)
        if folder := os.environ.get("GRIDCHALLENGE_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{size}.png", full_page=True)
        width = page.locator("html").evaluate("root => root.scrollWidth")
        assert width <= viewport["width"], f"{name} is {width} px wide"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()
