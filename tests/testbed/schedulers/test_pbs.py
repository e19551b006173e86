"""Both families of PBS, with stand-ins for their commands whose output follows the documented formats."""

import dataclasses
import os
import re
import subprocess

import pytest

from testbed.jobs import scripts
from testbed.models import Job
from testbed.schedulers.adapter import CommandOutput, JobDescription, NativeJob, SchedulerError, SubmitError
from testbed.schedulers.registry import ADAPTERS, render
from testbed.schedulers.shapes import Shape
from tests.support.sites import rig

PBS = ADAPTERS["pbs"]
TORQUE, OPEN_PBS = "Version: 6.1.2", "pbs_version = 22.05.11"
JOB = "Job Id: 7.head\n    Job_Name = gc-1\n    job_state = {}\n    comment = {}\n    queue = batch\n\n"
NODES = """\
n1
     state = free
     np = 28
     ntype = cluster
     jobs = 0-13/307.head,14-20/308.head

n2
     state = down,job-exclusive
     np = 8

n3
     Mom = n3.example.org
     state = offline
     pcpus = 16
     comment = new disk

n4
     state = free
     pcpus = 16
     queue = gpu

n5
     state = free
     pcpus = 16
"""
QUEUE = """\
Queue: batch
    queue_type = Execution
    state_count = Transit:0 Queued:48 Held:248 Waiting:0 Runn
\ting:34 Exiting:0 Begun:0
    enabled = True
    started = {}
"""


def said(text):
    return CommandOutput(0, text, "")


