import json
import os
import subprocess

import pytest
from playwright.sync_api import expect

from accounts.people import tokens
from tests.support import factories, manual
from tests.support.browser import PATIENCE_MS, chromium, look


@pytest.mark.slow
def test_the_docs_work_within_the_policy_and_ask_no_other_host(live_server, transactional_db):
    token, asked = tokens.create(factories.person("Ada Lovelace"), "docs"), []
    with chromium(live_server.url) as new_page:
        page = new_page()
        page.on("request", lambda request: asked.append(request.url))
        assert (
            "default-src 'self';"
            in page.goto("/api/v1/docs", timeout=PATIENCE_MS).headers["content-security-policy"]
        )
        page.get_by_role("button", name="Authorize").click()
        page.get_by_label("auth-bearer-value").fill(token)
        page.get_by_role("button", name="Apply credentials").click()
        page.get_by_role("button", name="Close", exact=True).last.click()
        page.get_by_role("link", name="credentials").click()
        page.locator('.opblock-get [data-path="/api/v1/me"]').click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text("Ada Lovelace")
        look(page, "api-docs")
    assert [url for url in asked if not url.startswith((live_server.url, "data:"))] == []


def test_the_manuals_commands_work(live_server, transactional_db, tmp_path):
    factories.event()
    (tmp_path / "roster.csv").write_text("name,email\nAda,ada@example.org\n")
    token = tokens.create(factories.person(organiser=True), "docs")
    environment = {"PATH": os.environ["PATH"], "PORTAL": live_server.url, "TOKEN": token}
    listed, announced, previewed = (
        json.loads(subprocess.check_output(["sh", "-c", line], cwd=tmp_path, env=environment, timeout=240))
        for line in manual.section("api.md", "The API")
    )
    assert listed == {"registrations": [], "next_page": None}
    assert announced["title"] == "Hello"
    assert (previewed["summary"], previewed["saved"]) == ("1 invited", False)
