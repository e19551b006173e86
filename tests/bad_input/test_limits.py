"""Each limit is refused by name, by a process that has little memory and CPU time to do it in."""

import gzip
import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import playwright
import pytest

import portal
from portal.contest.practice import output
from testbed.connection import zipapps
from tests.support.portal import COMMAND, environment
from tests.support.sites.runner import SYSTEM

pytestmark = pytest.mark.slow
CAPPED = ("prlimit", f"--as={400 * 1024**2}", "--cpu=15")
HUGE = 20 * 1024**3
READ_ENTRY = """
import sys
from portal.contest.formats.entries.reader import ArchiveError, read_entry
try:
    read_entry(sys.argv[1], open(sys.argv[1], "rb"))
except ArchiveError as error:
    sys.exit(str(error))
"""
FOLLOW_ENDLESS_FILE = """
import subprocess, sys
from portal.taskgraph.remote import Follower
with subprocess.Popen(["yes", '{"task": 1}'], stdout=-1, stderr=-1, bufsize=0) as endless:
    why = Follower(endless).follow()
    endless.kill()
sys.exit(why)
"""
# The browser keeps the graph, so its module is run on the Node.js that comes with Playwright.
NODE = Path(playwright.__file__).parent / "driver/node"
GROW_GRAPH = """
import { Graph, TooLarge } from "./graph.mjs";
const graph = new Graph();
const before = (task) => Array.from({ length: Math.min(task, process.argv[2]) }, (_, i) => `${task - 1 - i}`);
try {
  for (let task = 0; ; task++) graph.add({ task: `${task}`, after: before(task) });
} catch (error) {
  if (!(error instanceof TooLarge)) throw error;
  console.log(`${graph.tasks.length} kept. ${error.message}`);
  process.exitCode = 1;
}
"""


def refusal(*argv, capped=CAPPED):
    done = subprocess.run([*capped, *map(str, argv)], env=environment(), capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def huge(tmp_path):
    with (tmp_path / "huge.c").open("wb") as file:
        file.write(b"a,b\n" * 1000)
        file.truncate(HUGE)
    return tmp_path / "huge.c"


@pytest.mark.parametrize(
    ("kind", "limit"),
    {"key": "64 KiB", "dn": "64 KiB", "roster": "5 MB", "sites": "1 MB", "job": "1 MB"}.items(),
)
def test_a_huge_file(kind, limit, huge):
    assert limit in refusal(*COMMAND, "check", kind, huge)


@pytest.mark.parametrize("row", ["a\n", "a,;\t|\n", "@\v" * 1000 + "\n", "<@>;" * 1000 + "\n"], ids=len)
def test_a_roster_of_very_many_rows(row, tmp_path):
    (tmp_path / "rows.csv").write_text(row * (5_000_000 // len(row)))
    assert "200,000 rows" in refusal(*COMMAND, "check", "roster", tmp_path / "rows.csv")


def test_a_catalogue_with_very_much_to_warn_of(tmp_path):
    (tmp_path / "sites.xml").write_text(f'<pool handle="{"a" * 500_000}">{"<b/>" * 100_000}</pool>')
    argv = [*CAPPED, *COMMAND, "check", "sites", "--json", tmp_path / "sites.xml"]
    notes = json.loads(subprocess.check_output(argv, env=environment()))["notes"]
    assert (len(notes), notes[-1]) == (101, "Warnings that are not shown: 99,901.")


def test_a_huge_entry(huge):
    assert "50 MB" in refusal(sys.executable, "-c", READ_ENTRY, huge)


def test_an_entry_that_unpacks_to_too_much(tmp_path):
    member = tarfile.TarInfo("zeros")
    member.size = 2 * 1024**3
    (tmp_path / "bomb.tar.gz").write_bytes(gzip.compress(member.tobuf()) + gzip.compress(bytes(2**24)) * 128)
    assert "500 MB" in refusal(sys.executable, "-c", READ_ENTRY, tmp_path / "bomb.tar.gz")


def test_an_entry_with_too_many_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for number in range(30_000):
            archive.writestr(f"{number}.c", "")
    assert "10,000" in refusal(sys.executable, "-c", READ_ENTRY, tmp_path / "many.zip")


@pytest.mark.parametrize(
    ("dependencies_each", "said"),
    [
        (1, "100000 kept. This graph has more than 100,000 tasks, which is the limit."),
        (100, "10051 kept. This graph has more than 1,000,000 dependencies, which is the limit."),
    ],
)
def test_an_endless_task_graph(dependencies_each, said, tmp_path):
    shutil.copy(Path(portal.__file__).parent / "static/monitor/graph.js", tmp_path / "graph.mjs")
    (tmp_path / "grow.mjs").write_text(GROW_GRAPH)
    # V8 reserves more address space than it ever uses, so the cap is on its heap.
    capped = ("prlimit", "--cpu=15", NODE, "--max-old-space-size=200")
    assert refusal(tmp_path / "grow.mjs", dependencies_each, capped=capped).strip() == said


def test_an_endless_file_of_tasks():
    assert "200 MB" in refusal(sys.executable, "-c", FOLLOW_ENDLESS_FILE)


def test_logs_larger_than_the_runner_s_memory_are_cut(tmp_path):
    flood = "yes 0123456789 | head -c 500000000"
    sources = tmp_path / "run/entries/program"
    sources.mkdir(parents=True)
    (sources / "flood.sh").write_text(f"#!/bin/sh\n{flood}\n")
    (sources / "Makefile").write_text(f"solve:\n\t@{flood}\n\t@install flood.sh solve\n")
    limits = {"seconds": 200, "build_seconds": 200, "memory_mb": 100, "scratch_mb": 10, "processes": 10}
    orders = {"limits": limits, "build": {}, "input": None, "arguments": [], "environment": {}}
    (tmp_path / "run/job.json").write_text(json.dumps({"version": 1, "kind": "practice", "practice": orders}))
    (tmp_path / "runner.pyz").write_bytes(zipapps.build("runner"))
    subprocess.run(
        [*CAPPED, sys.executable, tmp_path / "runner.pyz", "run", tmp_path / "run"], check=True, env=SYSTEM
    )

    result = json.loads((tmp_path / "run/result.json").read_text())
    assert (result["fault"], result["practice"]["state"]) == (None, "done")
    kept = ("0123456789\n" * 100_000)[: 2**20]
    assert result["practice"]["log"] == f"{kept}\n[The log was cut at 1 MB.]\n"
    shown = output._cut((tmp_path / "run/output.log").read_bytes())
    assert shown.decode() == f"{kept}\n[The output was cut at 1 MB.]\n"
    assert (tmp_path / "run/output.log").stat().st_size == 2**20 + 1
