"""The task graph in a real browser."""

import colorsys
import contextlib
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from portal.taskgraph.lines import WINDOW_BYTES, read_piece
from portal.taskgraph.local_server import SAMPLE
from tests.support.browser import chromium, look
from tests.support.task_graphs import encode, served
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def new_page():
    with chromium(None) as opener:
        yield opener


@pytest.fixture
def file(tmp_path):
    (tmp_path / "tasks.jsonl").touch()
    return tmp_path / "tasks.jsonl"


@pytest.fixture
def fetched():
    """Where each piece that the page has asked for ends."""
    return []


@pytest.fixture
def page(new_page, file, fetched):
    def piece(offset):
        found = read_piece(file.read_bytes()[offset : offset + WINDOW_BYTES], offset, False)
        fetched.append(found.offset)
        return found

    with served(piece) as url, contextlib.closing(new_page()) as page:
        page.goto(url)
        yield page


def append(file, data):
    with file.open("ab") as stream:
        stream.write(data)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_the_samples_graph_grows_to_its_end(page, file, fetched, tmp_path):
    written = tmp_path / "written"
    environment = os.environ | {"GRIDCHALLENGE_TASKS": str(written)}
    said = subprocess.check_output([sys.executable, SAMPLE, "5", "40"], env=environment, text=True)
    assert "The largest error is 0." in said
    data, graph = written.read_bytes(), page.locator("task-graph")
    expect(graph).to_contain_text("Waiting for the first task")
    half = data.index(b'{"task": 26, "name"') + 9  # In mid-line.
    append(file, data[:half])
    expect(graph).to_contain_text("of 25 tasks done")
    page.get_by_role("application").press("ArrowRight")
    look(page, "task-graph-growing")

    press(page, "Pause")
    append(file, data[half:])
    until(lambda: len(data) in fetched)
    press(page, "Zoom in")
    expect(page.get_by_role("button", name="Auto-fit")).to_have_attribute("aria-pressed", "false")
    expect(graph).to_have_attribute("data-tasks", "25")
    press(page, "Resume")
    expect(graph).to_contain_text("Finished · 35 of 35 tasks done")
    expect(graph.locator(".notice")).to_have_count(0)
    press(page, "Auto-fit")
    press(page, "Critical path")
    page.emulate_media(color_scheme="dark")
    look(page, "task-graph-critical")

    page.get_by_label("Moment of the run").fill("0")
    expect(graph).to_have_attribute("data-done", "0")
    press(page, "Replay")
    expect(graph).to_have_attribute("data-mode", "replaying")
    expect(graph).to_contain_text("Finished · 35 of 35 tasks done")


def test_disordered_lines_details_and_the_critical_path(page, file):
    name = "<img src=x onerror=alert(1)>"
    records = [
        {"task": 1, "name": name, "time": 10},
        {"task": 2, "after": [1]},
        {"task": 3, "after": [1]},
        {"task": 4, "after": [2, 3]},
        {"task": 5, "after": [2]},
    ]
    for task, start, end, state in ((1, 10, 11, "done"), (2, 11, 12, "done"), (3, 11, 15, "failed")):
        records.append({"task": task, "state": "running", "machine": f"<b>n{task}", "time": start})
        records.append({"task": task, "state": state, "time": end})
    append(file, encode(*reversed(records), *records[:6]) + b"oops\n")
    graph, details = page.locator("task-graph"), page.locator(".graph-details")
    expect(graph).to_contain_text("2 of 5 tasks done · 1 failed")
    expect(graph).to_contain_text("Skipped 1 line. The first, because it is not JSON: oops")
    canvas = page.get_by_role("application")
    canvas.focus()
    expect(details).to_contain_text(f"Task 1: {name}StateDoneMachine<b>n1Started+0.0 msEnded+1.00 s")
    canvas.press("ArrowRight")
    expect(details).to_contain_text("After1")
    canvas.hover(
        position=graph.evaluate("view => (({left, top}) => ({x: left, y: top}))(view.graph.byId.get('4'))")
    )
    expect(details).to_contain_text("Task 4StateWaiting")
    look(page, "task-graph-failed")

    press(page, "Table")
    expect(page.locator("td:nth-child(3)")).to_have_text(["Failed", "Done", "Done", "Ready", "Waiting"])
    look(page, "task-graph-table")
    press(page, "Critical path")
    expect(graph).to_contain_text("critical path: 3 tasks, 5.00 s")
    expect(page.locator("td:first-child")).to_have_text(["3", "1", "4"])
    expect(graph.locator("img")).to_have_count(0)


COLOUR_OF_TASK = """(view, id) => {
  const canvas = view.querySelector("canvas"), { left, top } = view.graph.byId.get(id);
  const scale = canvas.width / canvas.clientWidth;
  // Above its number, and inside its outline.
  return [...canvas.getContext("2d").getImageData(left * scale, (top - 11) * scale, 1, 1).data.slice(0, 3)];
}"""


def test_a_task_is_white_then_grey_then_darkens_in_its_machines_colour(page, file):
    graph = page.locator("task-graph")

    def colour_after(task, *records):
        before = graph.evaluate(COLOUR_OF_TASK, task)
        append(file, encode(*records))
        return until(lambda: (now := graph.evaluate(COLOUR_OF_TASK, task)) != before and now)

    page.emulate_media(reduced_motion="reduce")
    append(file, encode({"task": 1}, {"task": 2, "after": [1]}))
    expect(graph).to_have_attribute("data-tasks", "2")
    until(lambda: graph.evaluate(COLOUR_OF_TASK, "1") == [180, 189, 199])
    assert graph.evaluate(COLOUR_OF_TASK, "2") == [255, 255, 255]
    assert colour_after("2", {"task": 1, "state": "done", "machine": "first"}) == [180, 189, 199]
    running = {"task": 2, "state": "running", "machine": "second"}
    steps = (running | {"progress": 0.1}, running | {"progress": 0.9}, running | {"state": "done"})
    shades = [colorsys.rgb_to_hls(*(part / 255 for part in colour_after("2", step))) for step in steps]
    hues, lightness, _ = zip(*shades, strict=True)
    assert lightness[0] > lightness[1] > lightness[2]
    assert [360 * hue for hue in hues] == pytest.approx([32] * 3, abs=2)
    first = colorsys.rgb_to_hls(*(part / 255 for part in graph.evaluate(COLOUR_OF_TASK, "1")))
    assert 360 * first[0] == pytest.approx(212, abs=2)


def test_a_cycle_a_new_run_and_the_limit(page, file):
    graph = page.locator("task-graph")
    cycle = [{"task": "c", "after": ["a"]}, {"task": "a", "after": ["b"]}, {"task": "b", "after": ["a"]}]
    append(file, encode({"version": 1, "run": 1}, *cycle))
    expect(graph).to_contain_text("in a cycle: a → b → a.")
    chain = ({"task": number + 1, "after": [number]} for number in range(99_999))
    append(file, encode({"version": 1, "run": 2}, *chain))
    expect(graph).to_have_attribute("data-tasks", "100000")
    expect(graph.locator(".notice")).to_have_count(0)
    append(file, encode({"task": "one more"}))
    expect(graph).to_contain_text("more than 100,000 tasks, which is the limit")
