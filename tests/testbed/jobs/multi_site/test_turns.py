"""Runs across sites that are only records."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.core import work
from testbed import tasks
from testbed.formats.job_specs import ProbeSpec
from testbed.jobs import runs
from testbed.models import Health, Job, JobQueue, Provisioning, Run
from testbed.schedulers.shapes import Shape
from tests.support.sites import rig

NODES = [{"name": "n1", "state": "idle", "cpus": 1}, {"name": "n2", "state": "down", "cpus": 1}]


@pytest.fixture
def sites(db):
    return [rig.assume_healthy(rig.record(name, host_key="pinned", scheduler="slurm")) for name in "ab"]


def start(sites):
    return runs.start(sites, runs.Request(ProbeSpec(), 300, Shape("multiple", 2, 2)))


def advanced(run):
    work.schedule_now(Run.objects.filter(pk=run.pk))
    tasks.coordinate_run(run.pk)
    return Run.objects.get(pk=run.pk)


@pytest.mark.parametrize(
    ("model", "short", "mended", "message"),
    [
        (Health, {"nodes": NODES}, {"nodes": []}, "needs 2 nodes, and b has 1 up"),
        (Provisioning, {"policy": {"max_node_hours": 0.1}}, {"policy": {}}, "0.1 node-hours that b allows"),
    ],
)
def test_no_site_gives_nodes_while_another_would_defer_its_job(sites, model, short, mended, message):
    run = start(sites)
    model.objects.filter(site=sites[1]).update(**short)
    assert message in advanced(run).message
    assert [job.state for job in run.jobs.all()] == ["planned"] * 2
    model.objects.update(**mended)
    assert (advanced(run).state, Job.objects.filter(state="queued").count()) == ("gathering", 2)


def test_the_portals_own_outage_is_not_taken_for_a_sites_silence(sites):
    run, long_ago = advanced(start(sites)), timezone.now() - timedelta(hours=1)
    Run.objects.update(state="running", started_at=long_ago)
    JobQueue.objects.update(due_at=long_ago)
    assert advanced(run).state == "running"
    JobQueue.objects.filter(site=sites[1]).update(error="It did not answer.")
    run = advanced(run)
    assert (run.state, run.message) == ("failed", "b stopped answering.")


def test_a_run_that_is_cancelled_before_its_turn_leaves_no_job_or_file(sites):
    runs.cancel(run := start(sites))
    assert advanced(run).state == "cancelled"
    assert [job.state for job in run.jobs.all()] == ["cancelled"] * 2
    assert not run.bundle_path.exists()


@pytest.mark.parametrize(("code", "shown"), [("peer_lost", "Reworded."), ("", "The job on a failed.")])
def test_a_faults_code_decides_whether_participants_may_read_it(sites, code, shown):
    run = advanced(start(sites))
    rig.end_job(run.leader, result={"status": "fault", "fault": {"code": code, "message": "Reworded."}})
    assert (advanced(run).state, advanced(run).message) == ("failed", shown)
    assert run.jobs.last().cancel_requested


@pytest.fixture
def queue(sites):
    """Starts a run on the sites of these one-letter names, and gives it a chance of its turn."""
    named = {site.name: site for site in sites}
    named |= {
        name: rig.assume_healthy(rig.record(name, host_key="pinned", scheduler="slurm")) for name in "cd"
    }

    def start_on(names, party=""):
        request = runs.Request(ProbeSpec(), 300, party=party, nodes=[2] * len(names))
        return advanced(runs.start([named[name] for name in names], request))

    return start_on


def end(run):
    runs.cancel(run)
    advanced(run)


def test_a_run_passes_one_that_cannot_start_yet_but_only_while_an_older_run_holds_that_up(queue):
    first, large, small = queue("ab"), queue("bc"), queue("cd")
    assert [run.state for run in (first, large, small)] == ["gathering", "waiting", "gathering"]
    end(first)
    later = [queue("ab"), queue("cd")]
    end(small)
    assert [advanced(run).state for run in [*later, large]] == ["waiting", "waiting", "gathering"]
    assert all(job.keeps_place for job in large.jobs.all())


def test_parties_take_turns_across_sites(queue):
    first, second, third, rival = (queue("ab", party) for party in ("ada", "ada", "ada", "bo"))
    end(first)
    assert [advanced(run).state for run in (rival, third, second)] == ["waiting", "waiting", "gathering"]
    end(second)
    assert [advanced(run).state for run in (third, rival)] == ["waiting", "gathering"]


def test_peers_on_one_site_wait_only_in_its_own_queue(queue):
    across, *alone = queue("ab"), queue("a"), queue("a")
    assert [run.leader.state for run in alone] == ["queued"] * 2
    Run.objects.update(gathering_since=timezone.now() - timedelta(hours=1))
    assert [advanced(run).state for run in (across, *alone)] == ["failed", "gathering", "gathering"]
    assert queue("ab").state == "gathering"
