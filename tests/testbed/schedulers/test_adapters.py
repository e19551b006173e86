"""Grid Engine and HTCondor on recorded output, and what all adapters have in common."""

import re
import subprocess
import sys

import pytest

from testbed.schedulers.adapter import (
    CommandOutput,
    JobDescription,
    NativeJob,
    NativeState,
    SchedulerError,
    SubmitError,
)
from testbed.schedulers.registry import ADAPTERS, render
from testbed.schedulers.shapes import TYPES, Shape
from tests.support.recordings import RECORDS, recorded

SGE, CONDOR = ADAPTERS["sge"], ADAPTERS["condor"]


def said(text):
    return CommandOutput(0, text, "")


def status(adapter, output, name="gc-1"):
    return adapter.parse_status(output, [NativeJob(name, "")])[0]


@pytest.mark.parametrize("scheduler", ADAPTERS)
@pytest.mark.parametrize("kind", TYPES)
def test_every_type_gives_a_script_that_bash_can_read(scheduler, kind):
    nodes = 2 if kind in ("multiple", "mpi") and scheduler != "fork" else 1
    made = render(scheduler, JobDescription("gc-1", 90, shape=Shape(kind, nodes * 2, nodes)), 'echo "it\'s"')
    subprocess.run(["bash", "-n"], input=made.script.encode(), check=True)
    assert f"GRIDCHALLENGE_NODE_COUNT={nodes}" in made.script


def test_rendering_needs_no_django():
    check = "import sys, testbed.schedulers.registry; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=RECORDS.parents[2]).returncode == 0


@pytest.mark.parametrize(
    ("scheduler", "options", "message"),
    [
        ("lsf", {}, "no adapter for lsf"),
        ("fork", {"shape": Shape("mpi", 2, 2)}, "has one node"),
        ("slurm", {"shape": Shape("pvm")}, "type pvm"),
        ("sge", {"directives": ("#$ -t 1-9",)}, "uses -t"),
        ("sge", {"directives": ("rm -r x",)}, "not an option of qsub"),
        ("pbs", {"directives": ("#PBS -l mem=1gb,nodes=4",)}, "uses nodes"),
        ("pbs", {"directives": ("-lplace=shared",)}, "uses place"),
        ("condor", {"directives": ("queue 9",)}, "not a submit command"),
        ("condor", {"directives": ("rank = 1 \\",)}, "not a submit command"),
        ("condor", {"directives": ("+RequestCpus = 1",)}, "uses \\+RequestCpus"),
        ("condor", {"reservation": "r1"}, "no reservations"),
    ],
)
def test_what_cannot_be_expressed_is_refused_for_good(scheduler, options, message):
    with pytest.raises(SubmitError, match=message) as refusal:
        render(scheduler, JobDescription("gc-1", 90, **options))
    assert refusal.value.permanent


@pytest.mark.parametrize("scheduler", ["pbs", "sge", "condor"])
@pytest.mark.parametrize(
    "output",
    [CommandOutput(None, "", ""), CommandOutput(1, "", "no"), said("<job_info><queue_info>"), said("[{")],
)
def test_a_broken_listing_never_makes_a_job_look_gone(scheduler, output):
    assert status(ADAPTERS[scheduler], output).state is NativeState.UNKNOWN


@pytest.mark.parametrize(
    ("adapter", "file", "command", "permanent"),
    [
        (SGE, "sge/qmaster-killed.txt", "qsub", False),
        (SGE, "sge/jobs.txt", "qsub -q nope", True),
        (CONDOR, "htcondor/all-daemons-killed.txt", "condor_submit", False),
    ],
)
def test_a_refusal_says_whether_to_try_again(adapter, file, command, permanent):
    with pytest.raises(SubmitError) as refusal:
        adapter.parse_submit(recorded(file, command))
    assert refusal.value.permanent is permanent


