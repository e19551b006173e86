"""What every batch system has to do, on real ones. GRIDCHALLENGE_CONDOR_TREE adds HTCondor."""

import contextlib
import dataclasses
import io
import os
import shlex
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.contest.formats.problems import packages
from portal.contest.judging import submissions
from testbed.connection import client
from testbed.jobs import polling, quick_poll, runs
from testbed.lab import SiteSpec
from testbed.lab.detection import CONDOR_TREE_VARIABLE
from testbed.models import Job
from testbed.schedulers import registry
from testbed.schedulers.adapter import (
    CommandOutput,
    JobDescription,
    NativeJob,
    NativeState,
    SchedulerError,
    SubmitError,
)
from testbed.schedulers.shapes import Shape
from tests.support import factories
from tests.support.sites import rig
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("worker")]
State = Job.State


@dataclasses.dataclass(frozen=True)
class Manager:
    """What its administrator would type. {id} and {name} are a job's."""

    ids: str
    remove: str
    clear: str
    hold: str = ""  # A directive.
    release: str = ""
    suspend: str = ""
    resume: str = ""
    evict: str = ""
    controller: str = ""
    reserve: str = ""  # Prints the reservation's name.
    unreserve: str = ""
    impossible: str = ""  # A directive that no node can meet.
    reason: str = ""  # Part of what the scheduler then says.


FORKED = "ps -u judge -o pid=,args= | awk '$3 == \"job.sh\" && $4 ~ /{name}/ {{ print $1 }}'"
MANAGERS = {
    "fork": Manager(
        ids=FORKED,
        remove=f"for group in $({FORKED}); do kill -s KILL -- -$group; done",
        clear="true",
    ),
    "slurm": Manager(
        ids="squeue -h -n {name} -o %i",
        remove="scancel {id}",
        clear="scancel --user=judge",
        hold="--hold",
        release="scontrol release {id}",
        suspend="scontrol suspend {id}",
        resume="scontrol resume {id}",
        evict="scancel --signal=KILL --full {id}",
        controller="slurmctld",
        reserve="scontrol create reservation=booked starttime=now duration=20 users=judge nodes=ALL "
        "flags=ignore_jobs >&2; echo booked",
        unreserve="scontrol delete reservation={name}",
        impossible="--mincpus=9999",
        reason="node configuration is not available",
    ),
    "sge": Manager(
        ids="qstat -u judge -r | awk '/^ *[0-9]+ / {{ id = $1 }} /Full jobname: *{name}/ {{ print id }}'",
        remove="qdel {id}",
        clear="qdel -u judge || true",
        hold="#$ -h",
        release="qrls {id}",
        suspend="qmod -sj {id}",
        resume="qmod -usj {id}",
        evict="qmod -f -rj {id}",
        controller="sge_qmaster",
        reserve="qrsub -u judge -d 1200 -pe gridchallenge 2 -l exclusive=true | tr -dc 0-9",
        unreserve="qrdel {name}",
        impossible="-l arch=vax",
        reason="offers only",
    ),
    "condor": Manager(
        ids="condor_q -allusers -constraint 'JobBatchName == \"{name}\" && JobStatus != 3' -af ClusterId",
        remove="condor_rm {id}",
        clear="condor_rm judge || true",
        hold="hold = true",
        release="condor_release {id}",
        suspend="condor_suspend {id}",
        resume="condor_continue {id}",
        evict="condor_vacate_job -fast {id}",
        controller="condor",
        impossible='requirements = TARGET.Arch == "VAX"',
        reason='Arch == "VAX"',
    ),
}
NAMES = [name for name in MANAGERS if name != "condor" or os.environ.get(CONDOR_TREE_VARIABLE)]
on_all = pytest.mark.parametrize("name", NAMES)
on_batch_systems = pytest.mark.parametrize("name", NAMES[1:])
# The portal's own commands run the preamble too, but not in a job's folder.
WAIT_FOR_GO = (
    'if [ -e "${run:-}/job.sh" ]; then touch "$run/here"; until [ -e "$run/go" ]; do sleep .1; done; fi'
)


