"""A Slurm site in memory, on a clock that the test moves. It notes when its scheduler is asked."""

import dataclasses
import time
from datetime import datetime, timedelta

from django.utils import timezone

from testbed import tasks
from testbed.connection import client
from testbed.health import software
from testbed.schedulers.adapter import ClusterState, NativeState, NativeStatus, Node, SchedulerError
from testbed.schedulers.slurm import Slurm
from tests.support.sites import rig
from tests.support.sites.health import FACTS, KEY

PASSED = {"status": "done", "node": "n1", "cpu": "", "cpus": 1, "isolation": "sandbox"}


class Clock:
    def __init__(self, monkeypatch):
        clock, start = self, timezone.now()
        self.seconds = 0

        class Frozen(datetime):
            @classmethod
            def now(cls, tz=None):
                return start + timedelta(seconds=clock.seconds)

        monkeypatch.setattr(timezone, "datetime", Frozen)  # Fields' defaults hold timezone.now itself.


def most_in_a_minute(moments):
    return max((sum(start <= other <= start + 60 for other in moments) for start in moments), default=0)


@dataclasses.dataclass
class Fate:
    """What becomes of a job: `result`, `resumed` (with a result), `death` or `impossible`."""

    ending: str = "result"
    starts: float = 0
    ends: float = 0


class SimulatedSite:
    def __init__(self, monkeypatch, **fields):
        self.clock, self.is_broken = Clock(monkeypatch), False
        self.queries, self.logins, self.submitted, self.jobs = [], [], [], {}
        self.fate = lambda argv: Fate()  # Its times count from the submission.
        monkeypatch.setattr(client, "call", self._call)
        monkeypatch.setattr(software, "wanted_on", lambda site: [])
        monkeypatch.setattr(Slurm, "parse_status", lambda _, __, jobs: [self._status(job) for job in jobs])
        monkeypatch.setattr(Slurm, "parse_cluster_state", self._cluster)
        self.site = rig.record(host_key=KEY, scheduler="slurm", trusts_entries=True, **fields)

    def run(self, seconds, step=5):
        """Let time pass, and do the site's checks and rounds as they fall due."""
        for _ in range(seconds // step):
            self.clock.seconds += step
            tasks.check_health(self.site.health.pk)
            tasks.advance_jobs(self.site.job_queue.pk)

    def _call(self, site, steps, *, fresh=False, **_):
        self.logins += [self.clock.seconds] * fresh
        return [self._do(**step) for step in steps]

    def _do(self, do, key="", argv=(), steps=(), **step):
        now, costs, text = self.clock.seconds, Slurm.query_costs, " ".join(argv or ())
        if "scancel" in text:
            self.queries += [now] * costs.cancel
        elif "squeue" in text or "sinfo" in text:
            self.queries += [now] * (costs.status if "squeue" in text else costs.cluster_state)
        if do == "start":
            fate = self.fate(step["submit"])
            self.jobs[key] = Fate(fate.ending, now + fate.starts, now + fate.starts + fate.ends)
            self.submitted.append(step["submit"])
        if do == "collect":
            return self._files(self.jobs[key])
        if do == "facts":
            return FACTS | {"time": time.time()}
        found = {name: self._do(**steps[name]) for name in steps}
        return found or {"status": 0, "stdout": "1", "names": {"n1": "10.0.0.1"}}

    def _files(self, job):
        now = self.clock.seconds
        if job.ending == "impossible" or now < job.starts:
            return {}
        result = {"result": PASSED} if now >= job.ends and job.ending != "death" else {}
        return {"started": True, "unsuspended": job.ending != "resumed", **result}

    def _status(self, listed):
        job, now = self.jobs[listed.name.removeprefix("gc-")], self.clock.seconds
        if job.ending == "impossible":
            return NativeStatus(NativeState.IMPOSSIBLE, "Never.")
        if now < job.ends:
            return NativeStatus(NativeState.WAITING if now < job.starts else NativeState.RUNNING)
        return NativeStatus(NativeState.INTERRUPTED if job.ending == "resumed" else NativeState.GONE)

    def _cluster(self, *_):
        if self.is_broken:
            raise SchedulerError("Unable to contact slurm controller", "Start it.")
        return ClusterState([Node("n1", "idle", 4)])
