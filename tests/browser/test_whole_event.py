"""An event from its opening to its published results, on a lab site with a real worker."""

import csv
import io
import re
import shlex
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests import zoo
from tests.support import small_problem
from tests.support.browser import chromium, log_in, look
from tests.support.portal import RunningPortal

pytestmark = pytest.mark.slow

EVENT = "/events/demo"
TEAM = "Demo participant"
FREE_TITLE = "Counting across three sites"
SAMPLES = zoo.OBJECTS / "samples"


def test_an_event_from_opening_to_published_results(tmp_path):
    demo = RunningPortal(tmp_path, "demo", "--sites", "1", command=small_problem.COMMAND)
    with demo as portal, chromium(portal.url) as new_page:
        organiser, entrant = (
            log_in(new_page(), **portal.demo[role]) for role in ("organiser", "participant")
        )
        visitor = new_page()
        open_the_preliminary(organiser)
        submit(entrant, "tuned.c")
        expect(entrant.locator("#verdict")).to_have_text("Accepted")
        visitor.goto(f"{EVENT}/problems/objects/leaderboard/")
        expect(visitor.locator("table.board tbody tr")).to_have_count(4)
        look(visitor, "board-live")
        enter_the_free_routine(entrant, log_in(new_page(), **portal.demo["juror"]))
        disqualify(organiser, "Sample: plain C")
        promote(organiser)
        enter_the_final_phase(entrant, visitor)
        run_the_final(organiser, visitor)
        publish(organiser, visitor, portal, tmp_path)
        publish_the_free_routine(organiser, visitor)
        assert "Traceback" not in portal.output


def at(hours):
    return f"{datetime.now(UTC) + timedelta(hours=hours):%Y-%m-%dT%H:%M}"


def schedule(page, **spans):
    page.goto(f"{EVENT}/schedule/")
    for kind, (opens, closes) in spans.items():
        page.locator(f"#{kind}").get_by_label("Opens").fill(at(opens))
        page.locator(f"#{kind}").get_by_label("Closes").fill(at(closes))
        page.locator(f"#{kind}").get_by_label("Entries in all").fill("1")
    page.get_by_role("button", name="Save the schedule").click()
    expect(page.locator(".notice.success, .errors")).to_have_text("The schedule is saved.", timeout=30_000)


def open_the_preliminary(page):
    page.goto(f"{EVENT}/edit/")
    page.locator("[name=starts_at]").fill(at(-24))
    page.locator("main form:has([name=starts_at]) button").first.click()
    page.wait_for_url(f"**{EVENT}/")
    schedule(page, preliminary=(-9, 1), final=(2, 3))
    look(page, "schedule")


def submit(page, name):
    page.goto(f"{EVENT}/problems/objects/")
    expect(page.locator("dt:text-is('Entries left') + dd")).to_have_text("1")
    page.get_by_label("Your entry").set_input_files(SAMPLES / name)
    page.get_by_role("button", name="Submit").click()


def enter_the_free_routine(page, juror):
    page.goto(f"{EVENT}/free/entry/")
    page.get_by_label("Title").fill(FREE_TITLE)
    page.get_by_label("Abstract").fill("We cut the image into strips and join the labels at the seams.")
    page.get_by_label("Report").set_input_files(
        {"name": "report.pdf", "mimeType": "application/pdf", "buffer": b"%PDF"}
    )
    page.get_by_label("Code").set_input_files(SAMPLES / "openmp.c")
    page.get_by_role("button", name="Save the entry").click()
    expect(page.get_by_role("link", name="report.pdf").first).to_be_visible()
    juror.get_by_role("link", name="Jury", exact=True).click()
    juror.get_by_role("link", name=FREE_TITLE).click()
    for criterion in ("Originality", "Use of the grid", "Results", "Presentation"):
        juror.get_by_label(criterion).fill("8")
    juror.get_by_role("button", name="Save the score").click()
    expect(juror.get_by_role("listitem").filter(has_text=FREE_TITLE)).to_contain_text("8.00")


def publish_the_free_routine(page, visitor):
    page.goto(f"{EVENT}/organise/free/")
    page.get_by_label("Publish anyway").check()  # Its deadline hasn't passed.
    page.get_by_role("button", name="Publish the results").click()
    expect(page.get_by_text("The board and the feedback are published")).to_be_visible()
    visitor.get_by_role("link", name="Free routine").click()
    expect(visitor.get_by_role("row", name=FREE_TITLE)).to_contain_text("8.00")


