"""The standing and the gradebook in a real browser."""

import pytest
from playwright.sync_api import expect

from accounts.models import Invitation
from tests.support import factories
from tests.support.browser import chromium, log_in, look, press
from tests.support.course import RIGHT, STEPS, TO_BEST, Course

pytestmark = pytest.mark.slow


def test_the_standing_follows_verdicts_and_the_gradebook_has_the_chosen_problems(
    live_server, event, organiser, monkeypatch
):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright has an event loop in this thread.
    course = Course(event, organiser)
    ada, bob, _ = map(course.person, ("Ada Byron", "Bob Kowalski-Featherstonehaugh", "Cy Twombly"))
    problems = [course.problem(f"homework-{n}", RIGHT, STEPS, TO_BEST, due=3 * n - 31) for n in range(1, 13)]
    for number, person in enumerate((ada, bob)):
        ids = {"email": person.email, "person": person, "lms_ids": {"canvas_id": str(number + 1)}}
        Invitation.objects.create(event=event, role="participant", state="accepted", **ids)
        for problem in problems[:9]:
            course.enter(person, problem, 1 + 2 * number)
    with chromium(live_server.url) as new_page:
        page = log_in(new_page(), organiser.email, factories.PASSWORD)
        page.get_by_role("link", name="Standing").click()
        look(page, "standing")
        table = page.get_by_role("region", name="Points by problem")
        table.evaluate("box => box.scrollLeft = 50")
        course.enter(bob, problems[9], 1)
        expect(page.get_by_role("row", name="Bob")).to_contain_text("103.97")
        assert table.evaluate("box => box.scrollLeft") == 50

        page.goto(course.url("gradebook"))
        look(page, "gradebook")
        page.get_by_label("Homework-2").uncheck()
        press(page, "Use these problems")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the file").click()
        assert "Homework-1,Homework-3" in download.value.path().read_text()
