"""Blocks on a real Slurm site with two nodes."""

import contextlib
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from testbed.jobs import deferrals, polling, runs
from testbed.jobs.blocks import lifecycle
from testbed.lab import SiteSpec
from testbed.models import Health, Job, JobQueue, Provisioning
from testbed.models.blocks import Block, BlockSettings
from testbed.models.bookings import Booking
from testbed.schedulers.shapes import Shape
from tests.support import factories
from tests.support.sites import rig
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("worker")]
State = Job.State
LOCK = "/work/judge/gate.lock"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    spec = SiteSpec("beta", scheduler="slurm", node_count=2)
    with rig.running_lab(tmp_path_factory.mktemp("blocks"), spec) as lab:
        yield lab


@pytest.fixture
def site(lab):
    """Makes the site. Afterwards, nothing of the portal's may be left on it."""
    made = []

    def make(settings=None, **fields):
        made.append(rig.assume_healthy(rig.enrol(lab, "beta", machine_lock=LOCK, **fields)))
        BlockSettings.objects.update_or_create(site=made[0], defaults={"idle_seconds": 0, **(settings or {})})
        return made[-1]

    yield make
    for job in Job.objects.filter(state__in=Job.UNFINISHED):
        runs.cancel(job.run)
    settle(
        made[0],
        lambda: not (Block.objects.filter(left_on_site=True) or Job.objects.filter(left_on_site=True)),
    )
    assert rig.root(lab, "beta", "ls /work/judge/runs") == ""
    until(lambda: not rig.root(lab, "beta", "squeue -h"))


@contextlib.contextmanager
def gate(lab):
    """Keeps runs waiting for the machine's lock."""
    hold = "touch /work/held; while [ -e /work/held ]; do sleep .1; done"
    rig.root(lab, "beta", f"umask 0; setsid flock {LOCK} sh -c '{hold}' >/dev/null 2>&1 </dev/null &")
    until(lambda: lab.run("beta", ["test", "-e", "/work/held"]).returncode == 0)
    try:
        yield
    finally:
        rig.root(lab, "beta", "rm /work/held")


def queue_jobs(site, count, **options):
    return [rig.probe_job(site, alone=False, **options) for _ in range(count)]


def settle(site, condition):
    return until(lambda: rig.advance(site) or condition(), 120, condition.__code__)


def states():
    return list(Job.objects.values_list("state", flat=True))


def all_end(site):
    settle(site, lambda: not Job.objects.filter(state__in=Job.UNFINISHED))
    return states()


@pytest.mark.postgresql
def test_timed_runs_share_a_block_but_never_a_node(lab, site):
    beta = site({"max_nodes": 2, "workers_per_node": 2})
    with gate(lab):
        jobs = queue_jobs(beta, 5)
        settle(beta, lambda: Block.objects.filter(busy=2) and states().count(State.RUNNING) == 2)
        block = Block.objects.get()
        assert (block.node_count, block.registered, block.idle) == (2, 4, 2)
        assert "OverSubscribe=NO" in rig.root(lab, "beta", f"scontrol show job {block.native_id}")
        for job in (jobs[0], jobs[4]):  # One is running, and one is waiting.
            runs.cancel(job.run)
            assert rig.finished(job).state == State.CANCELLED
        settle(beta, lambda: states().count(State.RUNNING) == 2)
    assert all_end(beta) == [State.CANCELLED, *[State.DONE] * 3, State.CANCELLED]
    results = [job.result for job in Job.objects.filter(state=State.DONE, block=block)]
    assert [result["status"] for result in results] == ["done"] * 3
    assert {result["node"] for result in results} == {"beta-n1", "beta-n2"}
    block = settle(beta, lambda: Block.objects.filter(state="done").first())
    assert 0 < block.node_seconds == JobQueue.objects.get().node_seconds


def test_untimed_runs_share_a_node_and_a_job_of_its_own_gets_its_turn(lab, site, monkeypatch):
    monkeypatch.setattr("testbed.jobs.scripts.BUILD_MEMORY_MB", 0)
    beta = site({"workers_per_node": 2, "idle_seconds": 3600})
    with gate(lab):
        queue_jobs(beta, 2, timed=False), queue_jobs(beta, 1)
        lone = rig.probe_job(beta)
        settle(beta, lambda: states().count(State.RUNNING) == 2)
        assert states() == [State.RUNNING] * 2 + [State.QUEUED] * 2
    assert all_end(beta) == [State.DONE] * 4
    assert list(Job.objects.filter(block=None)) == [lone]


@pytest.mark.parametrize(
    "blow", ["scancel {0}", "scontrol suspend {0}", "scontrol suspend {0}; sleep 3; scontrol resume {0}"]
)
def test_a_new_block_takes_what_a_lost_one_left(lab, site, blow, monkeypatch):
    monkeypatch.setattr(polling, "BATCH_RESULT_GRACE", timedelta(0))
    beta = site()
    with gate(lab):
        first, *rest = queue_jobs(beta, 3)
        rig.advance_until(first, lambda job: job.state == State.RUNNING)
        rig.root(lab, "beta", blow.format(first.block.native_id))
        rig.finished(first)
        assert first.state == State.LOST or first.result["fault"]["kind"] == "site"
    assert [rig.finished(job).result["status"] for job in rest] == ["done", "done"]
    assert rest[0].block == rest[1].block != first.block


