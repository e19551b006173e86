"""A Slurm site with homes and the work folder on the kernel's NFS, and with jobs confined by cgroup v2."""

import hashlib
import io

import pytest

from portal.contest.judging import submissions
from portal.contest.organising import problems
from testbed.lab import SiteSpec
from testbed.models import Health
from testbed.provisioning import suspensions, teardown
from tests.support import data_sets
from tests.support.sites import summing
from tests.support.sites.lab import sh
from tests.support.sites.provisioned import Bed, running_lab
from tests.support.sites.runner import Node, job_files, specimens, verdicts
from tests.support.waiting import until

# Each host has its own network namespace, and so its own NFS client and caches. The last node is the server.
FRONT_END, NODES, SERVER, SERVER_ADDRESS = "alpha", ("alpha-n1", "alpha-n2"), "alpha-n3", "10.77.0.13"
SERVE = """
chmod 711 /home/judge # The lab enters a home as root before it runs a command as its owner.
mkdir -p /var/lib/nfs; touch /var/lib/nfs/etab
mount -t nfsd nfsd /proc/fs/nfsd
exportfs -i -o rw,sync,root_squash,no_subtree_check,fsid=1 10.77.0.0/24:/home
exportfs -i -o rw,sync,root_squash,no_subtree_check,fsid=2 10.77.0.0/24:/work
rpc.mountd --no-nfs-version 3
rpc.nfsd --no-nfs-version 3 --grace-time 10 4
"""
MOUNT = f"for folder in /home /work; do mount -t nfs -o vers=4.2 {SERVER_ADDRESS}:$folder $folder; done"
CONFINE_JOBS = f"""
sed -i /{SERVER}/d /etc/lab-nodes
sed -i -e 's/,{SERVER}//; s|proctrack/linuxproc|proctrack/cgroup|; s|task/none|task/cgroup,task/affinity|' \\
    -e 's/CR_CPU/CR_Core_Memory/' /etc/slurm/slurm.conf
printf '%s\\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes ConstrainCores=yes ConstrainRAMSpace=yes \\
    >/etc/slurm/cgroup.conf
lab-service slurmctld restart
"""
# Each node gets its own tree, laid out as systemd would. Slurm 22.05 overlooks the last controller listed.
START_SLURMD = """
top=/sys/fs/cgroup
mount -t cgroup2 -o nsdelegate,memory_recursiveprot cgroup $top
mkdir $top/$(uname -n)
for pid in 1 $$; do echo $pid >$top/$(uname -n)/cgroup.procs; done
umount $top
exec unshare --cgroup sh -ec '
    mount -t cgroup2 cgroup $0; cd $0
    mkdir -p init.scope system.slice/slurmd.service
    echo 1 >init.scope/cgroup.procs; echo $$ >system.slice/slurmd.service/cgroup.procs
    for folder in . system.slice; do echo +cpu +cpuset +memory +pids >$folder/cgroup.subtree_control; done
    cd /; lab-service slurmd start' $top
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory, SiteSpec("alpha", scheduler="slurm", node_count=3)) as lab:
        sh(lab, "alpha", "lab-service slurmd stop", node=SERVER)
        sh(lab, "alpha", SERVE, node=SERVER)
        for host in NODES:
            sh(lab, "alpha", "lab-service slurmd stop", node=host)
        sh(lab, "alpha", CONFINE_JOBS)
        for host in (FRONT_END, *NODES):
            sh(lab, "alpha", MOUNT, node=host)
        for host in NODES:
            sh(lab, "alpha", START_SLURMD, node=host)
        yield lab
        for host in (FRONT_END, *NODES):  # A client that outlives its server waits for it for ever.
            sh(lab, "alpha", "umount -l /home /work", node=host)
        sh(lab, "alpha", "rpc.nfsd 0", node=SERVER)


@pytest.fixture(scope="module")
def node(lab):
    return Node(lab, *lab.sites())


def srun(*options):
    return ["srun", "--mpi=none", "--mem=3G", f"--nodelist={NODES[0]}", "--ntasks=1", *options]


def test_root_is_squashed_and_each_host_has_its_own_caches(node):
    """Otherwise the other tests would prove nothing."""
    assert b"Permission denied" in node.call("ls", "/home/judge", user="root").stderr
    assert node.shell("stat -f -c %T /home /work", node=NODES[0]).split() == ["nfs", "nfs"]
    node.shell("mkdir -p cached")
    node.shell("test ! -e cached/new", node=NODES[0])
    node.shell("touch cached/new")
    node.shell("test ! -e cached/new; ls cached; test -e cached/new", node=NODES[0])


def test_from_a_new_key_to_a_verdict_and_a_teardown(
    lab, worker, event, organiser, tmp_path, settings, monkeypatch
):
    # Trying Java and MPI takes many minutes on emulated CPUs.
    monkeypatch.setattr("testbed.health.job_types.to_try", lambda _: [])
    settings.DATA_DIR = tmp_path / "data"
    bed = Bed(lab, worker, event, tmp_path)
    site = bed.enrol(nodes="\n".join(NODES))
    bed.set_policy("alpha", "home_server", f"{SERVER}:/home")
    bed.set_policy("alpha", "keys_file", ".ssh/authorized_keys")
    alice = bed.join()
    bed.settle()
    account = site.accounts.get()
    assert account.state == "ready", vars(account)
    assert bed.can_log_in(alice)

    problem = problems.add(event, data_sets.package(), None)
    type(problem).objects.filter(pk=problem.pk).update(site=site)
    problem.refresh_from_db()
    for content in (data_sets.PUBLIC, data_sets.HIDDEN):
        data_sets.upload(problem, content, organiser)
    entry = submissions.receive(alice, problem, "sum.c", io.BytesIO(data_sets.SOURCE)).submission
    Health.objects.update(due_at=entry.received_at)
    worker.run_until(lambda: entry.refresh_from_db() or entry.verdict or entry.judging.held, 600)
    assert entry.verdict == "accepted", entry.judging.fault
    worker.run_until(lambda: all(job.is_finished for job in site.jobs.all()))
    assert set(site.jobs.values_list("state", "message")) == {("done", "")}
    worker.run_until(lambda: not bed.sh("alpha", "ls /work/judge/runs", user="judge"))

    suspensions.suspend(site, alice, organiser, "The event is over.")
    bed.settle()
    assert not bed.can_log_in(alice)
    teardown.request(site, [account.name], organiser)
    bed.settle()
    done = site.teardowns.get()
    assert (done.error, done.remains) == ("", [])
    assert bed.sh("alpha", "ls /home", node=SERVER) == "judge\n"


def test_a_data_set_is_found_by_the_node_that_has_just_missed_it(node):
    digest = hashlib.sha256(b"7 8\n").hexdigest()
    data, cases = [{"name": "sent", "sha256": digest, "size_mb": 1}], [{"name": "one", "data": "sent"}]
    job = {"prefix": srun(), **summing.package(case=cases, data=data)}
    assert node.fault({}, **job)["code"] == "data_missing"
    node.shell('echo 7 8 >"$1"', f"{node.site.work_dir}/cache/data/{digest}/content")
    assert verdicts(node.judge({"sum": {"a.c": summing.program()}}, **job)) == {"sum": "accepted"}


def test_two_nodes_meet_through_the_work_folder(node):
    last_prints = summing.program('if (atoi(getenv("GRIDCHALLENGE_RANK")) == 0) return 0;')
    package = summing.package(shape={"type": "multiple", "count": 2, "nodes": 2})
    folder = node.stage(job_files({"sum": {"a.c": last_prints}}, **package))
    copy = 'GRIDCHALLENGE_NODE_INDEX=$SLURM_PROCID GRIDCHALLENGE_NODE_COUNT=2 exec "$@"'
    launch = ["srun", "--mpi=none", "--mem=3G", "--nodes=2", "--ntasks=2", "sh", "-c", copy, "sh"]
    assert node.call(*launch, *node.runner, "run", folder).returncode == 0
    result = until(lambda: "result.json" in node.shell('ls "$1"', folder) and node.read(folder))
    assert (verdicts(result), result["node"]) == ({"sum": "accepted"}, ", ".join(NODES)), result["fault"]


def test_a_run_stays_within_the_cpus_that_slurm_gives_and_has_its_memory_sampled(node):
    result = node.judge(specimens("honest", "hoards_memory"), prefix=srun("--cpu-bind=none"))
    assert verdicts(result) == {"honest": "accepted", "hoards_memory": "memory_limit"}
    assert (result["cpus"], result["entries"]["honest"]["rounds"][0]["memory_method"]) == (1, "sampling")
    assert node.shell("find /sys/fs/cgroup -path '*/task_*/*' -type d", node=NODES[0]) == ""


def test_too_little_memory_from_slurm_is_the_sites_fault(node):
    fault = node.fault(specimens("honest"), prefix=srun("--mem=100M"))
    assert (fault["kind"], "the job was given 100 MB" in fault["message"]) == ("site", True), fault
