"""The teacher's guide, step by step: from a Canvas roster to its gradebook, with really judged entries."""

import csv
import io
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests import zoo
from tests.support import factories, small_problem
from tests.support.browser import chromium, log_in, look, press
from tests.support.portal import RunningPortal
from tests.support.waiting import until

pytestmark = pytest.mark.slow

PROBLEM = "Counting objects"
ROSTER = """Student,ID,SIS User ID,SIS Login ID,Section,Quiz 1 (501)
    Points Possible,,,,,10
"Abara, Ann",71,0012345,ann@example.edu,Lab A,9
"Berg, Bob",72,0012346,bob@example.edu,Lab A,7
"Costa, Cat",73,0012347,cat@example.edu,Lab B,
"""
NOW = datetime.now(UTC)


def test_from_a_roster_to_a_gradebook(tmp_path):
    demo = RunningPortal(tmp_path, "demo", "--sites", "1", "--no-samples", command=small_problem.COMMAND)
    with demo as portal, chromium(portal.url) as new_page:
        teacher = log_in(new_page(), **portal.demo["organiser"])
        create_the_term(teacher)
        assistant, ann, bob, cat = (accept(new_page(), link) for link in invite(teacher))
        cat.close()
        set_dates(teacher, due=48)
        give_points(teacher)
        hand_in(ann)
        set_dates(teacher, due=-30)  # This stands for the passing of time, but makes Ann's work late too.
        hand_in_late(bob)
        preview_a_rule(teacher)
        extend(assistant, "Ann")
        mail_the_absent(assistant, portal)
        mark(assistant, teacher)
        read_the_points(ann, bob)
        download_the_grades(teacher)
        publish(teacher, ann, portal, tmp_path)
        prepare_next_year(teacher)
        assert "Traceback" not in portal.output


def at(hours):
    return f"{NOW + timedelta(hours=hours):%Y-%m-%dT%H:%M}"


def follow(page, name, within="main"):
    page.get_by_role(within).get_by_role("link", name=name, exact=True).first.click()


def choose(page, name):
    """From the menu Organise or Assist."""
    page.locator(".menu summary").first.click()
    page.locator(".menu").get_by_role("link", name=name, exact=True).click()


