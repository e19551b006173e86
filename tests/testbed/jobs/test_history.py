"""What runs every second costs the same on the last day of an event as on the first."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from testbed.connection import client
from testbed.health import test_jobs
from testbed.jobs import waiting
from testbed.models import Health, Job, Run
from testbed.models.blocks import Block
from tests.support.sites import rig

HISTORY = 300
PASSED = {"status": "done", "node": "n1", "cpu": "", "cpus": 1, "isolation": "sandbox"}


def steps_of(action):
    """Of SQLite's virtual machine, which takes several for each row that it reads."""
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 1)
    try:
        action()
    finally:
        connection.connection.set_progress_handler(None, 1)
    return len(steps)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL rightly reads a small table whole")
def test_a_round_reads_none_of_the_jobs_and_blocks_that_are_over(db, monkeypatch):
    monkeypatch.setattr(client, "call", lambda site, steps, **_: [{} for _ in steps])
    site, now = rig.assume_healthy(rig.record(host_key="pinned", scheduler="slurm")), timezone.now()
    Health.objects.update(test_job_due_at=now + timedelta(hours=1))
    job = {"site": site, "run": Run.objects.create(wall_seconds=60), "spec": {}, "wall_seconds": 60}
    block = {"site": site, "node_count": 1, "workers_per_node": 1, "wall_seconds": 60, "memory_mb": 1}
    over = {"state": "done", "left_on_site": False, "finished_at": now - timedelta(days=3)}

    def add_history():
        Job.objects.bulk_create(Job(**job, **over, submitted_at=over["finished_at"]) for _ in range(HISTORY))
        Block.objects.bulk_create(Block(**block, **over) for _ in range(HISTORY))

    def a_round():
        rig.advance(site)
        test_jobs.check(rig.fresh(site))
        test_jobs.start_if_due(rig.fresh(site))
        assert waiting.outlook(queued[-1]).position == 3

    add_history()
    Job.objects.create(**job, **over, is_test=True, result=PASSED)
    Job.objects.create(**job, state="submitted", left_on_site=True)
    queued = [Job.objects.create(**job) for _ in range(2)]
    a_round()
    before = steps_of(a_round)
    add_history()
    assert steps_of(a_round) - before < HISTORY
