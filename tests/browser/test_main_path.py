"""From registration to both boards, as a newcomer meets it."""

import io
import re
import shlex
import zipfile

import pytest
from playwright.sync_api import expect

from portal.contest.formats.problems import packages
from tests.support import factories, small_problem
from tests.support.browser import chromium, log_in, look
from tests.support.credentials import globus
from tests.support.portal import RunningPortal, stock_ssh

pytestmark = pytest.mark.slow

SUBJECT = "/C=JP/O=Example Grid/CN=Hanako Yamada"
SITES = ("alpha", "beta", "gamma")
FAULTY_ENTRIES = {
    "Build failed": b"int main(void) { return undeclared_name; }",
    "Wrong answer": b'#include <stdio.h>\nint main(void) { puts("7"); }',
    "Crashed": b"int main(void) { *(volatile int *)0 = 1; }",
    "Time limit": b"#include <unistd.h>\nint main(void) { for (;;) pause(); }",
}


def test_a_newcomer_registers_logs_in_and_is_ranked(tmp_path):
    env = {"GRIDCHALLENGE_HEALTH_SECONDS": "10"}
    demo = RunningPortal(tmp_path, "demo", command=small_problem.COMMAND, env=env)
    with demo as portal, chromium(portal.url) as new_page:
        newcomer, organiser = new_page(), log_in(new_page(), **portal.demo["organiser"])
        register(newcomer, factories.ssh_key(tmp_path / "id"))
        lose_a_site(portal, organiser)
        approve(organiser)
        see_the_lost_site_catch_up(portal, newcomer, organiser)
        log_in_everywhere(portal, newcomer, tmp_path)
        enter_the_regular_routine(newcomer)
        enter_the_free_routine(newcomer, log_in(new_page(), **portal.demo["juror"]))
        publish_the_free_routine(organiser, newcomer)
        assert "Traceback" not in portal.output


def register(page, public_key):
    page.goto("/")
    look(page, "overview-visitor")
    page.get_by_role("link", name="Register").click()
    page.get_by_label("Full name").fill("Hanako Yamada")
    page.get_by_label("Email").fill("hanako@example.org")
    page.get_by_label("Password").fill(factories.PASSWORD)
    look(page, "sign-up")
    page.get_by_role("button", name="Sign up").click()
    page.get_by_label("SSH public key").fill(f"{public_key} hanako@laptop")
    page.get_by_label("Certificate or its subject").fill(SUBJECT)
    page.get_by_label("I accept the use policy").check()
    look(page, "register")
    page.get_by_role("button", name="Register").click()
    expect(page.get_by_label("What was understood")).to_contain_text(SUBJECT)
    look(page, "register-preview")
    page.get_by_role("button", name="Confirm and register").click()
    expect(page.get_by_text("Wait for approval")).to_be_visible()


def lose_a_site(portal, page):
    page.goto("/status/")
    expect(tile(page, "gamma")).to_contain_text("Healthy")
    assert portal.run("lab", "stop", "gamma", "--data", portal.data).returncode == 0
    expect(tile(page, "gamma")).to_contain_text("Down")
    expect(tile(page, "gamma")).to_contain_text("the connection")
    expect(tile(page, "beta")).not_to_contain_text("Down")
    look(page, "status")


def approve(page):
    page.goto("/")
    look(page, "overview-organiser")
    page.get_by_role("link", name="Approve registrations").click()
    look(page, "people")
    page.get_by_role("row", name="Hanako").get_by_role("button", name="Approve").click()


def see_the_lost_site_catch_up(portal, newcomer, organiser):
    newcomer.get_by_role("link", name="My sites").click()
    for name in ("alpha", "beta"):
        expect(tile(newcomer, name)).to_contain_text("Ready")
    expect(tile(newcomer, "gamma")).to_contain_text("Pending")
    look(newcomer, "my-sites")
    assert portal.run("lab", "start", "gamma", "--data", portal.data).returncode == 0
    expect(tile(newcomer, "gamma")).to_contain_text("Ready")
    organiser.goto("/status/")
    expect(tile(organiser, "gamma")).to_contain_text("Healthy")
    organiser.goto("/sites/gamma/")
    look(organiser, "site")


