"""A teacher gives points, a student reads them, and the teacher mails those who haven't started."""

import pytest
from django.db import connection
from playwright.sync_api import expect

from accounts.models import OutgoingMail
from tests.support import cases, factories
from tests.support.browser import chromium, log_in, look, press
from tests.support.contest import Contest
from tests.support.course import RIGHT, STEPS, Course

pytestmark = pytest.mark.slow


def test_from_rules_to_a_students_page(live_server, event, organiser, monkeypatch):
    contest = Contest(event, organiser, cases.package())
    ann, bob, cat = (contest.person(name) for name in ("Ann Abara", "Bob Berg", "Cat Costa"))
    contest.enter(bob, {"small": 0.3, "large": "wrong_answer"})
    entry = contest.enter(ann, {"small": 0.11, "large": 0.43})
    course = Course(event, organiser)
    event.problems.update(is_open=True)
    earlier = course.problem("warm-up", RIGHT, STEPS, due=-20, late=-10)
    course.ask_for_report(earlier, 20)
    course.enter(ann, earlier, 3)
    course.enter(ann, earlier, 1.5, day=-18.5)
    course.report(ann, earlier, 7)
    # Playwright keeps an event loop in this thread, which Django takes for asynchronous code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), organiser.email, factories.PASSWORD)
        page.goto(contest.url("setup-points", "sums"))
        page.get_by_role("link", name="For being right").click()
        page.get_by_label("Points").fill("2")
        page.get_by_label("Given").select_option("case")
        press(page, "Save")
        look(page, "points-rules")
        page.get_by_role("link", name="By thresholds").click()
        page.get_by_label("Given").select_option("case")
        page.get_by_label("The thresholds are").select_option("ratio")
        for number, (at, points) in enumerate([("2", "3"), ("1.2", "7")], 1):
            page.locator(f"[name=at_{number}]").fill(at)
            page.locator(f"[name=points_{number}]").fill(points)
        press(page, "Preview")
        expect(page.locator("#preview")).to_contain_text("The mean of 2 teams is 8 of 18 points")
        look(page, "points-preview")
        press(page, "Save")

        page.goto(contest.url("progress"))
        look(page, "progress")
        page.get_by_label("Problem", exact=False).first.select_option("sums")
        page.get_by_label("State").select_option("not_started")
        press(page, "Filter")
        page.get_by_label("Subject").fill("Sums is due soon")
        page.get_by_label("Text").fill("Come and ask if you are stuck.")
        press(page, "Send")
        expect(page.get_by_role("status").last).to_contain_text("The mail goes to 1 person.")
        assert OutgoingMail.objects.get(subject__contains="due soon").recipients == [cat.email]

        page = log_in(new_page(), ann.email, factories.PASSWORD)
        page.goto(contest.url("my-points"))
        expect(page.locator("#total")).to_contain_text("33 of 48")
        expect(page.locator("#problem-sums")).to_contain_text("400 ms in the case large would add 3 points")
        look(page, "my-points")
        for name, url in (("entry", entry.get_absolute_url()), ("problem", entry.problem.get_absolute_url())):
            page.goto(url)
            expect(page.locator("#points")).to_contain_text("18 points")
            look(page, f"points-{name}")
        connection.close()
