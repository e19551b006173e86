"""Which GPUs a job has, and who else is on them, from answers in nvidia-smi's formats."""

import os
import platform

import pytest

from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.host import gpus
from testbed.onsite.runner.sandbox import disturbance
from tests.support.waiting import until

GPU = """<gpu id="00000000:{0}B:00.0"><product_name>NVIDIA H100</product_name><uuid>GPU-{0}abc-def</uuid>
<mig_mode><current_mig>{2}</current_mig></mig_mode><minor_number>{1}</minor_number></gpu>"""
HEADING = '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">\n'
OURS = gpus.Gpu("GPU-ours", "NVIDIA H100", 0, "")


@pytest.fixture
def choose(monkeypatch):
    """Chooses among GPUs with these minor numbers, and returns those of the chosen."""
    for variable in (*gpus.ASSIGNMENTS, gpus.TORQUE_FILE):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(gpus, "_require_devices", lambda chosen: None)

    def choose(count, variables, minors=(2, 3, 0, 1), mig="Disabled"):
        listed = "".join(GPU.format(at, minor, mig) for at, minor in enumerate(minors))
        monkeypatch.setattr(
            gpus, "_nvidia_smi", lambda *_: f"{HEADING}<nvidia_smi_log>{listed}</nvidia_smi_log>"
        )
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return [gpu.minor for gpu in gpus.choose_gpus(count)]

    return choose


@pytest.mark.parametrize(
    ("variables", "minors"),
    [
        ({}, [2, 3]),
        ({"CUDA_VISIBLE_DEVICES": "1,2,3"}, [3, 0]),
        ({"CUDA_VISIBLE_DEVICES": "GPU-3abc-def,GPU-0abc-def"}, [1, 2]),
        ({"_CONDOR_AssignedGPUs": "GPU-2abc, GPU-1abc"}, [0, 3]),
        ({"_CONDOR_AssignedGPUs": "CUDA2,CUDA3"}, [0, 1]),
        ({"SGE_HGR_gpu": "gpu1 3"}, [3, 1]),
    ],
)
def test_each_schedulers_names_lead_to_the_devices(choose, variables, minors):
    assert choose(2, variables) == minors


def test_torques_file_lists_the_gpus_of_every_node(choose, tmp_path):
    (tmp_path / "gpus").write_text(f"elsewhere-gpu0\n{platform.node()}-gpu3\n")
    assert choose(1, {"PBS_GPUFILE": str(tmp_path / "gpus")}) == [1]


@pytest.mark.parametrize("index", ["0", "3"])
def test_a_cgroup_leaves_the_jobs_gpu_whether_or_not_it_is_renumbered(choose, index):
    assert choose(1, {"CUDA_VISIBLE_DEVICES": index}, minors=[3]) == [3]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ("1,1", {}, "needs 2 GPUs, and the job was given 1"),
        ("", {}, "was given 0"),
        ("NoDevFiles", {}, "was given 0"),
        ("0,7", {}, "the GPU '7', which nvidia-smi doesn't list"),
        ("GPU-,0", {}, "the GPU 'GPU-'"),
        ("MIG-1,MIG-2", {}, "needs a whole GPU"),
        ("0,1", {"mig": "Enabled"}, "needs a whole GPU"),
        ("0,1", {"minors": ["N/A"]}, "can't be read"),
    ],
)
def test_unusable_gpus_are_the_sites_fault(choose, given, options, message):
    with pytest.raises(SiteFault, match=message):
        choose(2, {"CUDA_VISIBLE_DEVICES": given}, **options)


def test_only_a_job_with_gpus_needs_nvidia_smi(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpus.choose_gpus(0) == []
    with pytest.raises(SiteFault, match="nvidia-smi can't be started"):
        gpus.choose_gpus(1)


class Listing:
    """What nvidia-smi lists as on the GPUs. A process's id is also its owner's uid, unless it is hidden."""

    hidden = 4_000_001

    def __init__(self, monkeypatch):
        self.text, self.looks = "", 0
        monkeypatch.setattr(gpus, "_nvidia_smi", self.look)
        monkeypatch.setattr(disturbance, "_owner", lambda pid: None if pid == self.hidden else pid)
        monkeypatch.setattr(disturbance, "GPU_POLL_SECONDS", 0.001)
        monkeypatch.setattr(disturbance, "QUIET_SECONDS", 0)

    def look(self, *_):
        self.looks += 1
        return self.text

    def show_for_a_while(self, text):
        for self.text in (text, ""):
            until(lambda enough=self.looks + 3: self.looks >= enough)


@pytest.mark.parametrize(
    ("line", "while_idle", "during_the_run"),
    [
        ("GPU-ours, 4000000", "uid 4000000 had a process on the GPU", True),
        (f"GPU-ours, {os.getuid()}", "another of the judge's processes was on the GPU", False),
        (f"GPU-ours, {Listing.hidden}", "a process that this node hides was on the GPU", False),
        ("GPU-other, 4000000", None, False),
    ],
)
def test_a_process_is_a_rival_unless_it_may_be_the_runs_own(monkeypatch, line, while_idle, during_the_run):
    listing, expected = Listing(monkeypatch), [while_idle] if while_idle else []
    watch = disturbance.GpuWatch([OURS], {os.getuid()})
    listing.show_for_a_while(line)
    assert [cause["text"] for cause in watch.causes()] == (expected if during_the_run else [])
    watch = disturbance.GpuWatch([OURS], {os.getuid()})
    listing.text = line
    assert [cause["text"] for cause in watch.causes()] == expected


def test_an_abandoned_watch_stops_looking(monkeypatch):
    Listing(monkeypatch)
    thread = disturbance.Watch(gpus=[OURS]).gpus.thread
    until(lambda: not thread.is_alive())