def log_in_everywhere(portal, page, folder):
    sites = portal.lab.sites()
    assert tuple(site.name for site in sites) == SITES
    (folder / "known").write_text("".join(f"[{site.host}]:{site.port} {site.host_key}\n" for site in sites))
    for name in SITES:
        program, *arguments = shlex.split(tile(page, name).locator(".copyable code").inner_text())
        account = arguments[-1].partition("@")[0]
        pinned = ["-F", "/dev/null", "-o", f"UserKnownHostsFile={folder / 'known'}"]
        login = stock_ssh(*pinned, *arguments, "id -un; hostname", key=folder / "id")
        assert (program, login.stdout.split()) == ("ssh", [account, name]), login.stderr
        (folder / "map").write_bytes(portal.lab.run(name, ["cat", "/etc/grid-security/grid-mapfile"]).stdout)
        assert globus.lookup(folder / "map", SUBJECT) == account
    page.goto("/me/credentials/")
    look(page, "credentials")


def enter_the_regular_routine(page):
    page.get_by_role("link", name="Problems", exact=True).click()
    look(page, "problem")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the kit").click()
    kit = zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes()))
    assert {"objects/sample.pbm", "objects/slow.c", "objects/try.py"} <= set(kit.namelist())

    submit(page, packages.bundled()["objects"].samples()["tuned.c"], "Accepted")
    expect(page.get_by_text(re.compile(r"gcc .*-O2 -march=native"))).to_be_visible()
    expect(page.get_by_text(re.compile(r"gcc \(.*\) \d+"))).to_be_visible()
    expect(page.locator("dt:text-is('CPU') + dd")).to_have_text(re.compile(r"\d+ × \w"))
    median = page.locator(".figure").inner_text()
    look(page, "entry")
    for verdict, source in FAULTY_ENTRIES.items():
        submit(page, source, verdict)
        if verdict == "Build failed":
            expect(page.locator("pre")).to_contain_text("undeclared_name")
            look(page, "entry-build-failed")
    page.get_by_role("link", name="My entries").click()
    look(page, "entries")

    page.get_by_role("link", name="Leaderboard", exact=True).click()
    expect(page.get_by_role("row", name="Hanako")).to_contain_text(median)
    expect(page.get_by_role("row", name="Hanako")).to_contain_text(re.compile(r"s to \d"))
    expect(page.locator("tbody .tag", has_text="sample")).to_have_count(3)
    look(page, "leaderboard")


def submit(page, source, verdict):
    page.get_by_role("link", name="Problems", exact=True).click()
    page.get_by_label("Your entry").set_input_files(
        {"name": "count.c", "mimeType": "text/plain", "buffer": source}
    )
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#verdict")).not_to_contain_text("Being judged")
    assert page.locator("#verdict").inner_text().strip() == verdict


def enter_the_free_routine(page, juror):
    page.get_by_role("link", name="Free routine").click()
    page.get_by_role("link", name="Our entry").click()
    page.get_by_label("Title").fill("Counting across three sites")
    page.get_by_label("Abstract").fill("We cut the image into strips and join the labels at the seams.")
    for label, name in (("Report", "report.pdf"), ("Code", "strips.c")):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": name.encode()}
        page.get_by_label(label).set_input_files(file)
    page.get_by_role("button", name="Save the entry").click()
    look(page, "free-entry")

    juror.get_by_role("link", name="Jury").click()
    look(juror, "jury")
    juror.get_by_role("link", name="Counting across three sites").click()
    with juror.expect_download() as download:
        juror.get_by_role("link", name="report.pdf").click()
    assert download.value.path().read_bytes() == b"report.pdf"
    for criterion in ("Originality", "Use of the grid", "Results", "Presentation"):
        juror.get_by_label(criterion).fill("8")
    look(juror, "jury-score")
    juror.get_by_role("button", name="Save the score").click()
    expect(juror.get_by_role("listitem").filter(has_text="Counting across")).to_contain_text("8.00")

    page.get_by_role("link", name="Free routine").click()
    expect(page.get_by_text("once the organiser has published")).to_be_visible()
    expect(page.get_by_text("8.00")).to_have_count(0)


def publish_the_free_routine(organiser, newcomer):
    organiser.get_by_text("Organise", exact=True).click()
    look(organiser, "menu")
    organiser.get_by_role("link", name="Jury and scores").click()
    organiser.get_by_label("Publish anyway").check()  # The event hasn't ended.
    organiser.get_by_role("button", name="Publish the results").click()
    expect(organiser.get_by_text("The board and the feedback are published")).to_be_visible()
    newcomer.reload()
    expect(newcomer.get_by_role("row", name="Counting across three sites")).to_contain_text("8.00")
    look(newcomer, "free-board")


def tile(page, site):
    return page.locator(f"[data-site={site}]")
