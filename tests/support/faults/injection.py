"""The faults. Each method does one, and returns once what it broke is on its way back."""

import contextlib
import os
import signal
import time
from pathlib import Path

from accounts.core import work
from portal.celery import app
from testbed.models import Job
from tests.support.waiting import until

KINDS = (
    "kill_web",
    "kill_worker",
    "kill_beat",
    "flush_redis",
    "restart_redis",
    "deliver_twice",
    "take_site_away",
)


def children(pid):
    with contextlib.suppress(OSError):
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def command_line(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    return []


class Injector:
    def __init__(self, portal, lab, random):
        self.portal, self.lab, self.random, self.mid_job = portal, lab, random, 0

    def kill_web(self):
        master = self._child("gunicorn")
        for pid in [master, *children(master)]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def kill_worker(self):
        os.kill(self._child("worker"), signal.SIGKILL)

    def kill_beat(self):
        os.kill(self._child("beat"), signal.SIGKILL)

    def flush_redis(self):
        self.portal.redis.client.flushall()

    def restart_redis(self):
        self.portal.redis.kill()
        time.sleep(self.random.uniform(0, 2))
        self.portal.redis.start()

    def deliver_twice(self):
        with app.connection_for_write() as broker:
            for model in work.kinds():
                for key in model.objects.exclude(due_at=None).values_list("pk", flat=True):
                    app.send_task(model.task_name, [key], connection=broker)
                    app.send_task(model.task_name, [key], connection=broker)

    def take_site_away(self):
        running = Job.objects.filter(state=Job.State.RUNNING, is_test=False).values_list(
            "site__name", flat=True
        )
        patience = time.monotonic() + 40
        while not (busy := sorted(running.all())) and time.monotonic() < patience:
            time.sleep(0.2)
        self.mid_job += bool(busy)
        name = self.random.choice(busy or [site.name for site in self.lab.sites()])
        self.lab.stop(name)
        time.sleep(self.random.uniform(0.5, 3))
        self.lab.start(name)

    def _child(self, word):
        def found():
            return [pid for pid in children(self.portal.process.pid) if word in command_line(pid)]

        return self.random.choice(until(found, what=f"a {word} to kill"))