@pytest.mark.parametrize(
    ("letters", "state"),
    {
        "qw": "waiting",
        "hqw": "waiting",
        "Eqw": "impossible",
        "t": "running",
        "dr": "gone",
        "s": "interrupted",
        "S": "interrupted",
        "T": "interrupted",
        "z": "unknown",
    }.items(),
)
def test_grid_engines_states(letters, state):
    listing = recorded("sge/jobs.txt", "qstat -xml; qdel").stdout.partition("alice has")[0]
    output = CommandOutput(0, listing.replace(">qw<", f">{letters}<"), "12 can't open output file\n")
    found = status(SGE, output, "STDIN")
    assert found.state.value == state
    assert "can't open output file" in found.message
    assert status(SGE, output, "another").state is NativeState.GONE


def test_grid_engine_takes_the_sites_parallel_environment():
    job = JobDescription(
        "gc-1", 90, directives=("\ufeff#$  -pe one_each 4", "#$ -m n"), shape=Shape("mpi", 6, 3)
    )
    made = render("sge", job)
    assert "-l exclusive=true -pe one_each 3" in " ".join(made.command)
    assert re.findall(r"^#\$.*", made.script, re.MULTILINE) == ["#$ -m n"]


@pytest.mark.parametrize(("file", "state"), [("healthy.txt", "idle"), ("execd-killed.txt", "down")])
def test_grid_engines_survey(stand_ins, file, state):
    listing = recorded(f"sge/{file}", "qstat -f -xml").stdout
    exclusive = '<resource name="exclusive" type="hc">1.000000</resource>\n</Queue-List>'
    qstat = stand_ins.printing(listing.replace("</Queue-List>", exclusive))
    [node] = stand_ins.cluster_state("sge", "", qstat=qstat).nodes
    assert (node.name, node.state, node.cpus) == ("sge", state, 2)
    with pytest.raises(SchedulerError, match="a node to itself") as failure:
        stand_ins.cluster_state("sge", "", qstat=stand_ins.printing(listing))
    assert "qconf -mc" in failure.value.advice


@pytest.mark.parametrize(
    ("shape", "universe"),
    [
        (Shape(), "vanilla"),
        (Shape("multiple", 2), "vanilla"),
        (Shape("multiple", 2, 2), "parallel"),
        (Shape("mpi", 2), "parallel"),
        (Shape("java"), "java"),
    ],
)
def test_htcondors_universes_keep_the_sites_requirements(shape, universe):
    job = JobDescription("gc-1", 90, shape=shape, directives=("Requirements=HasAvx || Old",))
    script = render("condor", job).script
    assert f"#CONDOR universe = {universe}\n" in script
    assert "#CONDOR requirements = (HasAvx || Old) && (TARGET.Cpus >= TARGET.TotalCpus" in script


@pytest.mark.parametrize(
    ("ad", "state"),
    [
        ('"JobStatus": 1', "waiting"),
        ('"JobStatus": 5, "HoldReason": "by user"', "waiting"),
        ('"JobStatus": 5, "HoldReasonCode": 14', "impossible"),
        ('"JobStatus": 1, "NumJobStarts": 1', "interrupted"),
        ('"JobStatus": 2, "NumJobStarts": 1', "running"),
        ('"JobStatus": 2, "TotalSuspensions": 1', "interrupted"),
        ('"JobStatus": 3', "gone"),
        ('"JobStatus": [9]', "unknown"),
    ],
)
def test_htcondors_states(ad, state):
    assert status(CONDOR, said(f'[{{"JobBatchName": "gc-1", {ad}}}]')).state.value == state


def test_htcondors_survey(stand_ins):
    slots = ["a 2.0 0 900 Unclaimed 2 1", "b 2.0 0 900 Unclaimed 2 2", "c 2.0 0 900 Unclaimed 1 1"]
    survey = stand_ins.cluster_state("condor", "", condor_status=stand_ins.printing("\n".join(slots)))
    assert [node.state for node in survey.nodes] == ["busy", "idle", "drained"]
    with pytest.raises(SchedulerError, match="a machine to itself"):
        stand_ins.cluster_state("condor", "", condor_status=f"echo {slots[-1]}")
    for output, message in [
        (recorded("htcondor/daemons-killed.txt", "condor_status -af"), "no machines"),
        (recorded("htcondor/all-daemons-killed.txt", "condor_status"), "communication error"),
    ]:
        with pytest.raises(SchedulerError, match=message):
            CONDOR.parse_cluster_state([output], "")