class Cluster:
    def __init__(self, lab, name):
        self.lab, self.name, self.manager, self.adapter = lab, name, MANAGERS[name], registry.ADAPTERS[name]

    def site(self, event=None, **fields):
        return rig.assume_healthy(rig.enrol(self.lab, self.name, event, **fields))

    def root(self, script):
        return rig.root(self.lab, self.name, script)

    def do(self, action, job):
        return self.root(getattr(self.manager, action).format(id=job.native_id, name=job.name))

    def folder(self, job):
        return f"/work/judge/runs/{job.key.hex}"

    def has(self, path):
        return self.lab.run(self.name, ["test", "-e", path]).returncode == 0

    def stalled_job(self, **fields):
        """A job that is running, and goes on when its folder has the file `go`."""
        job = rig.probe_job(self.site(preamble=WAIT_FOR_GO, **fields))
        rig.advance_until(job, lambda job: job.state == State.RUNNING)
        until(lambda: self.has(f"{self.folder(job)}/here"))
        return job

    def go(self, job):
        self.root(f"touch {self.folder(job)}/go")

    def wait_until_gone(self, job):
        until(lambda: not self.do("ids", job))

    def as_judge(self, folder, argv, script=""):
        line = f"mkdir -p {folder}; cd {folder}; [ -e job.sh ] || cat >job.sh; exec {shlex.join(argv)}"
        done = self.lab.run(self.name, ["sh", "-c", line], user="judge", input=script.encode())
        return CommandOutput(done.returncode, done.stdout.decode(), done.stderr.decode())

    def submit(self, job, command, setup=()):
        """Without the portal, so that the job can be any command."""
        made = registry.render(self.name, job, command, setup)
        output = self.as_judge(f"/work/judge/{job.name}", made.command, made.script)
        return NativeJob(job.name, self.adapter.parse_submit(output))

    def state(self, job):
        output = self.as_judge(f"/work/judge/{job.name}", self.adapter.status_command([job]))
        return self.adapter.parse_status(output, [job])[0].state

    def cluster_state(self, queue=""):
        commands = self.adapter.cluster_state_commands(queue)
        outputs = [self.as_judge("/work/judge/survey", argv) for argv in commands]
        return self.adapter.parse_cluster_state(outputs, queue)

    def log_at_end(self, job):
        until(lambda: self.state(job) is NativeState.GONE)
        return self.root(f"cat /work/judge/{job.name}/job.log")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    specs = [SiteSpec(name, scheduler=name, node_count=1 if name == "fork" else 2) for name in NAMES]
    with rig.running_lab(tmp_path_factory.mktemp("managers"), *specs) as lab:
        yield lab


@pytest.fixture
def cluster(lab, name):
    cluster = Cluster(lab, name)
    yield cluster
    cluster.root(cluster.manager.clear)


def after_the_grace(job):
    rig.advance_until(job, lambda job: job.missing_since or job.is_finished)
    Job.objects.exclude(missing_since=None).update(missing_since=timezone.now() - timedelta(minutes=5))
    return rig.finished(job)


@pytest.mark.usefixtures("small_problem")
@on_all
def test_a_healthy_site_judges_a_real_entry(cluster, worker):
    event = factories.event()
    site = cluster.site(event)
    health = rig.check(site)
    assert [check["state"] for check in health.checks if check["name"] == "Scheduler"] in (["ok"], [])
    assert len(health.nodes) == len(site.node_names)
    assert {node["state"] for node in health.nodes} <= {"idle", "busy"}
    rig.assume_healthy(site)
    entry = io.BytesIO(packages.bundled()["objects"].samples()["tuned.c"])
    sent = submissions.receive(
        factories.participant(event), event.problems.get(), "count.c", entry
    ).submission
    worker.run_until(lambda: sent.refresh_from_db() or sent.verdict)
    assert (sent.verdict, sent.report["isolation"]) == ("accepted", "sandbox")
    assert sent.report["node"] in site.node_names


@on_batch_systems
def test_a_job_that_no_node_could_take_is_rejected_with_the_reason(cluster):
    until(lambda: {node.state for node in cluster.cluster_state().nodes} == {"idle"})
    job = rig.finished(rig.probe_job(cluster.site(directives=cluster.manager.impossible)))
    assert job.state == State.REJECTED
    assert cluster.manager.reason in job.message
    cluster.wait_until_gone(job)


@on_batch_systems
def test_a_held_job_waits_until_it_is_released(cluster):
    job = rig.probe_job(cluster.site(directives=cluster.manager.hold))
    rig.advance_until(job, lambda job: "held" in job.message.lower())
    assert job.state == State.SUBMITTED
    cluster.do("release", job)
    assert rig.finished(job).result["status"] == "done"


