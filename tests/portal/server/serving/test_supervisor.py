import contextlib
import fcntl
import os
import signal
import sys

import pytest

from portal.server.serving import supervisor
from portal.server.serving.supervisor import Child, Supervisor
from tests.support.waiting import until

# Like gunicorn with a worker that has missed its signal, and has the database open.
FORKS_A_WORKER = """
import fcntl, os, signal, sys, time
folder, deaf = sys.argv[1], sys.argv[2] == "True"
if deaf:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    database = open(folder + "/database", "a")
    fcntl.lockf(database, fcntl.LOCK_EX, 1, os.getpid())
    open(f"{folder}/{os.getpid()}.worker", "w").close()
time.sleep(300)
"""


def workers(folder):
    """Those that hold their lock."""
    alive = []
    for pid in (int(path.stem) for path in folder.glob("*.worker")):
        with (folder / "database").open("a") as database:
            try:
                fcntl.lockf(database, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, pid)
            except OSError:
                alive.append(pid)
    return alive


@contextlib.contextmanager
def supervised(folder, deaf=False):
    running = Supervisor()
    running.add(Child("web server", [sys.executable, "-c", FORKS_A_WORKER, str(folder), str(deaf)]))
    try:
        until(lambda: workers(folder))
        yield running
    finally:
        for pid in workers(folder):
            os.kill(pid, signal.SIGKILL)
        running.stop()


@pytest.mark.parametrize("deaf", [False, True], ids=["child obeys", "child has to be killed"])
def test_stopping_ends_what_a_child_has_forked(tmp_path, monkeypatch, deaf):
    monkeypatch.setattr(supervisor, "STOP_SECONDS", 0.2)
    with supervised(tmp_path, deaf) as running:
        running.stop()
        assert workers(tmp_path) == []


def test_a_dead_childs_workers_may_finish_their_requests_until_the_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "RESTART_PAUSE_SECONDS", 0)
    with supervised(tmp_path) as running:
        running.children[0].process.kill()
        running.children[0].process.wait()
        running.restart_ended()
        until(lambda: len(workers(tmp_path)) == 2)
        running.stop()
        assert workers(tmp_path) == []


def test_a_child_that_keeps_ending_uses_up_no_descriptors():
    child = Child("worker", ["true"])
    counts = []
    for _ in range(5):
        child.start()
        child.process.wait()
        counts.append(len(os.listdir("/proc/self/fd")))
    child.stop()
    assert max(counts) == counts[0]  # What earlier tests left open may be closed meanwhile.
