"""An organiser's own problem, the free routine and the notices, in a browser and with a real site."""

import pytest
from django.db import connection
from playwright.sync_api import expect

from portal.contest.formats.problems import packages
from portal.contest.models.validations import Validation
from testbed.lab import SiteSpec
from tests.support import factories
from tests.support.browser import chromium, log_in, look
from tests.support.free_routine import file, new_juror, new_team, picture
from tests.support.sites import rig

pytestmark = pytest.mark.slow

ABSTRACT = "We cut the image into strips, label each on another site, and join the labels at the seams."


@pytest.fixture
def visit(live_server, worker, monkeypatch):
    # Playwright keeps an event loop in this thread, which Django takes for asynchronous code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with chromium(live_server.url) as new_page:
        yield lambda person: log_in(new_page(), person.email, factories.PASSWORD)
        connection.close()


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def organise(page, link):
    page.get_by_text("Organise", exact=True).click()
    page.locator(".menu").get_by_role("link", name=link, exact=True).click()


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def test_a_problem_is_mended_validated_and_opened(visit, worker, event, organiser, tmp_path):
    files = packages.skeleton("distinct")
    broken = files | {"reference.c": files["reference.c"].replace(b"!seen[", b"!sene[")}
    with rig.running_lab(tmp_path, SiteSpec("alpha")) as lab:
        rig.assume_healthy(rig.enrol(lab, "alpha", event))
        page = visit(organiser)
        organise(page, "Problems")
        look(page, "setup-problems")
        for package, button, outcome in (
            (broken, "Upload", "sene"),
            (files, "Upload a new version", "The reference's median time"),
        ):
            page.get_by_label("Package").set_input_files(upload("distinct.zip", packages.zip_files(package)))
            press(page, button)
            expect(page.get_by_text("Validating", exact=True)).to_be_visible()
            worker.run_until(lambda: not Validation.objects.first().is_running)
            expect(page.locator("[data-validation]").first).to_contain_text(outcome)  # With no reload.
    look(page, "setup-problem")
    press(page, "Open the problem")
    expect(page.locator("#state")).to_have_text("Open")
    page.goto(f"/events/{event.slug}/clone/")
    look(page, "event-clone")
    page.get_by_label("Name", exact=True).fill("Next Challenge")
    page.get_by_label("Short name").fill("next")
    press(page, "Create the clone")
    expect(page.get_by_role("link", name="Open “Counting distinct numbers”")).to_be_visible()


def test_the_free_routine_runs_from_rubric_to_feedback(visit, event, organiser):
    alice, jun, kim = (
        new_team(event, "Alice Example"),
        new_juror(event, "Jun Ito"),
        new_juror(event, "Kim Lee"),
    )
    boss, team, juror = visit(organiser), visit(alice.person), visit(jun.person)
    organise(boss, "Jury and scores")
    boss.get_by_role("link", name="Rubric and deadlines").click()
    boss.get_by_label("Name of criterion 5").fill("Daring")
    boss.get_by_label("Weight of criterion 5").fill("100")
    press(boss, "Save the rubric")
    look(boss, "free-settings")

    team.get_by_role("link", name="Enter the free routine").click()
    team.get_by_label("Title").fill("Counting across three sites")
    team.get_by_label("Abstract").fill(ABSTRACT)
    team.get_by_label("Report").set_input_files(upload("report.pdf", b"%PDF"))
    team.get_by_label("Code").set_input_files(upload("strips.c", b"int main;"))
    team.get_by_label("Figures").set_input_files(
        [upload("speed.png", picture()), upload("map.svg", b"<svg/>")]
    )
    press(team, "Save the entry")
    expect(team.get_by_alt_text("speed.png")).to_have_js_property("naturalWidth", 256)
    look(team, "free-entry")
    for name, title in (
        ("Bob Rival", "Tiles" * 30),
        ("山田 花子", "A weather model that follows idle nodes"),
    ):
        kim.score(new_team(event, name).enter(title), 7)
    new_team(event, "Cy Slow").propose("Folding proteins overnight", proposal=file("plan.pdf"))

    juror.get_by_role("link", name="Jury", exact=True).click()
    juror.get_by_role("link", name="Counting across three sites").click()
    for criterion in ("Originality", "Use of the grid", "Results", "Presentation"):
        juror.get_by_label(criterion).fill("7")
    juror.get_by_label("Daring (50%)").fill("10")
    juror.get_by_label("Feedback").fill("The seams are handled well. Measure the transfers too.")
    look(juror, "jury-score")
    press(juror, "Save the score")
    juror.get_by_role("link", name="A weather model").click()
    juror.get_by_text("I have a conflict").click()
    juror.get_by_label("Reason").fill("I supervise her thesis.")
    press(juror, "Declare the conflict")
    look(juror, "jury")

    organise(boss, "Jury and scores")
    boss.get_by_role("link", name="Counting across three sites").click()
    look(boss, "free-scores")
    boss.go_back()
    look(boss, "free-progress")
    boss.get_by_label("Publish anyway").check()
    press(boss, "Publish the results")
    expect(boss.get_by_text("The board and the feedback are published")).to_be_visible()
    team.reload()
    expect(team.get_by_text("Measure the transfers too")).to_be_visible()
    look(team, "free-feedback")
    team.get_by_role("link", name="See the board").click()
    expect(team.locator("tbody tr td:last-child")).to_have_text(["8.50", "7.00", "7.00"])
    look(team, "free-board")


def test_a_question_is_answered_and_news_is_announced(visit, event, organiser):
    boss, team = visit(organiser), visit(factories.participant(event))
    team.get_by_role("link", name="Questions").click()
    team.get_by_label("Your question").fill("May we use AVX-512 intrinsics?")
    press(team, "Ask the organisers")
    boss.get_by_role("link", name="Answer questions").click()
    boss.get_by_role("link", name="Answer", exact=True).click()
    boss.get_by_label("Answer", exact=True).fill("Yes. Entries are built with `-march=native`.")
    boss.get_by_label("Everyone", exact=True).check()
    look(boss, "question-answer")
    press(boss, "Send the answer")
    organise(boss, "Announcements")
    boss.get_by_role("link", name="New announcement").click()
    boss.get_by_label("Title").fill("Maintenance on Friday")
    boss.get_by_label("Text").fill(
        "The sites are down from **18:00 to 20:00**. Entries wait, and none is lost."
    )
    look(boss, "announce")
    press(boss, "Post")
    look(boss, "announcements")
    team.reload()
    expect(team.get_by_text("Answered to all")).to_be_visible()
    look(team, "questions")
    team.get_by_role("link", name="Overview").click()
    expect(team.get_by_role("heading", name="Maintenance on Friday")).to_be_visible()
    look(team, "overview-announcement")
