"""Feed a growing graph to Chromium, use every control, and report the main thread's longest stall."""

import argparse
import json
import random
import time

from playwright.sync_api import expect

from portal.taskgraph.lines import WINDOW_BYTES, read_piece
from tests.support.browser import chromium
from tests.support.task_graphs import encode, served

BURSTS = 10
# A timer that can't fire sees scripts, layout and painting alike.
WATCH = """
window.longestStall = 0;
let last = performance.now();
setInterval(() => {
  const now = performance.now();
  window.longestStall = Math.max(window.longestStall, now - last);
  last = now;
}, 4);
"""


def life(number, width, chance):
    """A task that needs up to three of the layer before it."""
    layer = number // width
    before = range((layer - 1) * width, layer * width)
    after = chance.sample(before, min(3, width)) if layer else []
    return encode(
        {"task": number, "name": f"step {number}", "after": after, "time": max(0, layer - 5)},
        {"task": number, "state": "running", "machine": f"node{number % 8}", "time": layer},
        {"task": number, "state": "done", "time": layer + chance.random()},
    )


def use_controls(page):
    def press(name):
        page.get_by_role("button", name=name, exact=True).click()
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    for name in ["Critical path", *["Zoom in"] * 8, "Table", "Table", "Critical path", *["Zoom out"] * 8]:
        press(name)
    page.get_by_role("application").hover()
    press("Auto-fit")
    press("Replay")
    expect(page.locator("task-graph")).to_have_attribute("data-mode", "finished")


def measure(tasks):
    data, chance, width = bytearray(), random.Random(1), int(tasks**0.5)

    def piece(offset):
        return read_piece(bytes(data[offset : offset + WINDOW_BYTES]), offset, False)

    with served(piece) as url, chromium(url) as new_page:
        page = new_page()
        page.add_init_script(WATCH)
        page.goto(url)
        graph = page.locator("task-graph")
        for burst in range(BURSTS):
            numbers = range(tasks * burst // BURSTS, tasks * (burst + 1) // BURSTS)
            data += b"".join(life(number, width, chance) for number in numbers)
            expect(graph).to_have_attribute("data-done", str(numbers.stop))
        data += encode({"end": True})
        expect(graph).to_have_attribute("data-mode", "finished")
        use_controls(page)
        longest = page.evaluate("window.longestStall")

        began = time.monotonic()
        page.reload()  # Now the whole file is a backlog.
        expect(graph).to_have_attribute("data-mode", "finished")
        return {
            "tasks": int(graph.get_attribute("data-done")),
            "longest_stall_ms": round(max(longest, page.evaluate("window.longestStall")), 1),
            "reload_seconds": round(time.monotonic() - began, 2),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=10_000)
    print(json.dumps(measure(parser.parse_args().tasks)))
