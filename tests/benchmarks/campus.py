"""How often a portal with default settings asks the campus's Slurm, by Slurm's own counters.

A query is any request that sdiag counts, from any user, but for those in NOT_QUERIES. So one sinfo is two.
Each listing of jobs that slurmdbd answers is one more.
"""

import argparse
import json
import re
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.paths import CHECKOUT
from tests.support.portal import RunningPortal
from tests.support.sites.campus import Campus
from tests.support.waiting import until

NOT_QUERIES = re.compile(
    "REQUEST_STATS_INFO"  # This benchmark's sdiag.
    "|REQUEST_SUBMIT_BATCH_JOB|REQUEST_KILL_JOBS?|REQUEST_(CREATE|UPDATE|DELETE)_RESERVATION"
    "|REQUEST_JOB_STEP_CREATE|REQUEST_HET_JOB_ALLOC_INFO"  # A job's srun, starting its tasks.
    # Slurm's daemons, among themselves.
    r"|MESSAGE_\w+|ACCOUNTING_\w+|REQUEST_COMPLETE_\w+|REQUEST_STEP_COMPLETE|REQUEST_PERSIST_INIT"
)
COUNTER = re.compile(r"(?m)^\s*(\S+)\s+\(\s*\d+\)\s+count:(\d+)")
SAMPLE_SECONDS = 5
PEOPLE = 6
TUNED = CHECKOUT / "portal/problems/objects/samples/tuned.c"
TALKER = """#include <stdio.h>
#include <unistd.h>
int main(void) { for (int line = 0; line < 20; line++) { puts("working"); fflush(stdout); usleep(200000); } }
"""


def counters(campus):
    """Requests by type, and by user."""
    text = campus.sh("sdiag; echo DATABASE; sacctmgr show stats", node=campus.admin)
    by_type, by_user, database = re.split("statistics by user|DATABASE", text)[:3]
    types, users, stored = (
        Counter({name: int(count) for name, count in COUNTER.findall(part)})
        for part in (by_type, by_user, database)
    )
    assert types["REQUEST_NODE_INFO"], text
    types["DBD_GET_JOBS_COND"] = stored["DBD_GET_JOBS_COND"]
    return types, users


def queries(types):
    return sum(count for name, count in types.items() if not NOT_QUERIES.fullmatch(name))


def watch(campus, name, seconds, begin=lambda: None):
    start = time.monotonic()
    samples = [(start, *counters(campus))]
    begin()
    while samples[-1][0] - start < seconds:
        time.sleep(-(time.monotonic() - start) % SAMPLE_SECONDS)
        samples.append((time.monotonic(), *counters(campus)))
    (began, types, users), (ended, last_types, last_users) = samples[0], samples[-1]
    print(
        f"{name}, by type: {dict(last_types - types)}\n{name}, by user: {dict(last_users - users)}",
        flush=True,
    )
    minutes = (later - earlier for at, earlier, _ in samples for to, later, _ in samples if 0 < to - at <= 61)
    return {
        f"{name}_queries_per_minute": round(60 * queries(last_types - types) / (ended - began), 1),
        f"{name}_worst_minute": max(map(queries, minutes)),
    }


def take_part(portal, number, stop):
    """Book a node for tomorrow. Then submit entries, or follow practice runs, until told to stop."""
    login = {
        "GRIDCHALLENGE_TOKEN": portal.demo["participants"][number]["token"],
        "GRIDCHALLENGE_URL": portal.url,
    }
    own = RunningPortal(portal.folder, env=portal.env | login)
    start = datetime.now(UTC) + timedelta(days=1, hours=number)
    own.json("book", "campus", "--minutes", "30", "--start", f"{start:%Y-%m-%dT%H}:00Z", role=None)
    source, done = portal.folder / f"{number}.c", 0
    while not stop.is_set():
        if number % 3:
            source.write_text(TALKER)
            shape = ["--type", "multiple", "--count", "2"] if number == 1 else []  # Never packed in a block.
            ran = own.run("run", source, "--no-input", "--seconds", "20", *shape, role=None)
            assert "working" in ran.stdout, ran.stderr
        else:
            source.write_bytes(TUNED.read_bytes() + f"// {number} {done}\n".encode())
            assert own.json("submit", source, "--wait", role=None)["verdict"] == "accepted"
        done += 1
    return done


def measure(portal, seconds):
    campus, stop = Campus(portal.lab), threading.Event()
    until(lambda: portal.json("status")["sites"][0]["state"] == "ready", 600, "the first account")
    time.sleep(120)  # Joining ends with test jobs, and with the self-tests of the new accounts.
    until(lambda: not campus.sh("squeue --noheader"), 600, "the site to fall idle")
    figures = watch(campus, "idle", seconds)
    with ThreadPoolExecutor(PEOPLE) as pool:
        people = []
        starting = (pool.submit(take_part, portal, number, stop) for number in range(PEOPLE))
        try:
            figures |= watch(campus, "busy", seconds, lambda: people.extend(starting))
        finally:
            stop.set()
    return figures | {"runs": sum(person.result() for person in people)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="how long each of the two periods lasts")
    seconds = parser.parse_args().seconds
    print(
        f"This takes about {round(seconds / 30) + 4} minutes. The goals are 2 idle and 12 busy.", flush=True
    )
    arguments = "demo", "--campus", "--no-samples", "--people", str(PEOPLE)
    with tempfile.TemporaryDirectory() as folder, RunningPortal(Path(folder), *arguments) as portal:
        figures = measure(portal, seconds)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
