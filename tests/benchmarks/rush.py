"""Deadline night, for `scripts/bench judging`: the portal against a shell loop that only builds and runs.

Each has one timed node, which is this machine. The loop has its inputs ready, and uses no sandbox or checker.
"""

import contextlib
import json
import shlex
import sqlite3
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from portal.contest.formats import ranking
from portal.contest.formats.problems import packages
from tests.benchmarks.portal import say
from tests.support.uploads import send

SINGLES, ASKED = 5, 20
OTHER_PEOPLE = SINGLES + 2
REST_SECONDS = 5  # Of an idle site, before a lone entry.
# An entry is the reference, which on a ranked input uses up the rest of 0.2 s. Padding the tiny gates too
# would only hide what the portal adds.
PADDING = """
#include <time.h>
static clock_t began;
__attribute__((constructor)) static void begin(void) { began = clock(); }
__attribute__((destructor)) static void pad(void) {
    int is_ranked = clock() - began > CLOCKS_PER_SEC / 50;
    while (is_ranked && clock() - began < CLOCKS_PER_SEC / 5)
        for (volatile int spin = 0; spin < 10000; spin++)
            continue;
}
"""
LOOP = """for source in "$@"; do
  gcc {flags} "$source" -o solve {libraries}
  for input in untimed-* ranked-*; do ./solve "$input" >output; done
done"""


class Bare:
    def __init__(self, folder):
        self.folder, package = folder, packages.bundled()["objects"]
        manifest, self.reference = package.manifest, package.files["reference.c"]
        folder.mkdir()
        (folder / "generate.c").write_bytes(package.files["generate.c"])
        (folder / "untimed-sample").write_bytes(package.files["kit/sample.pbm"])
        subprocess.run(["gcc", "-O2", "generate.c", "-o", "generate"], cwd=folder, check=True)
        kinds = {f"untimed-{kind}": kind for kind in manifest.inputs.gate}
        kinds |= {f"ranked-{number}": manifest.inputs.ranked for number in range(ranking.LIVE_ROUNDS)}
        for name, kind in kinds.items():
            with (folder / name).open("wb") as file:
                subprocess.run(["./generate", kind], input=name.encode(), stdout=file, cwd=folder, check=True)
        self.script = LOOP.format(
            flags=shlex.join(manifest.build.c), libraries=shlex.join(manifest.build.libraries)
        )

    def source(self, number):
        return self.reference + f"{PADDING}// {number}\n".encode()

    def seconds(self, numbers):
        paths = [self.folder / f"entry-{number}.c" for number in numbers]
        for number, path in zip(numbers, paths, strict=True):
            path.write_bytes(self.source(number))
        start = time.monotonic()
        subprocess.run(["bash", "-ec", self.script, "loop", *paths], cwd=self.folder, check=True)
        return time.monotonic() - start


class Night:
    """Entry N is the first of person N's team, so none is measured twice."""

    def __init__(self, portal, bare):
        self.portal, self.bare = portal, bare
        self.tokens = [one["token"] for one in portal.demo["participants"]]

    def query(self, sql, *values):
        with contextlib.closing(sqlite3.connect(self.portal.data / "portal.sqlite3", timeout=60)) as database:
            return database.execute(sql, values).fetchall()

    def call(self, number, method, route, form=()):
        status, reply = send(self.portal, method, f"/api/v1/{route}", form, token=self.tokens[number])
        assert status == 200, reply
        return json.loads(reply)

    def upload(self, number):
        form = [("file", "solve.c", self.bare.source(number)), ("problem", None, b"objects")]
        return self.call(number, "POST", "submissions", form)

    def await_verdicts(self, pause):
        """The database is watched, since asking the portal so often would slow the node."""
        while self.query("SELECT 1 FROM contest_submission WHERE verdict = '' LIMIT 1"):
            assert not self.query("SELECT 1 FROM contest_judging WHERE held"), self.portal.output
            time.sleep(pause)

    def rest(self):
        time.sleep(REST_SECONDS)
        while self.query("SELECT 1 FROM testbed_job WHERE finished_at IS NULL OR left_on_site"):
            time.sleep(0.5)

    def single_seconds(self, number):
        start = time.monotonic()
        entry = self.upload(number)
        self.await_verdicts(0.02)
        rows = self.call(number, "GET", "leaderboard?problem=objects")["rows"]
        seconds = time.monotonic() - start
        assert entry["team"] in [row["team"] for row in rows]
        return seconds

    def rush(self, numbers):
        """From the first upload to the last verdict. Some entries ask for their wait once all are queued."""
        (last,), start, told = self.query("SELECT max(id) FROM testbed_job")[0], time.monotonic(), {}
        with ThreadPoolExecutor(4) as pool:
            keys = [entry["id"] for entry in pool.map(self.upload, numbers)]
        while self.query("SELECT 1 FROM contest_judging WHERE run_id IS NULL AND NOT held"):
            time.sleep(0.05)
        for number, key in list(zip(numbers, keys, strict=True))[:: max(1, len(keys) // ASKED)]:
            asked_at, entry = time.time(), self.call(number, "GET", f"submissions/{key}")
            if entry["wait_seconds"] is not None:
                told[key] = asked_at, entry["wait_seconds"]
        self.await_verdicts(0.2)
        seconds = time.monotonic() - start
        judged = {
            key: datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp()
            for key, at in self.query("SELECT id, judged_at FROM contest_submission")
        }
        waits = [(judged[key] - asked_at, likely) for key, (asked_at, likely) in told.items()]
        jobs = self.query(
            "SELECT node_seconds FROM testbed_job WHERE id > ? AND shared_id IS NULL AND NOT is_test", last
        )
        return seconds, waits, [one for (one,) in jobs]


def measure(portal, count):
    bare = Bare(portal.folder / "bare")
    night, singles, loops = Night(portal, bare), [], []
    night.single_seconds(0)  # The site builds the problem's own programs.
    unprepared = night.single_seconds(1)
    for number in range(2, OTHER_PEOPLE):
        night.rest()
        loops.append(bare.seconds([number]))
        singles.append(night.single_seconds(number))
        say(f"One entry: {singles[-1]:.2f} s, and {loops[-1]:.2f} s in the loop")
    numbers = range(OTHER_PEOPLE, OTHER_PEOPLE + count)
    night.rest()
    loop = bare.seconds(numbers)
    say(f"{count} entries in the loop: {loop:.1f} s")
    seconds, waits, jobs = night.rush(numbers)
    results = night.query("SELECT verdict, json_array_length(times) FROM contest_submission")
    assert set(results) == {("accepted", ranking.LIVE_ROUNDS)}, results
    single, single_loop, waited = *map(statistics.median, (singles, loops)), sum(real for real, _ in waits)
    figures = {
        "rush_entries": count,
        "rush_seconds": seconds,
        "rush_bare_seconds": loop,
        "rush_vs_bare": seconds / loop,
        "rush_jobs": len(jobs),
        "rush_node_seconds": sum(jobs),
        "single_seconds": single,
        "single_bare_seconds": single_loop,
        "single_vs_bare": single / single_loop,
        "unprepared_vs_bare": unprepared / single_loop,
        "wait_error": sum(abs(likely - real) for real, likely in waits) / waited,
        "wait_bias": sum(likely - real for real, likely in waits) / waited,
    }
    return {name: round(value, 2) for name, value in figures.items()}