def disqualify(page, team):
    page.goto(f"{EVENT}/rulings/")
    page.locator("#disqualifications").get_by_label("Team").select_option(label=team)
    page.get_by_label("Reason").fill("It sent the problem's own sample.")
    page.get_by_role("button", name="Disqualify").click()
    expect(page.get_by_text(f"{team} is disqualified.")).to_be_visible()
    look(page, "rulings")


def measure(page, stage, *, closed=False):
    page.goto("/")
    page.get_by_role("link", name=f"Measure the {stage}").click()
    expect(page.get_by_text("node-hours")).to_be_visible()
    page.get_by_label("Close the site").set_checked(closed)
    if stage == "promotion":
        page.get_by_label("How many teams will go on").fill("2")
    look(page, f"plan-{stage}")
    page.get_by_role("button", name=f"Start the {stage}").click()
    expect(page.locator("#state")).not_to_have_text("Running", timeout=900_000)
    assert page.locator("#state").inner_text() == "Done"


def promote(page):
    schedule(page, preliminary=(-9, -8), final=(-7, 1))
    measure(page, "promotion")
    expect(page.locator("table.board tbody tr")).to_have_count(3)
    for team in (TEAM, "Sample: tuned C"):
        page.get_by_label(f"Promote {team}").check()
    page.get_by_label("Promote Sample: OpenMP").uncheck()  # It comes ticked if it was among the fastest two.
    page.get_by_role("button", name="Promote the ticked teams").click()
    expect(page.locator(".tag", has_text="finalist")).to_have_count(2)
    look(page, "promotion")
    page.goto(f"{EVENT}/schedule/")
    page.get_by_label("Freeze from").fill(at(-6))
    page.get_by_role("button", name="Save the schedule").click()
    expect(page.get_by_text("The schedule is saved.")).to_be_visible()


def enter_the_final_phase(page, visitor):
    page.goto("/")
    expect(page.get_by_text("You are a finalist")).to_be_visible()
    look(page, "overview-finalist")
    submit(page, "openmp.c")
    page.get_by_role("button", name="Nominate this entry").click(timeout=600_000)
    expect(page.get_by_text("This entry is nominated.")).to_be_visible()
    look(page, "entry-nominated")
    visitor.reload()
    expect(visitor.get_by_text("Frozen since")).to_be_visible()
    expect(visitor.get_by_text("Nobody is ranked yet.")).to_be_visible()


def run_the_final(page, visitor):
    schedule(page, preliminary=(-9, -8), final=(-7, -1))
    measure(page, "final", closed=True)
    assert visitor.request.get(f"{EVENT}/problems/objects/leaderboard/?stage=final").status == 404


def publish(page, visitor, portal, folder):
    page.get_by_role("link", name="Back to finals and results").click()
    look(page, "results")
    page.get_by_role("button", name="Publish the results").click()
    expect(page.get_by_text("The results are published.")).to_be_visible()
    sheet = csv.DictReader(
        io.StringIO(page.request.get(f"{EVENT}/results/grading.csv").body().decode("utf-8-sig"))
    )
    (graded,) = (row for row in sheet if row["team"] == TEAM)

    visitor.reload()
    expect(visitor.get_by_role("heading", name=re.compile("^Final"))).to_be_visible()
    expect(visitor.get_by_role("row", name=TEAM).locator(".rank")).to_have_text(graded["objects_final_rank"])
    look(visitor, "board-final")
    visitor.get_by_role("link", name="Results archive").click()
    with visitor.expect_download() as download:
        visitor.get_by_role("link", name="Download the archive").click()
    download.value.save_as(folder / download.value.suggested_filename)
    look(visitor, "archive")
    _, *command = shlex.split(visitor.locator(".copyable code").inner_text())
    verified, shown = (
        portal.json(*command, role=None)["boards"][-1]["rows"],
        portal.json("leaderboard")["rows"],
    )
    assert len(verified) == 2
    fields = ("rank", "team", "seconds", "score", "tied", "contender")
    assert verified == [{name: row[name] for name in fields} for row in shown]