@pytest.fixture
def run(tmp_path):
    def run(argv, **programs):
        for name, text in programs.items():
            (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
            (tmp_path / name).chmod(0o755)
        environment = {
            "PATH": f"{tmp_path}:{os.defpath}",
            "PBS_O_WORKDIR": str(tmp_path),
            "PBS_NODEFILE": str(tmp_path / "nodes"),
            "PBS_JOBID": "7.head",
        }
        done = subprocess.run(argv, env=environment, cwd="/", capture_output=True, text=True, timeout=120)
        return CommandOutput(done.returncode, done.stdout, done.stderr)

    return run


@pytest.mark.parametrize(
    ("version", "wanted"),
    [
        (TORQUE, "-l nodes=2:ppn=3 -n -l naccesspolicy=singlejob -l advres=R12.head -q batch job.sh"),
        (OPEN_PBS, "-l select=2:ncpus=3:mpiprocs=1:mem=3072mb -l place=scatter:exclhost -q R12 job.sh"),
    ],
)
def test_each_family_is_asked_in_its_own_words(run, version, wanted):
    job = JobDescription("gc-1", 3725, 3072, queue="batch", reservation="R12.head", shape=Shape("mpi", 5, 2))
    output = run(PBS.submit_command(job), qstat=f"echo '{version}'", qsub='echo "$*" >&2; echo 7.head')
    assert PBS.parse_submit(output) == "7.head"
    assert output.stderr.endswith(f"-l walltime=01:02:05 {wanted}\n")


@pytest.mark.parametrize(("version", "word"), [(TORQUE, "ppn"), (OPEN_PBS, "ncpus")])
@pytest.mark.parametrize(("recorded", "cpus"), [(None, 32), (128, 128), (64, 32)])
def test_a_job_asks_for_all_of_a_nodes_cpus(db, run, version, word, recorded, cpus):
    listing = "".join(
        f"n{at}\n  state = free\n  pcpus = {2 * size}\n  resources_available.ncpus = {size}\n"
        for at, size in enumerate([4, 32, 32, 128])
    )
    site = rig.record(scheduler="pbs", cpus_per_node=recorded)
    survey = PBS.parse_cluster_state([said(QUEUE.format(True) + listing)], "")
    site.health.nodes = [dataclasses.asdict(node) for node in survey.nodes]
    job = scripts.describe(Job(site=site, wall_seconds=60))
    output = run(PBS.submit_command(job), qstat=f"echo '{version}'", qsub='echo "$*"')
    assert re.search(f":{word}=([0-9]+)", output.stdout)[1] == str(cpus)


@pytest.mark.parametrize(
    ("message", "permanent"),
    [
        ("qsub: cannot connect to server head (errno=111) Connection refused", False),
        ("qsub: would exceed queue generic's per-user limit", False),
        ("qsub: Unknown queue", True),
    ],
)
def test_refusals(message, permanent):
    with pytest.raises(SubmitError, match="qsub") as refusal:
        PBS.parse_submit(CommandOutput(1, "", message))
    assert refusal.value.permanent is permanent


@pytest.mark.parametrize(
    ("letter", "comment", "state"),
    [
        ("Q", "Not Running: Job is requesting an exclusive node and node is in use", "waiting"),
        ("Q", "Can Never R\n\tun: Insufficient amount of resource: ncpus", "impossible"),
        ("H", "", "waiting"),
        ("R", "", "running"),
        ("S", "", "interrupted"),
        ("C", "", "gone"),
        ("M", "", "unknown"),
    ],
)
def test_states(letter, comment, state):
    found = PBS.parse_status(
        said(JOB.format(letter, comment)), [NativeJob("gc-1", ""), NativeJob("gc-2", "")]
    )
    assert [each.state.value for each in found] == [state, "gone"]


@pytest.mark.parametrize(("qselect", "state", "status"), [("true", "gone", 0), ("exit 1", "unknown", 1)])
def test_an_empty_queue_is_told_from_a_dead_server(run, qselect, state, status):
    job = NativeJob("gc-1", "")
    output = run(PBS.status_command([job]), qselect=qselect, qstat="exit 9", qdel="exit 9")
    assert PBS.parse_status(output, [job])[0].state.value == state
    assert run(PBS.cancel_command(job)).status == status


@pytest.mark.parametrize(("letter", "deleted"), [*((letter, "7.head\n") for letter in "QHRSU"), ("C", "")])
def test_cancel_deletes_a_job_that_has_not_ended(run, letter, deleted):
    torque_qselect = '[[ "$*" =~ -s\\ [CEHQRTW]*[^CEHQRTW\\ ] ]] && exit 2; echo 7.head'
    cancel, qstat = PBS.cancel_command(NativeJob("gc-1", "")), f"echo '{JOB.format(letter, '')}'"
    output = run(cancel, qselect=torque_qselect, qstat=qstat, qdel='echo "$@"')
    assert (output.status, output.stdout) == (0, deleted)
    assert run(cancel, qdel="exit 9").status == (9 if deleted else 0)


def test_survey(stand_ins):
    def survey(nodes, started):
        qstat, pbsnodes = stand_ins.printing(QUEUE.format(started)), stand_ins.printing(nodes)
        return stand_ins.cluster_state("pbs", "batch", qstat=qstat, pbsnodes=pbsnodes)

    assert [(node.name, node.state, node.cpus) for node in survey(NODES, True).nodes] == [
        ("n1", "busy", 28),
        ("n2", "down", 8),
        ("n3", "drained", 16),
        ("n5", "idle", 16),
    ]
    with pytest.raises(SchedulerError, match="n5 ignores"):
        survey(f"{NODES}     sharing = ignore_excl\n", True)
    with pytest.raises(SchedulerError, match="disabled or stopped"):
        survey(NODES, False)


@pytest.mark.parametrize(
    ("nodes", "jobs", "log"),
    [
        ("a a b b", "0-1/7.head", {"0 kept", "1 kept", "line 2"}),
        ("a a b b", "0/7.head,1/77.head", {"The job has to share a, so it can't be timed."}),
        ("a a a a", "0-3/7.head", {"The job asked for 2 nodes, and was given: 0"}),
    ],
)
def test_the_script_runs_on_each_node_or_on_none(run, tmp_path, nodes, jobs, log):
    job = JobDescription("gc-1", 60, shape=Shape("mpi", 4, 2))
    made = render("pbs", job, 'echo "$GRIDCHALLENGE_NODE_INDEX $WORD"', ["export WORD=kept"])
    (tmp_path / "job.sh").write_text(made.script)
    (tmp_path / "nodes").write_text(nodes.replace(" ", "\n") + "\n")
    run(
        ["bash", tmp_path / "job.sh"],
        qstat=f"echo '{TORQUE}'",
        pbsnodes=f"echo '     jobs = {jobs}'",
        pbsdsh='echo "line $2"; shift 3; cd /; exec env -i "$@"',
    )
    assert set((tmp_path / "job.log").read_text().splitlines()) == log
