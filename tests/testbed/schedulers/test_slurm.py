"""Slurm's wording that a lab site can't easily be made to produce."""

import os
import subprocess

import pytest

from testbed.schedulers.adapter import (
    CommandOutput,
    JobDescription,
    NativeJob,
    NativeState,
    SchedulerError,
    SubmitError,
)
from testbed.schedulers.shapes import Shape
from testbed.schedulers.slurm import Slurm

SINFO = """\
a1|batch*|up|idle|32|none
a1|long|up|idle|32|none
a2|batch*|up|idle*|32|none
a3|batch*|up|mixed-|32|none
a4|batch*|up|drained*|32|disk | fan
a5|batch*|up|idle~|32|none
a6|batch*|up|down*|32|Not responding
g1|gpu|down|idle|8|none
"""


def said(stdout="", stderr="", status=0):
    return CommandOutput(status, stdout, stderr)


def directives(*lines):
    return Slurm().directives(JobDescription("gc-1", 60, memory_mb=3072, directives=lines))


def test_directives_are_taken_as_people_paste_them():
    typed = ("\ufeff#SBATCH  -C\u00a0skylake", "# SBATCH --wait-all-nodes=1", "# -a note", "--comment='a -s'")
    options = ["-C skylake", "--wait-all-nodes=1", "--comment='a -s'", "--mem=3072M"]
    assert directives(*typed) == [f"#SBATCH {option}" for option in options]
    assert directives("--mem-per-cpu=1G") == ["#SBATCH --mem-per-cpu=1G"]


@pytest.mark.parametrize(
    "line", ["hetjob", "—mem=1", "--array=1-9", "-C a -Mother", "--oversubscribe", "-C \x1b"]
)
def test_an_unusable_directive_is_refused_for_good(line):
    with pytest.raises(SubmitError) as refusal:
        directives(line)
    assert refusal.value.permanent


def test_the_id_is_found_among_a_submit_filters_chatter():
    assert Slurm().parse_submit(said("Project has 12 hours left\n4711;north\n")) == "4711"


@pytest.mark.parametrize(
    ("stderr", "permanent"),
    [
        ("sbatch: error: Batch job submission failed: Socket timed out on send/recv operation", False),
        (
            "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Job violates accounting/QOS policy",
            False,
        ),
        ("sbatch: error: Munge encode failed: Failed to access munge.socket.2", False),
        (
            "sbatch: error: QOSMaxWallDurationPerJobLimit\nsbatch: error: Job violates accounting/QOS policy",
            True,
        ),
        ("sbatch: error: Batch job submission failed: Invalid qos specification", True),
    ],
)
def test_only_a_passing_refusal_is_retried(stderr, permanent):
    with pytest.raises(SubmitError) as refusal:
        Slurm().parse_submit(said(stderr=stderr, status=1))
    assert refusal.value.permanent == permanent


@pytest.mark.parametrize(
    ("line", "state"),
    [
        ("gc-1|PENDING|ReqNodeNotAvail, Reserved for maintenance", NativeState.WAITING),
        ("gc-1|PENDING|QOSMaxJobsPerUserLimit", NativeState.WAITING),
        ("gc-1|PENDING|AssocMaxWallDurationPerJobLimit", NativeState.IMPOSSIBLE),
        ("gc-1|NODE_FAIL|None", NativeState.GONE),
        ("gc-1|SOMETHING_NEW|None", NativeState.UNKNOWN),
        ("gc-2|RUNNING|None", NativeState.GONE),
    ],
)
def test_job_states(line, state):
    [status] = Slurm().parse_status(said(line), [NativeJob("gc-1", "7")])
    assert status.state is state


def test_a_survey_covers_the_sites_partition():
    outputs = [said(SINFO), said("PD|batch,long\nPD|gpu\nR|batch\n")]
    survey = Slurm().parse_cluster_state(outputs, "")
    assert [node.state for node in survey.nodes] == ["idle", "down", "busy", "drained", "asleep", "down"]
    assert (survey.waiting, survey.running, survey.nodes[3].note) == (1, 1, "disk | fan")
    for queue, message in (("gpu", "gpu is down"), ("short", "no nodes in the partition short")):
        with pytest.raises(SchedulerError, match=message):
            Slurm().parse_cluster_state(outputs, queue)


def test_srun_hears_of_no_cpus_per_task_that_would_confine_a_node():
    """Which of these sbatch sets, and srun reads, depends on Slurm's version."""
    given = {"SLURM_CPUS_PER_TASK": "2", "SRUN_CPUS_PER_TASK": "2", "SLURM_TRES_PER_TASK": "cpu:2"}
    lines = Slurm().on_each_node(JobDescription("gc-1", 60, shape=Shape("mpi", 4, 2)), "true")
    script = "\n".join(["srun() { env; }", *lines])
    seen = subprocess.check_output(["bash", "-c", script], env={"PATH": os.defpath, **given}, text=True)
    assert "PATH=" in seen
    assert "PER_TASK" not in seen
