"""The pilot as a site runs it, with a stand-in for the runner that says when it ran."""

import json
import os
import subprocess
import sys
import time
import zipfile

import pytest

from testbed.connection import zipapps
from tests.support.waiting import until

RUNNER = """
import json, os, pathlib, time
def main():
    began = time.monotonic()
    while pathlib.Path("stall").exists():
        time.sleep(0.05)
    index = os.environ.get("GRIDCHALLENGE_NODE_INDEX")
    with open("ran", "a") as file:
        print(json.dumps([VERSION, began, time.monotonic(), index]), file=file)
"""


class Work:
    def __init__(self, folder):
        self.runs, self.offers, self.pilots = folder / "runs", [], []
        self.block, self.pilot = self.runs / "block", folder / "pilot.pyz"
        self.block.mkdir(parents=True)
        self.pilot.write_bytes(zipapps.build("pilot"))
        spec = {"version": 1, "wall_seconds": 1000, "workers": 3, "memory_mb": 10}
        (self.block / "job.json").write_text(json.dumps(spec))

    def add(self, *, version=1, stall=False, **offer):
        folder = self.runs / str(len(self.offers))
        folder.mkdir()
        with zipfile.ZipFile(folder / "runner.pyz", "w") as runner:
            runner.writestr("runner/__init__.py", "")
            runner.writestr("runner/__main__.py", f"VERSION = {version}\n{RUNNER}")
            runner.writestr("__main__.py", "from runner.__main__ import main; main()")
        for name in ["ticket", "stall"][: 1 + stall]:
            (folder / name).touch()
        self.offers.append({"key": folder.name, "wall_seconds": 300, "memory_mb": 1, "timed": True} | offer)
        return folder

    def start(self, nodes=1):
        (self.block / "offers.json").write_text(json.dumps({"runs": self.offers}))
        for index in range(nodes):
            environment = os.environ | {"GRIDCHALLENGE_NODE_INDEX": str(index)}
            self.pilots.append(
                subprocess.Popen([sys.executable, "-I", self.pilot, "run", self.block], env=environment)
            )


@pytest.fixture
def work(tmp_path):
    work = Work(tmp_path)
    yield work
    for pilot in work.pilots:
        pilot.terminate()
        pilot.wait(60)


def ended(folder):
    until((folder / "ended.json").exists)
    return json.loads((folder / "ended.json").read_text())["stopped_for"]


def test_racing_nodes_do_each_run_once_and_a_timed_one_alone(work):
    folders = [work.add(timed=number % 4 == 0, version=number % 5 == 0) for number in range(40)]
    work.start(nodes=3)
    seen = []
    for folder, offer in zip(folders, work.offers, strict=True):
        assert ended(folder) == ""
        version, began, end, index = json.loads((folder / "ran").read_text())  # A second line wouldn't parse.
        assert (version, index) == (int(folder.name) % 5 == 0, None)
        (ticket,) = folder.glob("taken-*")
        seen.append((ticket.name, offer["timed"], began, end))
    for node, timed, began, end in seen:
        beside = [other for other in seen if other[0] == node and other[2] <= end and began <= other[3]]
        assert not timed or beside == [(node, timed, began, end)]


def test_a_run_ends_at_its_wall_time_and_one_that_cannot_fit_ends_the_block(work):
    slow, long = work.add(stall=True, wall_seconds=1), work.add(wall_seconds=999)
    work.start()
    assert ended(slow) == "wall_time"
    assert work.pilots[0].wait(60) == 0
    assert (long / "ticket").exists()


def test_a_block_that_the_portal_has_stopped_renewing_ends(work, tmp_path):
    waiting = work.add()
    (tmp_path / "pause").touch()
    work.start()
    until((work.block / "node-0.json").exists)
    os.utime(work.block / "offers.json", (time.time() - 1000,) * 2)
    assert work.pilots[0].wait(60) == 0
    assert (waiting / "ticket").exists()
