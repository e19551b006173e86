"""Runs across sites that are only records."""

import os
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts import work
from testbed import tasks
from testbed.jobs import queue
from testbed.models import Health, Job, JobQueue, Monitoring, Provisioning
from testbed.models.spanning import SpanningRun
from testbed.spanning import runs
from tests.testbed import rig

NODES = [{"name": "n1", "state": "idle", "cpus": 1}, {"name": "n2", "state": "down", "cpus": 1}]


@pytest.fixture
def sites(db):
    return [rig.assume_healthy(rig.record(name, host_key="pinned", scheduler="slurm")) for name in "ab"]


def start(sites):
    return runs.start(sites, runs.Program(seconds=60), lambda bundle: None, nodes=2)


def advanced(run):
    work.request(SpanningRun.objects.filter(pk=run.pk))
    tasks.advance_spanning_run(run.pk)
    return SpanningRun.objects.get(pk=run.pk)


@pytest.mark.parametrize(
    ("model", "short", "mended", "message"),
    [
        (Health, {"nodes": NODES}, {"nodes": []}, "needs 2 nodes, and b has 1 up"),
        (Provisioning, {"policy": {"max_node_hours": 0.1}}, {"policy": {}}, "0.1 node-hours that b allows"),
    ],
)
def test_no_site_gives_nodes_while_another_would_hold_its_job_back(sites, model, short, mended, message):
    run = start(sites)
    model.objects.filter(site=sites[1]).update(**short)
    assert message in advanced(run).message
    assert not Job.objects.exists()
    model.objects.update(**mended)
    assert (advanced(run).state, Job.objects.count()) == ("gathering", 2)


def test_the_portals_own_outage_is_not_taken_for_a_sites_silence(sites):
    run, long_ago = advanced(start(sites)), timezone.now() - timedelta(hours=1)
    SpanningRun.objects.update(state="running", started_at=long_ago)
    run.parts.update(state="running")
    JobQueue.objects.update(due_at=long_ago)
    assert advanced(run).state == "running"
    JobQueue.objects.filter(site=sites[1]).update(error="It did not answer.")
    run = advanced(run)
    assert (run.state, run.message) == ("failed", "b stopped answering.")


def test_the_files_of_a_run_that_was_never_queued_are_pruned(sites):
    waiting, orphan = start(sites), SpanningRun(wait_seconds=1)
    runs.prepare(orphan, sites, lambda bundle: None)
    for run in (waiting, orphan):
        os.utime(run.bundle_path, (time.time() - 2 * queue.ORPHAN_SECONDS,) * 2)
    tasks.prune_history(Monitoring.get().pk)
    assert [run.bundle_path.exists() for run in (waiting, orphan)] == [True, False]
