"""Jobs with GPUs on real schedulers, whose nodes have two stand-in GPUs each."""

import contextlib
import tomllib

import pytest

from accounts.errors import Refused
from testbed.formats.job_specs import EntrySpec, JudgeSpec
from testbed.jobs import runs, support
from testbed.lab import SiteSpec
from testbed.models.blocks import Block
from testbed.schedulers.shapes import Shape
from tests.support.sites import rig
from tests.support.sites.runner import Node, job_files, seed, verdicts
from tests.support.waiting import until

pytestmark = pytest.mark.slow

MANIFEST = """format = 1
programs = {generator = "generate.py", checker = "check.py", reference = "reference.py"}
inputs = {ranked = "first", file_name = "wanted"}
limits = {seconds = 60, memory_mb = 256, output_kb = 1, processes = 8, scratch_mb = 8, build_seconds = 120}
"""
# An input is what a run should see. The lab's GPU 0 has the device nvidia1.
SEEN = {
    "none": "",
    "first": "nvidia-uvm nvidia1 nvidiactl GPU-00000000",
    "second": "nvidia-uvm nvidia0 nvidiactl GPU-00000001",
    "both": "nvidia-uvm nvidia0 nvidia1 nvidiactl GPU-00000000 GPU-00000001",
}
NO_GPU = "import glob, sys\nassert not glob.glob('/dev/nvidia*')\n"
PROGRAMS = {
    "generate.py": f"{NO_GPU}print({SEEN}[sys.argv[1]])",
    "reference.py": "import sys; print(open(sys.argv[1]).read())",
    "check.py": f"{NO_GPU}a, b = (set(open(path).read().split()) for path in sys.argv[2:])\nsys.exit(a != b)",
}
LOOK = b"""import glob, os
for device in glob.glob("/dev/nvidia*"):
    os.close(os.open(device, os.O_RDWR))
    print(os.path.basename(device))
print(*(uuid[:12] for uuid in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")))
open("/proc/thread-self/comm", "w").write("cuda")  # CUDA fails if it can't name its threads.
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with rig.running_lab(
        tmp_path_factory.mktemp("gpus"), SiteSpec("beta", "slurm", node_count=2, gpus=2)
    ) as lab:
        yield lab


@pytest.fixture(scope="module")
def node(lab):
    [site] = lab.up([SiteSpec("alpha", gpus=2)])
    return Node(lab, site)


def package(settings):
    return {name: text.encode() for name, text in {"problem.toml": MANIFEST + settings, **PROGRAMS}.items()}


def checked(lab, name, **fields):
    site = rig.enrol(lab, name, tolerates_load=True, **fields)
    until(lambda: (counts := rig.check(site).node_counts) and set(counts) <= {"idle", "busy"})
    for test in site.jobs.all():
        runs.cancel(test.run)
    return rig.assume_healthy(site)


def start(site, shape, settings):
    files = package(settings)

    def pack(bundle):
        runs.add_files(bundle, "problem", files)
        runs.add_files(bundle, "entries/look", {"look.py": LOOK})

    spec = JudgeSpec(
        problem=tomllib.loads(files["problem.toml"].decode()),
        problem_hash=seed(settings),
        entries=[EntrySpec(label="look")],
        seeds=[seed(0)],
        gate_seed=seed(1),
    )
    return rig.probe_job(site, spec=spec, pack=pack, shape=shape, alone=False)


def result_of(job):
    result = rig.finished(job).result
    assert result, job.message
    assert result["status"] == "done", result["fault"]
    assert result["entries"]["look"]["verdict"] == "accepted", result["entries"]["look"]["detail"]
    return result


@pytest.mark.usefixtures("worker")
def test_slurm_gives_each_case_its_gpus_and_no_others(lab):
    site = checked(lab, "beta")
    assert support.of(site).size.endswith(", with 2 GPUs")
    with pytest.raises(Refused, match="its nodes have at most 2 GPUs"):
        support.require(site, Shape(gpus=3))
    cases = "".join(
        f'[[case]]\nname = "{kind}"\ninput = "{kind}"\ngpus = {gpus}\n'
        for gpus, kind in enumerate(["none", "first", "both"])
    )
    by_case = start(site, Shape(gpus=2), f"shape = {{gpus = 1}}\n{cases}")
    one = start(site, Shape(gpus=1), "shape = {gpus = 1}")
    rig.advance_until(one, lambda job: job.native_id)
    assert "gpu:1" in rig.root(lab, "beta", f"scontrol show job {one.native_id}")
    assert len(result_of(by_case)["entries"]["look"]["rounds"]) == 3
    assert [result_of(job)["gpu"] for job in (by_case, one)] == ["2 × Lab stand-in", "1 × Lab stand-in"]
    assert not Block.objects.exists()


@pytest.mark.usefixtures("worker")
def test_every_node_of_a_slurm_job_has_its_gpu(lab):
    settings = 'shape = {type = "multiple", count = 2, nodes = 2, gpus = 1}'
    result = result_of(start(checked(lab, "beta"), Shape("multiple", 2, 2, gpus=1), settings))
    assert (result["node"], result["gpu"]) == ("beta-n1, beta-n2", "1 × Lab stand-in")


@pytest.mark.usefixtures("worker")
def test_grid_engine_lists_and_gives_gpus(lab):
    lab.up([SiteSpec("gamma", "sge", gpus=2)])
    site = checked(lab, "gamma", directives="-h")
    assert support.of(site).gpus == 2
    job = rig.advance_until(start(site, Shape(gpus=1), "shape = {gpus = 1}"), lambda job: job.native_id)
    assert "gpu=1" in rig.root(lab, "gamma", f"qstat -j {job.native_id}; qrls {job.native_id}")
    assert result_of(job)["gpu"] == "1 × Lab stand-in"
    lab.stop("gamma")


def test_a_fork_site_has_the_gpus_of_its_front_end(db, lab, node):
    assert support.of(checked(lab, "alpha")).gpus == 2


def attempt(node, kind, entry=None, *, prefix=()):
    edit = {"inputs": {"ranked": kind}}
    problem = package("shape = {gpus = 1}")
    files = job_files({"look": entry or {"look.py": LOOK}}, problem=problem, edit=edit)
    return node.run(node.stage(files), prefix)


@contextlib.contextmanager
def rival(lab, site, node):
    """Another account's process on the node's first GPU."""
    rig.root(lab, site, "useradd -m alice")
    script = "setsid lab-gpus use 0 sleep 900 >/dev/null 2>&1 & echo $!"
    pid = rig.root(lab, site, script, user="alice", node=node).strip()
    try:
        until(
            lambda: rig.root(
                lab, site, f"find /run/lab/gpu-processes -name {pid} -perm -o+r -size +0", node=node
            )
        )
        yield
    finally:
        rig.root(lab, site, f"kill {pid}", user="alice", node=node)


@pytest.mark.usefixtures("worker")
def test_a_rival_on_the_gpu_disturbs_the_round(lab):
    site = checked(lab, "beta", directives="--nodelist=beta-n1")
    with rival(lab, "beta", "beta-n1"):
        fault = rig.finished(start(site, Shape(gpus=1), "shape = {gpus = 1}")).fault
    assert fault.kind == "disturbed"
    assert "account alice had a process on the GPU" in fault.message


def test_a_job_that_is_given_the_second_gpu_neither_sees_nor_minds_the_first(lab, node):
    with rival(lab, "alpha", None):
        result = attempt(node, "second", prefix=("env", "CUDA_VISIBLE_DEVICES=1"))
    assert verdicts(result) == {"look": "accepted"}


def test_the_drivers_libraries_are_shown_from_outside_the_systems_folders(node):
    install = """mkdir /opt/driver; cd /opt/driver; touch secret
    echo 'int cuInit(int flags) { return 100; }' >init.c
    cc init.c -shared -Wl,-soname,libcuda.so.1 -o libcuda.so.570.1
    ln -s libcuda.so.570.1 libcuda.so.1; /sbin/ldconfig -X /opt/driver"""
    node.shell(install, user="root")
    check = b"import ctypes\nassert ctypes.CDLL('libcuda.so.1').cuInit(0) == 100\n"
    check += b"assert not os.path.exists('/opt/driver/secret')\n"
    assert verdicts(attempt(node, "first", {"look.py": LOOK + check})) == {"look": "accepted"}
