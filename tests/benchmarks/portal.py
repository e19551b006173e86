"""A real portal on SQLite, with ten times the data of a large event. See docs/reference/speed.md."""

import argparse
import contextlib
import http.client
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import django

from portal.cli.client import Client, Upload
from portal.server.errors import CommandError
from tests.support.portal import RunningPortal

TEAMS, ENTRIES_EACH, SITES = 1000, 50, 50
COURSE_PROBLEMS, COURSE_ENTRIES_EACH = 20, 5
READERS, READ_SECONDS, READ_ROUNDS, VERDICT_SECONDS = 50, 4, 3, 2
NOBODY = [""] * READERS
UPLOADS, UPLOAD_BYTES, RUSH_SECONDS, LAST_MARGIN_SECONDS = 200, 1024 * 1024, 10, 0.25
IDLE_SECONDS, STARTS = 20, 10
# They pack every round of every entry, which takes seconds for each reading.
ARCHIVES = {"results-archive", "results-archive-page", "GET results/archive.zip"}


def say(*words):
    print(*words, file=sys.stderr, flush=True)


def stage():
    """Fill the database, and count each page's queries on the way."""
    from django.db import transaction

    from tests.support import large_event
    from tests.support.routes import growth
    from tests.support.routes.browsing import Browser
    from tests.support.routes.world import World

    with transaction.atomic():
        world = World()
        paths, browser = growth.readable(world), Browser(world)
        paths = {route: path for route, path in paths.items() if route.name not in ARCHIVES}
        members = growth.grow(world, teams=10, entries_each=ENTRIES_EACH, site_count=1)
        small = growth.measure(world, browser, paths)
        members += growth.grow(world, teams=TEAMS - 10, entries_each=ENTRIES_EACH, site_count=SITES - 3)
        say("Filled the database.")
        large = growth.measure(world, browser, paths)
        _settle(world)
        size = {"problem_count": COURSE_PROBLEMS, "entries_each": COURSE_ENTRIES_EACH}
        world.course = large_event.add_course(world.problem, members, **size)
    slowest = sorted(large, key=lambda name: -large[name][1])
    for name in slowest[:25]:
        say(f"{large[name][1] * 1000:7.0f} ms of CPU, {len(large[name][0]):3} queries: {name}")
    figures = {
        "readings": len(large),
        "growing_pages": sorted(growth.growing(small, large)),
        "most_queries": max(len(queries) for queries, _ in large.values()),
        "median_page_ms": 1000 * statistics.median(seconds for _, seconds in large.values()),
    }
    return world, members, figures


def _settle(world):
    """Leave no work, and no site that the portal would contact."""
    from accounts.core import work
    from portal.contest.models import Finalist, Rejudge
    from testbed.models import Site

    Site.objects.update(host_key="", mode=Site.Mode.AUTOMATIC)
    Rejudge.objects.all().delete()
    Finalist.objects.all().delete()
    for kind in work.kinds():
        kind.objects.update(due_at=None)


def family(pid):
    children = [int(n) for file in Path(f"/proc/{pid}/task").glob("*/children") for n in _read(file).split()]
    return [pid, *(each for child in children for each in family(child))]


def _read(path):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # A thread has ended.
        return path.read_text()
    return ""


def cpu_seconds(portal):
    stats = (
        Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in family(portal.process.pid)
    )
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def pss_mb(portal):
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in family(portal.process.pid))
    return sum(int(text.partition("\nPss:")[2].split()[0]) for text in texts) / 1024


def idle(portal, *_):
    before, start = cpu_seconds(portal), time.monotonic()
    time.sleep(IDLE_SECONDS)
    share = (cpu_seconds(portal) - before) / (time.monotonic() - start)
    return {"idle_cpu_percent": 100 * share, "idle_pss_mb": pss_mb(portal)}


def read(portal, path, cookies, expected, seconds=READ_SECONDS):
    """The seconds of each request, from readers who ask again as soon as they have an answer."""
    end = time.monotonic() + seconds

    def reader(cookie):
        times = []
        with contextlib.closing(http.client.HTTPConnection(urlsplit(portal.url).netloc, timeout=120)) as line:
            while (start := time.monotonic()) < end:
                line.request("GET", path, headers={"Cookie": cookie})
                response = line.getresponse()
                assert expected in response.read(), (path, response.status)
                times.append(time.monotonic() - start)
        return times

    with ThreadPoolExecutor(READERS) as pool:
        return [one for times in pool.map(reader, cookies) for one in times]


@contextlib.contextmanager
def verdicts(problem):
    """A new leader every few seconds, which is the worst for a cache: every rank changes."""
    from tests.support import large_event

    entries, stop = problem.submissions, threading.Event()
    failed = list(entries.filter(seconds=None).values_list("pk", flat=True)[:500])

    def judge():
        while not stop.wait(VERDICT_SECONDS):
            entries.filter(pk=failed.pop()).update(**large_event.accepted(0.04 + len(failed) / 10_000))

    with ThreadPoolExecutor(1) as pool:
        judging = pool.submit(judge)
        try:
            yield
        finally:
            stop.set()
        judging.result()


def sessions(members):
    from django.test import Client as Browser

    def session(member):
        browser = Browser()
        browser.force_login(member.person)
        return browser.cookies.output(attrs=[], header="", sep=";").strip()

    return [session(each) for each in members[-READERS:]]