@on_all
def test_a_job_is_left_alone_while_its_state_is_unknown_and_lost_if_it_vanishes(cluster, monkeypatch):
    job = cluster.stalled_job()
    with monkeypatch.context() as patch:
        patch.setattr(type(cluster.adapter), "status_command", lambda *_: ["false"])
        cluster.do("remove", job)
        cluster.wait_until_gone(job)
        rig.advance(job.site)
        job.refresh_from_db()
        assert (job.state, job.missing_since) == (State.RUNNING, None)
    assert (after_the_grace(job).state, job.result) == (State.LOST, None)


@on_batch_systems
@pytest.mark.parametrize("how", ["suspend", "evict"])
def test_a_preempted_job_gives_no_times(cluster, how):
    job = cluster.stalled_job()
    cluster.do(how, job)
    assert (after_the_grace(job).state, job.result) == (State.LOST, None)
    cluster.wait_until_gone(job)


@on_batch_systems
def test_nor_does_one_that_was_suspended_and_resumed_between_two_polls(cluster):
    job = cluster.stalled_job()

    def is_stopped():
        listings = (
            rig.root(cluster.lab, cluster.name, "ps -u judge -o stat= || true", node=node)
            for node in job.site.node_names
        )
        return "T" in "".join(listings)

    cluster.do("suspend", job)
    until(is_stopped)
    cluster.do("resume", job)
    until(lambda: not is_stopped())
    cluster.go(job)
    native = NativeJob(job.name, job.native_id)
    until(lambda: cluster.state(native) is not NativeState.RUNNING)
    assert (after_the_grace(job).state, job.result) == (State.LOST, None)


@on_all
def test_a_result_that_shows_late_counts(cluster, monkeypatch):
    for name in ("FORK_RESULT_GRACE", "BATCH_RESULT_GRACE"):
        monkeypatch.setattr(polling, name, timedelta(minutes=10))
    job = cluster.stalled_job()
    folder = cluster.folder(job)
    cluster.go(job)
    cluster.wait_until_gone(job)
    cluster.root(f"mv {folder}/result.json {folder}/late")
    rig.advance_until(job, lambda job: job.missing_since)
    rig.advance(job.site)
    assert not Job.objects.get().is_finished
    cluster.root(f"mv {folder}/late {folder}/result.json")
    assert rig.finished(job).result["status"] == "done"


@on_all
def test_a_crash_between_submitting_and_recording_makes_no_second_job(cluster, monkeypatch):
    job = rig.probe_job(cluster.site(preamble=WAIT_FOR_GO, directives=cluster.manager.hold))
    with monkeypatch.context() as patch, contextlib.suppress(ZeroDivisionError):
        patch.setattr(type(cluster.adapter), "parse_submit", lambda *_, **__: 1 / 0)
        rig.advance(job.site)
    [first] = until(lambda: cluster.do("ids", job).split())
    assert Job.objects.get().state == State.QUEUED
    cluster.root(f"rm {cluster.folder(job)}/submitted.json")  # The site didn't hear the answer either.
    rig.advance_until(job, lambda job: job.native_id)
    assert job.native_id == (job.name if cluster.name == "fork" else first)
    assert cluster.do("ids", job).split() == [first]
    runs.cancel(job.run)
    assert rig.finished(job).state == State.CANCELLED
    cluster.wait_until_gone(job)
    again = cluster.adapter.cancel_command(NativeJob(job.name, job.native_id))
    assert cluster.as_judge("/work/judge/again", again).status == 0


@on_all
def test_one_poll_covers_all_of_a_sites_jobs(cluster, monkeypatch):
    site = cluster.site(preamble=WAIT_FOR_GO, directives=cluster.manager.hold, slots=3)
    jobs = [rig.probe_job(site) for _ in range(3)]
    rig.advance_until(jobs[-1], lambda job: job.native_id)
    calls, call = [], client.call
    monkeypatch.setattr(quick_poll, "if_all_running", lambda *_: None)
    monkeypatch.setattr(
        client, "call", lambda site, steps, **more: calls.append(steps) or call(site, steps, **more)
    )
    rig.advance(site)
    [steps] = calls
    assert [step["do"] for step in steps] == ["command", "collect", "collect", "collect"]
    for job in jobs:
        runs.cancel(job.run)
    assert {rig.finished(job).state for job in jobs} == {State.CANCELLED}