def test_a_pause_ends_the_block_after_its_run_and_the_cap_sizes_the_next(lab, site):
    beta = site()
    with gate(lab):
        first, *_ = queue_jobs(beta, 3)
        rig.advance_until(first, lambda job: job.state == State.RUNNING)
        Provisioning.objects.update(policy={"paused": True})
        rig.advance(beta)
    settle(beta, lambda: Block.objects.filter(state="done"))
    assert states() == [State.DONE, State.QUEUED, State.QUEUED]
    assert "paused" in deferrals.why_deferred(Job.objects.last())
    Provisioning.objects.update(policy={"max_node_hours": 1})
    JobQueue.objects.update(node_seconds=3000)
    assert all_end(beta) == [State.DONE] * 3
    assert Block.objects.last().wall_seconds == 600


def test_a_crash_makes_no_second_block_and_maintenance_takes_it_back(lab, site, monkeypatch):
    beta = site(directives="--hold")
    queue_jobs(beta, 2)
    with monkeypatch.context() as patch, contextlib.suppress(ZeroDivisionError):
        patch.setattr("testbed.schedulers.slurm.Slurm.parse_submit", lambda *_: 1 / 0)
        rig.advance(beta)
    assert Block.objects.get().state == "planned"
    rig.advance(beta)
    assert rig.root(lab, "beta", "squeue -h -o %i").split() == [Block.objects.get().native_id]
    beta.maintenance_windows.create(starts_at=timezone.now(), ends_at=timezone.now() + timedelta(hours=1))
    settle(beta, lambda: Block.objects.filter(state="done"))
    assert states() == [State.QUEUED] * 2


def test_runs_go_one_by_one_where_blocks_cannot_start(lab, site):
    rig.root(lab, "beta", "scontrol create partitionname=short nodes=beta-n1 maxtime=6")
    beta = site(queue="short")
    queue_jobs(beta, 2)
    assert all_end(beta) == [State.DONE] * 2
    assert [block.state for block in Block.objects.all()] == ["failed"] * 2
    # Slurm gives either reason for a job that is too long, depending on when it is asked.
    assert re.search("Partition(TimeLimit|Config)", lifecycle.why_unused(beta, beta.block_settings))


def test_a_block_ends_before_a_booking_and_gives_way_to_one_that_has_begun(lab, site):
    team = factories.participant(factories.event()).registrations.get().team
    beta, now = site(directives="--hold"), timezone.now()
    times = {"starts_at": now + timedelta(minutes=20), "ends_at": now + timedelta(hours=1)}
    Booking.objects.create(team=team, node_seconds=0, **times).reservations.create(site=beta, nodes=2)
    queue_jobs(beta, 2)
    rig.advance(beta)
    assert 360 <= Block.objects.get().wall_seconds <= 1200
    Booking.objects.update(starts_at=now)
    settle(beta, lambda: Block.objects.filter(state="done"))
    assert states() == [State.QUEUED] * 2
    assert "booked" in deferrals.why_deferred(Job.objects.last())


def test_a_worker_that_dies_does_not_hold_its_run_while_the_block_lives(lab, site):
    beta = site({"max_nodes": 2, "idle_seconds": 3600})
    with gate(lab):
        jobs = queue_jobs(beta, 2)
        settle(beta, lambda: [job.progress.get("stage") for job in Job.objects.all()] == ["waiting"] * 2)
        block, folder = Block.objects.get(), f"/work/judge/runs/{jobs[0].key.hex}"
        Job.objects.update(started_at=timezone.now() - timedelta(hours=1))
        rig.advance(beta)
        assert states() == [State.RUNNING] * 2  # Waiting for the lock isn't counted.
        # All that a worker that was killed in mid-run leaves is an unchanging folder.
        rig.root(lab, "beta", f"""echo '{{"stage": "building"}}' >{folder}/progress.json""")
        rig.advance(beta)
        assert states() == [State.RUNNING] * 2
        Job.objects.filter(pk=jobs[0].pk).update(started_at=timezone.now() - timedelta(seconds=421))
        rig.advance(beta)
        assert states() == [State.LOST, State.RUNNING]
        assert Block.objects.get(pk=block.pk).closing
    assert all_end(beta) == [State.LOST, State.DONE]


def test_a_job_that_needs_a_node_that_is_down_lets_others_pass(lab, site):
    beta, shape = site(), Shape("multiple", 2, 2)
    rig.root(lab, "beta", "scontrol update nodename=beta-n2 state=drain reason=repair")
    try:
        early = rig.advance_until(rig.probe_job(beta, shape=shape), lambda job: job.state == State.SUBMITTED)
        nodes = [{"name": "beta-n1", "state": "idle"}, {"name": "beta-n2", "state": "drained"}]
        Health.objects.update(nodes=[node | {"cpus": 2} for node in nodes])
        late = rig.probe_job(beta, shape=shape)
        rig.advance(beta)
        assert states() == [State.SUBMITTED, State.QUEUED]
        assert rig.finished(rig.probe_job(beta)).state == State.DONE
        assert states() == [State.LOST, State.QUEUED, State.DONE]
        assert "too few are up" in rig.finished(early).message
        assert "needs 2 nodes, and beta has 1 up" in deferrals.why_deferred(Job.objects.get(pk=late.pk))
    finally:
        rig.root(lab, "beta", "scontrol update nodename=beta-n2 state=resume")
    Health.objects.update(nodes=[])
    rig.advance_until(late, lambda job: job.state != State.QUEUED)
