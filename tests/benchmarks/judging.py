"""What judging costs: a rush and a lone entry against a bare loop, and the size of a data set.

For the data sets, a demo with one site gets two problems that differ only in their uploaded data set,
whose first line is the answer. Validation places each on the site. Then entries go to the two in turn.
"""

import argparse
import contextlib
import json
import os
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks import rush
from tests.benchmarks.portal import family, say
from tests.support.portal import RunningPortal
from tests.support.uploads import send
from tests.support.waiting import until

MOST = {"data_set_overhead": 1.5, "rush_vs_bare": 1.5, "single_vs_bare": 2}
SMALL_MB = 2
FIRST_LINE = """#include <stdio.h>
int main(int argc, char **argv) {
    char line[64];
    return !fgets(line, sizeof line, fopen(argv[1], "r")) || fputs(line, stdout) < 0;
}
"""
CHECKER = """import sys
sys.exit(0 if open(sys.argv[2], "rb").read() == open(sys.argv[3], "rb").read() else 42)
"""
MANIFEST = """format = 1
name = "{name}"
title = "The first line"
programs = {{checker = "check.py", reference = "reference.c"}}
case = [{{name = "lines", data = "lines"}}]

[[data]]
name = "lines"
answer = "lines.answer"
sha256 = "{sha256}"
size_mb = {size_mb}
"""


def write_problem(portal, name, megabytes):
    """Return the paths of its package and its data set."""
    folder, data, answer = portal.folder / name, portal.folder / f"{name}.bin", f"{name}\n"
    block = answer.encode() + random.Random(name).randbytes(2**20 - len(answer))
    with data.open("wb") as file:
        file.writelines(block for _ in range(megabytes))
    files = {
        "problem.toml": MANIFEST.format(name=name, **portal.json("data", "checksum", data)),
        "statement.md": "Print the first line.\n",
        "check.py": CHECKER,
        "reference.c": FIRST_LINE,
        "lines.answer": answer,
        "kit/sample.txt": "first\nsecond\n",
        "kit/sample.answer": "first\n",
    }
    (folder / "kit").mkdir(parents=True)
    for path, text in files.items():
        (folder / path).write_text(text)
    portal.json("problem", "pack", folder, "--out", package := folder.with_suffix(".zip"))
    return package, data


def set_up(portal, name, package, data):
    def call(method, route, form=()):
        status, reply = send(
            portal, method, f"/api/v1/{route}", form, token=portal.demo["organiser"]["token"]
        )
        assert status == 200, reply
        return json.loads(reply)

    def ended_validation():
        validations = call("GET", f"problems/{name}/setup")["validations"]
        return next((one for one in validations if not one["running"]), None)

    call("POST", "problems", [("file", package.name, package.read_bytes())])
    portal.json("data", "upload", name, "lines", data, role="organiser")
    data.unlink()
    validation = until(ended_validation, 3600)
    assert validation["passed"], validation
    call("POST", f"problems/{name}/open")


def node_seconds(portal, name, number):
    """Of the entry's first job. A second, with twice the rounds, follows only by the luck of its time."""

    def query(sql, *values):
        with contextlib.closing(sqlite3.connect(portal.data / "portal.sqlite3")) as database:
            return database.execute(sql, values).fetchone()[0]

    (entry := portal.folder / "entry.c").write_text(f"{FIRST_LINE}// {number}\n")  # A repeat isn't judged.
    last = query("SELECT max(id) FROM testbed_job")
    assert portal.json("submit", entry, "--problem", name, "--wait")["verdict"] == "accepted"
    return query("SELECT node_seconds FROM testbed_job WHERE id > ? AND NOT is_test ORDER BY id", last)


def portal_mb(portal):
    """The lab's site descends from the portal too, but has namespaces of its own."""
    kilobytes, own = 0, os.readlink(f"/proc/{portal.process.pid}/ns/mnt")
    for pid in family(portal.process.pid):
        with contextlib.suppress(OSError, IndexError):  # It has ended.
            if os.readlink(f"/proc/{pid}/ns/mnt") == own:
                kilobytes += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0])
    return kilobytes / 1024


def peak_mb(portal, work, *arguments):
    with ThreadPoolExecutor(1) as pool:
        done, peak = pool.submit(work, *arguments), 0
        while not done.done():
            peak = max(peak, portal_mb(portal))
            time.sleep(0.2)
    done.result()
    return round(peak)


def measure(portal, large_mb, entries):
    def first_use(name, files):
        set_up(portal, name, *files)
        node_seconds(portal, name, "first")

    sizes, figures = {"small": SMALL_MB, "large": large_mb}, {"large_data_set_mb": large_mb}
    for name, megabytes in sizes.items():
        say(f"Uploading, placing and validating {megabytes} MB")
        files = write_problem(portal, name, megabytes)
        figures[f"{name}_portal_mb"] = peak_mb(portal, first_use, name, files)
    times = {name: [] for name in sizes}
    for number in range(entries):  # Memory isn't watched now, since that would disturb the node.
        for name, seconds in times.items():
            seconds.append(node_seconds(portal, name, number))
            say(f"{name}: {seconds[-1]:.2f} s")
    small, large = map(statistics.median, times.values())
    return figures | {
        "small_node_seconds": round(small, 2),
        "large_node_seconds": round(large, 2),
        "data_set_overhead": round(large / small, 2),
    }


@contextlib.contextmanager
def demo(*options):
    with (
        tempfile.TemporaryDirectory() as folder,
        RunningPortal(Path(folder), "demo", "--sites", "1", "--no-samples", *options) as portal,
    ):
        yield portal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size-mb", type=int, default=2048, help="of the large data set; default: 2048")
    parser.add_argument("--entries", type=int, default=5, help="for each data set; default: 5")
    parser.add_argument("--rush-entries", type=int, default=100, help="default: 100")
    parser.add_argument("--only", choices=("rush", "data-sets"), help="run one part")
    args, figures = parser.parse_args(), {}
    if min(args.size_mb, args.entries, args.rush_entries) < 1:
        parser.error("--size-mb, --entries and --rush-entries must be at least 1")
    if args.only != "data-sets":
        with demo("--people", str(args.rush_entries + rush.OTHER_PEOPLE)) as portal:
            figures |= rush.measure(portal, args.rush_entries)
    if args.only != "rush":
        with demo() as portal:
            figures |= measure(portal, args.size_mb, args.entries)
    print(json.dumps(figures))
    return any(figures.get(name, 0) > most for name, most in MOST.items())


if __name__ == "__main__":
    sys.exit(main())