def says(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path()


def clone(page, **fields):
    choose(page, "Event settings")
    follow(page, "Clone this event")
    for name, value in fields.items():
        page.locator(f"main [name={name}]").fill(value)
    press(page, "Create the clone")
    says(page, "This is the clone of")


def create_the_term(page):
    """A clone of the demo is as empty as a new event, but has the smaller problem."""
    clone(page, name="HPC", slug="hpc", starts_at=at(-240))
    choose(page, "Participants")
    follow(page, "Window and limits")
    page.locator("[name=max_team_size]").fill("1")
    page.locator("main form button").last.click()
    choose(page, "Phases and boards")
    page.get_by_label("Who sees the boards").select_option("pseudonymous")
    press(page, "Save the schedule")
    says(page, "The schedule is saved.")


def invite(page):
    """The links of the assistant and then of the students."""
    choose(page, "Roles")
    page.get_by_label("Email").fill("ada@example.edu")
    page.get_by_role("combobox", name="Role").select_option("assistant")
    press(page, "Give the role")
    choose(page, "Participants")
    follow(page, "Import a roster")
    file = {"name": "grades.csv", "mimeType": "text/csv", "buffer": ROSTER.encode()}
    page.get_by_label("Roster").set_input_files(file)
    press(page, "Show the preview")
    says(page, "kept only for the gradebook: 'ID', 'Section'.")
    look(page, "course-roster")
    press(page, "Import")
    rows = (page.get_by_role("row", name=f"{name}@example.edu") for name in ("ada", "ann", "bob", "cat"))
    return [row.locator("code").text_content() for row in rows]


def accept(page, link):
    page.goto(link)
    page.get_by_label("Password").fill(factories.PASSWORD)
    for name in page.locator("[name=name]").all():
        name.fill(name.input_value() or "Ada Assistant")
    for policy in page.get_by_label("I accept the use policy").all():
        policy.check()
    press(page, "Accept the invitation")
    expect(page.get_by_role("heading", level=1)).to_have_text("HPC")
    return page


def set_dates(page, due):
    choose(page, "Dates and late entries")
    page.get_by_label(f"Due: {PROBLEM}").fill(at(due))
    page.get_by_label(f"Late until: {PROBLEM}").fill(at(96))
    page.get_by_label("Share of the points lost").fill("20")
    press(page, "Save the dates")
    expect(page.locator("#dates-objects .badge")).to_have_text("Open" if due > 0 else "Takes late work")
    look(page, "course-dates")


def set_up(page, part):
    choose(page, "Problems")
    follow(page, PROBLEM)
    follow(page, part)


def give_points(page):
    set_up(page, "Points")
    page.get_by_role("link", name="For being right").click()
    page.get_by_label("Points", exact=True).fill("4")
    press(page, "Save")
    look(page, "course-rules")
    set_up(page, "Report")
    page.get_by_label("Points", exact=True).fill("5")
    page.get_by_label("Instructions").fill("Say what you tried.")
    press(page, "Ask for a report")
    look(page, "course-report-setup")


def submit(page, button):
    page.get_by_label("Your entry").set_input_files(zoo.OBJECTS / "samples/tuned.c")
    press(page, button)
    expect(page.locator("#verdict")).to_contain_text("Accepted")


def hand_in(page):
    page.reload()
    expect(page.locator("#due")).to_contain_text("No entry yet.")
    look(page, "course-home")
    follow(page, "Hand in your report")
    file = {"name": "report.pdf", "mimeType": "application/pdf", "buffer": b"%PDF"}
    page.get_by_label("Report", exact=True).set_input_files(file)
    press(page, "Hand in the report")
    follow(page, PROBLEM)
    submit(page, "Submit")
    expect(page.locator("#points")).to_contain_text("It earns 4 of 4 points")


def hand_in_late(page):
    follow(page, "Problem", within="banner")
    expect(page.locator("#late")).to_contain_text("2 days late")
    look(page, "course-problem")
    submit(page, "Submit late")
    look(page, "course-entry")


def preview_a_rule(page):
    """Every accepted entry meets the time limit, and none takes a microsecond."""
    set_up(page, "Points")
    page.get_by_role("link", name="By thresholds").click()
    for number, (seconds, points) in enumerate([("10", "4"), ("0.000001", "6")]):
        page.locator(f"[name=at_{number}]").fill(seconds)
        page.locator(f"[name=points_{number}]").fill(points)
    press(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("The mean of 2 teams is 4.8 of 10 points")
    look(page, "course-preview")
    press(page, "Save")
    expect(page.locator("#rules")).to_contain_text("An entry can earn 10 points")


def extend(page, student):
    choose(page, "Extensions")
    team = page.get_by_label("Team").get_by_role("option", name=student).get_attribute("value")
    page.get_by_label("Team").select_option(team)
    page.get_by_label("Their deadline").fill(at(48))
    press(page, "Grant the extension")
    expect(page.locator("#extensions li")).to_contain_text(PROBLEM)
    look(page, "course-extensions")


def mail_the_absent(page, portal):
    choose(page, "Progress")
    look(page, "course-progress")
    page.get_by_label("State").select_option("not_started")
    press(page, "Filter")
    page.get_by_label("Subject").fill("Are you stuck")
    page.get_by_label("Text").fill("Come and ask.")
    press(page, "Send")
    says(page, "The mail goes to 1 person.")

    def sent():
        saved = (path.read_text() for path in portal.data.glob("mail/*"))
        return [text for text in saved if "Come and ask." in text]

    until(sent, 240, "the mail")
    assert ["To: cat@example.edu" in text for text in sent()] == [True]


def mark(page, teacher):
    follow(page, "Overview", within="banner")
    follow(page, "Mark reports")
    page.get_by_role("link", name="Ann").click()
    for criterion, given in (("Approach", "10"), ("Evidence", "5"), ("Presentation", "8")):
        page.get_by_label(criterion).fill(given)
    page.get_by_label("Feedback").fill("Measure more.")
    look(page, "course-mark")
    press(page, "Save the marks")
    says(page, "3.68 of 5")
    follow(teacher, "Overview", within="banner")
    follow(teacher, f"Release the marks of “{PROBLEM}”")
    press(teacher, "Release the marks")
    says(teacher, "The marks are released.")


def read_the_points(ann, bob):
    for page, total in ((ann, "11.68 of 15"), (bob, "4.8 of 15")):
        follow(page, "My points", within="banner")
        expect(page.locator("#total")).to_contain_text(total)
        says(page, "A time of 1 µs would add 2 points.")
    expect(bob.get_by_role("row", name="2 days late")).to_contain_text("−3.2")
    look(bob, "course-late-points")
    look(ann, "course-points")
    follow(ann, "Read the feedback")
    says(ann, "Measure more.")
    look(ann, "course-feedback")


def download_the_grades(page):
    choose(page, "Problems")
    follow(page, PROBLEM)
    press(page, "Close it, and keep its board")
    choose(page, "Gradebook")
    look(page, "course-gradebook")
    text = downloaded(page, "Download the file").read_text("utf-8-sig")
    heading, *rows = csv.reader(io.StringIO(text))
    assert heading == ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", PROBLEM]
    assert [(*row[1:5], float(row[5])) for row in rows] == [
        ("", "", "", "", 15),
        ("71", "0012345", "ann@example.edu", "Lab A", 11.68),
        ("72", "0012346", "bob@example.edu", "Lab A", 4.8),
        ("73", "0012347", "cat@example.edu", "Lab B", 0),
    ]
    choose(page, "Finals and results")
    look(page, "course-results")
    with zipfile.ZipFile(downloaded(page, "Final sources")) as sources:
        programs = [sources.read(name) for name in sources.namelist() if name.startswith("objects/")]
    assert programs == [(zoo.OBJECTS / "samples/tuned.c").read_bytes()] * 2


def publish(page, student, portal, folder):
    press(page, "Publish the results")
    says(page, "The results are published.")
    follow(student, "Overview", within="banner")
    look(student, "course-published")
    follow(student, "See the results")
    look(student, "course-standing")
    follow(student, "Results archive")
    archive = downloaded(student, "Download the archive").rename(folder / "results.zip")
    shown = portal.json("standing", "--event", "hpc")["rows"]
    verified = portal.json("verify", archive, role=None)["standing"]["rows"]
    for rows in (shown, verified):
        assert [(row["rank"], row["total"]) for row in rows] == [(1, 11.68), (2, 4.8)]
        assert "Abara" not in str(rows)


def prepare_next_year(page):
    clone(page, name="HPC again", slug="again")
    look(page, "course-clone")
    choose(page, "Dates and late entries")
    expect(page.get_by_label(f"Due: {PROBLEM}")).to_have_value(at(52 * 7 * 24 - 30))
    expect(page.get_by_label("Share of the points lost")).to_have_value("20")
    set_up(page, "Points")
    expect(page.locator("#rules")).to_contain_text("An entry can earn 10 points")
