"""The task graph on the portal's own pages."""

import pytest
from django.db import connection
from django.urls import reverse
from playwright.sync_api import expect

from testbed.models.bookings import Reservation
from testbed.models.jobs import OutputChunk
from tests.support import factories
from tests.support.browser import chromium, log_in, look
from tests.support.contest import Contest
from tests.support.practice import book, end, start, step, team
from tests.support.task_graphs import encode

__all__ = ["team"]
pytestmark = pytest.mark.slow


@pytest.fixture
def visit(live_server, worker, monkeypatch):
    # Playwright keeps an event loop in this thread, which Django takes for asynchronous code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with chromium(live_server.url) as new_page:
        yield lambda person: log_in(new_page(), person.email, factories.PASSWORD)
        connection.close()


def test_an_entrys_page_shows_its_pipeline(visit, event, organiser):
    contest = Contest(event, organiser)
    entry = contest.send(contest.person("Ada"))
    page = visit(entry.person)
    page.goto(entry.get_absolute_url())
    graph = page.locator("task-graph")
    expect(graph).to_contain_text("Live · 0 of 8 tasks done")
    contest.end(entry.judging, {entry.pk: 0.25})
    expect(graph).to_contain_text("Finished · 8 of 8 tasks done")
    expect(page.locator("#verdict")).to_contain_text("Accepted")
    look(page, "task-graph-pipeline")


CUT_SHORT = encode(
    {"task": 1, "state": "done", "machine": "n1"},
    {"task": 2, "after": [1], "state": "running", "machine": "n1"},
    {"task": 3, "after": [1]},
    {"task": 4, "after": [2]},
)


def test_a_run_that_is_cut_short_leaves_no_task_running(visit, team):
    run = step(start(team))
    OutputChunk.objects.create(job=run.run.leader, name="tasks.jsonl", end=len(CUT_SHORT), data=CUT_SHORT)
    page = visit(team.person)
    page.goto(run.get_absolute_url())
    page.get_by_role("button", name="Table").click()
    states = page.locator("task-graph td:nth-child(3)")
    expect(states).to_have_text(["Done", "Running", "Ready", "Waiting"])
    end(run, state="cancelled")
    expect(states).to_have_text(["Done", "Unfinished", "Not started", "Not started"])
    expect(page.locator("task-graph")).to_contain_text("Finished · 1 of 4 tasks done · 1 unfinished")
    page.get_by_role("button", name="Table").click()
    look(page, "task-graph-cut-short")


def test_a_local_file_is_opened(visit, team):
    page = visit(team.person)
    page.goto(reverse("practice", args=[team.event.slug]))
    page.get_by_role("link", name="Open a task graph").click()
    many = encode(*({"task": number, "state": "done"} for number in range(10_000)))
    long_line = encode({"task": "last", "after": list(range(10_000)), "unknown": "x" * 200_000})
    for content, said in (
        (b"", "No tasks to show"),
        (CUT_SHORT.decode().encode("utf-16"), "The file is in UTF-16"),
        (
            b"\xef\xbb\xbf" + many.replace(b"\n", b"\r\n") + long_line + many,
            "Finished · 10,000 of 10,001 tasks",
        ),
        (CUT_SHORT.strip(), "Finished · 1 of 4 tasks done · 1 unfinished"),
    ):
        page.get_by_label("File").set_input_files({"name": "tasks", "mimeType": "", "buffer": content})
        expect(page.locator("task-graph")).to_contain_text(said)
        expect(page.locator("task-graph .notice.warning")).to_have_count(0)
    look(page, "task-graph-local")


def test_a_file_chosen_before_the_script_has_loaded_is_opened(visit, team):
    page, delayed = visit(team.person), []
    page.goto(reverse("practice", args=[team.event.slug]))
    page.route("**/monitor/open*.js", lambda route: delayed.append(route))
    with page.expect_request("**/monitor/open*.js"):
        page.get_by_role("link", name="Open a task graph").click(no_wait_after=True)
    page.get_by_label("File").set_input_files({"name": "tasks", "mimeType": "", "buffer": b""})
    delayed[0].continue_()
    expect(page.locator("task-graph")).to_contain_text("No tasks to show")


def test_a_booking_is_seen_to_be_reserved_without_a_reload(visit, team):
    book(team, "alpha", 0, 600, "pending")
    page = visit(team.person)
    page.goto(reverse("bookings", args=[team.event.slug]))
    expect(page.locator(".reservation")).to_contain_text("Asking the scheduler")
    Reservation.objects.update(state="reserved", name="gc-booking-1")
    expect(page.locator(".reservation")).to_contain_text("Reserved sbatch --reservation=gc-booking-1")
    look(page, "bookings-reserved")
