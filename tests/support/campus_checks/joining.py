"""The campus is added in a browser from a login alone, with nothing typed but the account to charge."""

from playwright.sync_api import expect

from tests.support.browser import chromium, log_in, look, press

NAME = "joined"


def check_an_organiser_adds_the_campus_from_a_login(campus, portal):
    with chromium(portal.url) as new_page:
        page = log_in(new_page(), **portal.demo["organiser"])
        add(page, campus, "contest")
        try:
            expect(page.locator("[data-state=proposed]")).to_be_visible()
            look(page, "site-discovery")
            settings = page.locator("dl")
            for value in ("compute", "standard", "module load gcc/", "/opt/apps/openmpi/", "srun --mpi=pmix"):
                expect(settings).to_contain_text(value, timeout=1000)
            found = page.locator("table").inner_text()
            assert page.locator("table .badge.bad").count() == 0, found
            assert "C: gcc 11." in found
            assert "Open MPI 4.1.4 works, started by srun --mpi=pmix" in found
            press(page, "Confirm these settings")
            expect(page.get_by_text("Sandbox in use:")).to_contain_text("seccomp")
            expect(page.get_by_text("Entries wait until they are confirmed")).to_have_count(0)
            look(page, "site-joined")
        finally:
            headers = {"Authorization": f"Bearer {portal.demo['organiser']['token']}"}
            assert page.request.delete(f"/api/v1/sites/{NAME}", headers=headers).ok


def add(page, campus, account):
    page.goto("/add-site/?judge-only")
    page.get_by_label("Name", exact=True).fill(NAME)
    page.get_by_label("Front end").fill(campus.info.host)
    page.get_by_label("Port", exact=True).fill(str(campus.info.port))
    page.get_by_label("Judge account").fill(campus.info.judge_user)
    page.get_by_label("Account to charge").fill(account)
    for event in page.locator("[name=events]").all():  # The demo's event has the campus already.
        event.uncheck()
    look(page, "site-new-campus")
    press(page, "Add the site")
    line = page.locator(".copyable code", has_text="gridchallenge-judge").inner_text()
    script = "umask 077; mkdir -p ~/.ssh; cat >>~/.ssh/authorized_keys"
    campus.sh(script, user=campus.info.judge_user, input=f"\n{line}\n".encode())
    press(page, "Fetch the fingerprints")
    press(page, "They match")
    page.get_by_role("link", name="See what it found").click()