@on_all
@pytest.mark.parametrize("kind", ["mpi", "java"])
def test_a_command_runs_once_on_each_node(cluster, kind):
    nodes = 2 if kind == "mpi" and cluster.name != "fork" else 1
    job = JobDescription(f"gc-each-{kind}", 300, shape=Shape(kind, nodes, nodes))
    command = (
        '[ "$GRIDCHALLENGE_NODE_INDEX" = 0 ] || until [ -e saw.0 ]; do sleep .1; done\n'
        'echo "$GRIDCHALLENGE_NODE_INDEX/$GRIDCHALLENGE_NODE_COUNT $(uname -n) $WORD" '
        '>>"$run/saw.$GRIDCHALLENGE_NODE_INDEX"'
    )
    for _ in range(2):  # The second finds that it has already run.
        log = cluster.log_at_end(cluster.submit(job, command, ['export WORD="it\'s"']))
        seen = [
            line.split() for line in cluster.root(f"cat /work/judge/{job.name}/saw.* || true").splitlines()
        ]
        assert [(index, word) for index, _, word in seen] == [
            (f"{n}/{nodes}", "it's") for n in range(nodes)
        ], log
        assert len({host for _, host, _ in seen}) == nodes


@pytest.mark.parametrize("name", ["slurm"])
def test_each_copy_is_given_all_of_its_nodes_cpus(cluster):
    """From Slurm 23.11, srun would take sbatch's --cpus-per-task for its own."""
    job = JobDescription("gc-whole", 60, shape=Shape("mpi", 4, 2))
    command = 'echo "$SLURM_CPUS_ON_NODE ${SLURM_CPUS_PER_TASK:-all}"'
    cpus = cluster.cluster_state().nodes[0].cpus
    assert cluster.log_at_end(cluster.submit(job, command)).splitlines().count(f"{cpus} all") == 2


@on_batch_systems
def test_exclusive_jobs_never_share_a_node(cluster):
    command = (
        "mkdir ../on.$(uname -n) || echo shared; "
        "until [ -e ../free ]; do sleep .1; done; rmdir ../on.$(uname -n)"
    )
    jobs = [cluster.submit(JobDescription(f"gc-alone-{number}", 300), command) for number in range(3)]
    until(lambda: cluster.root("ls /work/judge").count("on.") == 2)
    assert sorted(cluster.state(job).value for job in jobs) == ["running", "running", "waiting"]
    cluster.root("touch /work/judge/free")
    assert not any("shared" in cluster.log_at_end(job) for job in jobs)


@on_batch_systems
def test_a_job_runs_in_its_reservation(cluster):
    job = JobDescription("gc-unbooked", 60, reservation="77")
    with pytest.raises(SubmitError) as refusal:
        cluster.submit(job, "true")
    assert refusal.value.permanent
    if cluster.manager.reserve:
        name = until(lambda: cluster.lab.run(cluster.name, ["sh", "-ec", cluster.manager.reserve]).stdout)
        job = dataclasses.replace(job, name="gc-booked", reservation=name.decode().strip())
        assert "inside" in cluster.log_at_end(cluster.submit(job, "echo inside"))
        release = cluster.manager.unreserve.format(name=job.reservation)
        until(lambda: cluster.lab.run(cluster.name, ["sh", "-c", release]).returncode == 0)


@pytest.mark.parametrize("name", ["slurm"])
def test_a_partition_that_forces_sharing_takes_no_jobs(cluster):
    cluster.root("scontrol create partitionname=crowded nodes=ALL oversubscribe=FORCE:2")
    assert len(cluster.cluster_state("batch").nodes) == 2
    with pytest.raises(SchedulerError, match="makes jobs share nodes"):
        cluster.cluster_state("crowded")


# Last, because nodes are slow to find a controller that has returned.
@on_batch_systems
def test_a_job_outlasts_a_dead_controller(cluster):
    job = rig.probe_job(cluster.site(directives=cluster.manager.hold))
    rig.advance_until(job, lambda job: "held" in job.message.lower())
    if cluster.name == "slurm":  # It saves its state only every few seconds.
        until(
            lambda: (
                cluster.lab.run(
                    "slurm", ["grep", "-q", job.name, "/var/spool/slurmctld/job_state"]
                ).returncode
                == 0
            )
        )
    with rig.stopped(cluster.lab, cluster.name, cluster.manager.controller):
        rig.advance(job.site)
        job.refresh_from_db()
        assert (job.state, job.missing_since) == (State.SUBMITTED, None)
        assert "held" not in job.message.lower()
    rig.advance_until(job, lambda job: "held" in job.message.lower())
    assert job.state == State.SUBMITTED
