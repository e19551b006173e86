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
a1|batch*|up|NO|idle|32|1000|(null)|none
a1|long|up|NO|idle|32|1000|(null)|none
a2|batch*|up|NO|idle*|32|1000|(null)|none
a3|batch*|up|NO|mixed-|32|1000|(null)|none
a4|batch*|up|NO|drained*|32|1000|(null)|disk | fan
a5|batch*|up|NO|idle~|32|1000|(null)|none
a6|batch*|up|NO|down*|32|1000|(null)|Not responding
a10|batch*|up|NO|idle|32|1000|(null)|none
g1|gpu|down|NO|idle|8|1000|(null)|none
"""
RUNNING = "other|RUNNING|1000|1005|0:05|batch|normal|a1|None\n"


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


def status(text):
    return Slurm().parse_status(said(text), [NativeJob("gc-1", "7")])[0]


def pending(reason, partitions="batch", qos="normal"):
    return f"gc-1|PENDING|N/A|N/A|0:00|{partitions}|{qos}||{reason}\n"


@pytest.mark.parametrize(
    ("line", "state"),
    [
        ("gc-1|NODE_FAIL|1000|1005|0:05", "gone"),
        ("gc-1|EXPEDITING|1000|1005|0:05", "waiting"),
        ("gc-1|SOMETHING_NEW|1000|1005|0:05", "unknown"),
        ("gc-2|RUNNING|1000|1005|0:05", "gone"),
        ("gc-1|RUNNING|1000|1004|0:05", "running"),
        ("gc-1|RUNNING|1000|1006|0:05", "interrupted"),
        ("gc-1|RUNNING|1000|91000|1-01:00:00", "running"),
        ("gc-1|COMPLETED|1000|4605|1:00:05", "gone"),
        ("gc-1|COMPLETED|1000|4606|1:00:05", "interrupted"),
    ],
)
def test_job_states(line, state):
    assert status(f"{line}|batch|normal|a1|None").state.value == state


@pytest.mark.parametrize(
    "reason",
    [
        *("PartitionNodeLimit", "PartitionTimeLimit", "MaxMemPerLimit", "AccountNotAllowed", "QOSNotAllowed"),
        *("InvalidAccount", "InvalidQOS", "BadConstraints", "Reservation booked was deleted"),
        *("AssocMaxWallDurationPerJobLimit", "QOSMaxCpuPerNode", "QOSMinGRES"),
        "Job's account not permitted to use this partition (batch allows physics not contest)",
        "Job's QOS not permitted to use this partition (batch denies low including low)",
        "uid 1000 not in group permitted to use this partition (batch). groups allowed: staff",
    ],
)
def test_a_job_that_can_never_start(reason):
    found = status(pending(reason) + RUNNING)
    assert found.state is NativeState.IMPOSSIBLE
    assert reason in found.message


@pytest.mark.parametrize(
    "reason",
    [
        *("AssocGrpCPUMinutesLimit", "AssocGrpBillingMinutes", "QOSGrpGRESMinutes", "AssocGrpWallLimit"),
        *("QOSMaxCpuPerUserLimit", "QOSMaxJobsPerUserLimit", "MaxCpuRunMinsPerUser", "AssocMaxJobsLimit"),
    ],
)
def test_a_limit_is_final_only_if_the_judges_other_jobs_are_not_using_it(reason):
    assert status(pending(reason)).state is NativeState.IMPOSSIBLE
    assert status(pending(reason) + RUNNING).state is NativeState.WAITING


@pytest.mark.parametrize(
    "line",
    [
        *map(pending, ("Priority", "Resources", "PartitionDown", "JobHeldAdmin", "QOSUsageThreshold")),
        *map(pending, ("AssocGrpCPURunMinutesLimit", "QOSGrpNodeRunMinutes", "AssocGrpCpuLimit")),
        *map(pending, ("MaxCpuPerAccount", "Reservation", "ReqNodeNotAvail, Reserved for maintenance")),
        pending("PartitionTimeLimit", partitions="short,long"),
        pending("InvalidAccount", qos="(null)"),
    ],
)
def test_what_time_can_lift_is_waited_for(line):
    assert status(line).state is NativeState.WAITING


def test_a_survey_covers_the_sites_partition(stand_ins):
    survey = stand_ins.cluster_state("slurm", "", sinfo=stand_ins.printing(SINFO))
    states = ["idle", "down", "busy", "drained", "asleep", "down", "idle"]
    assert [node.state for node in survey.nodes] == states
    assert survey.nodes[3].note == "disk | fan"
    sinfo = (
        f'[[ $* =~ --partition=([a-z]+) ]]; {stand_ins.printing(SINFO)} | grep "|${{BASH_REMATCH[1]}}|"; true'
    )
    for queue, message in (("gpu", "gpu is down"), ("short", "no nodes in the partition short")):
        with pytest.raises(SchedulerError, match=message):
            stand_ins.cluster_state("slurm", queue, sinfo=sinfo)


def test_srun_hears_of_no_cpus_per_task_that_would_confine_a_node():
    """Which of these sbatch sets, and srun reads, depends on Slurm's version."""
    given = {"SLURM_CPUS_PER_TASK": "2", "SRUN_CPUS_PER_TASK": "2", "SLURM_TRES_PER_TASK": "cpu:2"}
    lines = Slurm().on_each_node(JobDescription("gc-1", 60, shape=Shape("mpi", 4, 2)), "true")
    script = "\n".join(["srun() { env; }", *lines])
    seen = subprocess.check_output(["bash", "-c", script], env={"PATH": os.defpath, **given}, text=True)
    assert "PATH=" in seen
    assert "PER_TASK" not in seen