def against_login(portal, problem, pages, login="login"):
    """Read the pages and the login page in turns, while the problem gets verdicts."""
    every = {login: ("/accounts/login/", NOBODY, b'type="password"')} | pages
    times, cpu = {name: [] for name in every}, dict.fromkeys(every, 0)
    for page in every.values():
        read(portal, *page, seconds=1)  # Each process has yet to load its templates, and to fill its caches.
    with verdicts(problem):
        for _ in range(READ_ROUNDS):
            for name, page in every.items():
                before = cpu_seconds(portal)
                times[name] += read(portal, *page)
                cpu[name] += cpu_seconds(portal) - before
    p95 = {name: statistics.quantiles(found, n=20)[-1] for name, found in times.items()}
    return {
        **{f"{name}_vs_login": p95[name] / p95[login] for name in pages},
        **{f"{name}_p95_ms": 1000 * p95[name] for name in every},
        **{f"{name}_cpu_ms": 1000 * cpu[name] / len(times[name]) for name in every},
    }


def boards(portal, world, members):
    board = world.contest.url("leaderboard", world.problem.name)
    pages = {
        "leaderboard": (board, NOBODY, b'<td class="number rank">100</td>'),
        "logged_in": (board, sessions(members), b"Log out"),
    }
    return against_login(portal, world.problem, pages)


def standing(portal, world, members):
    """The new leaders are in the first problem, where they change every total and may move late days."""
    page = f"/events/{world.course.slug}/standing/"
    pages = {
        "standing": (page, NOBODY, b"hw%d</a>" % COURSE_PROBLEMS),
        "logged_in_standing": (page, sessions(members), b"your team"),
    }
    figures = against_login(portal, world.course.problems.first(), pages, login="standing_login")
    return figures | {"standing_pss_mb": pss_mb(portal)}


def rush(portal, world, members):
    """Uploads crowd towards the deadline: over a quarter are sent in its last second."""
    from accounts.people import tokens
    from portal.contest.models import Submission, storage

    clients = [Client(portal.url, tokens.create(each.person, "Rush")) for each in members[: UPLOADS + 1]]
    filler = random.Random(1).randbytes(UPLOAD_BYTES // 2).hex("\n", 40).encode()
    deadline = time.time() + RUSH_SECONDS + 1
    world.event.phases.filter(kind="preliminary").update(closes_at=datetime.fromtimestamp(deadline, UTC))

    def send(index, at):
        content = f"int main(void) {{ return {index}; }}\n/*\n".encode() + filler
        upload = Upload("solve.c", content[: UPLOAD_BYTES - 4] + b"\n*/\n")
        time.sleep(max(0, at - time.time()))
        try:
            return clients[index].call(
                "POST", "submissions", upload, event=world.event.slug
            ), time.time() - at
        except CommandError as error:
            return {"error": str(error)}, time.time() - at

    span = RUSH_SECONDS - LAST_MARGIN_SECONDS
    times = [deadline - LAST_MARGIN_SECONDS - span * (index / (UPLOADS - 1)) ** 2 for index in range(UPLOADS)]
    with ThreadPoolExecutor(UPLOADS + 1) as pool:
        *answers, (late, _) = pool.map(send, range(UPLOADS + 1), [*times, deadline + 0.05])
    assert "closed on" in late.get("error", ""), f"An upload sent after the deadline got {late}"
    kept = Submission.objects.filter(pk__in=[answer.get("id") for answer, _ in answers]).exclude(judging=None)
    for error in {answer["error"] for answer, _ in answers if "error" in answer}:
        say("Refused:", error)
    return {
        "rush_lost": UPLOADS - sum(storage.path(each.sha256).stat().st_size == UPLOAD_BYTES for each in kept),
        "rush_answered_after_deadline": sum(
            at + wait > deadline for at, (_, wait) in zip(times, answers, strict=True)
        ),
        "rush_slowest_seconds": max(wait for _, wait in answers),
    }


def client_start(portal, world, _):
    """A whole command, with its request to the portal, and one that stops after reading its arguments."""
    env = portal.env | {"GRIDCHALLENGE_URL": portal.url, "GRIDCHALLENGE_TOKEN": world.tokens["owner"]}
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(portal.folder / "bytecode")}
    commands = {
        "python": [sys.executable, "-c", "import json, urllib.request"],
        "help": [*portal.command, "submit", "--help"],
        "call": [*portal.command, "key", "list"],
    }
    times = {name: [] for name in commands}
    for _ in range(STARTS + 1):  # The first compiles, as installing does.
        for name, argv in commands.items():
            start = time.monotonic()
            subprocess.run(argv, env=env, cwd=portal.folder, check=True, stdout=subprocess.DEVNULL)
            times[name].append(time.monotonic() - start)
    python, usage, whole = (statistics.median(found[1:]) for found in times.values())
    return {
        "client_start_vs_python": usage / python,
        "client_call_vs_python": whole / python,
        "python_ms": 1000 * python,
    }


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    for name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "TEST_POSTGRES_SOCKETS"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as folder:
        from portal.server.serving import data_folder

        portal = RunningPortal(Path(folder), "serve")
        data_folder.use(portal.data)
        os.environ["GRIDCHALLENGE_HOSTS"] = "testserver"
        django.setup()
        from django.test import override_settings

        data_folder.migrate()
        quick = ["django.contrib.auth.hashers.MD5PasswordHasher"]
        with override_settings(PASSWORD_HASHERS=quick, ACCOUNT_REAUTHENTICATION_TIMEOUT=3600):
            world, members, figures = stage()
        with portal:
            for measure in (boards, client_start, idle, standing, rush):
                figures |= measure(portal, world, members)
                say(figures)
    print(json.dumps({name: round(n, 2) if isinstance(n, float) else n for name, n in figures.items()}))


if __name__ == "__main__":
    main()
