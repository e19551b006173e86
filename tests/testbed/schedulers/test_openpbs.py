"""What an OpenPBS 23.06 server printed. Its queue `route` leads to `exec`, which has the node pbs-n1."""

import pytest

from testbed.schedulers.adapter import JobDescription, NativeJob, SchedulerError, SubmitError
from testbed.schedulers.registry import ADAPTERS, render
from testbed.schedulers.shapes import Shape
from tests.support.recordings import recorded

PBS = ADAPTERS["pbs"]
VERSION = recorded("openpbs/routing.txt", "qstat --version").stdout.strip()


def nodes(stand_ins, queue):
    qstat = stand_ins.printing(recorded("openpbs/routing.txt", "qstat -Q -f").stdout)
    pbsnodes = stand_ins.printing(recorded("openpbs/routing.txt", "pbsnodes -a").stdout)
    found = stand_ins.cluster_state("pbs", queue, qstat=qstat, pbsnodes=pbsnodes).nodes
    return [(node.name, node.state, node.cpus, node.gpus) for node in found]


def states(file, *names):
    jobs = [NativeJob(name, "1.pbs") for name in names]
    return PBS.parse_status(recorded(f"openpbs/{file}", "qstat -f"), jobs)


def submit(stand_ins, job, qstat="true"):
    qstat = f'if [ "$1" = --version ]; then echo "{VERSION}"; else {qstat}; fi'
    return PBS.parse_submit(stand_ins.run(PBS.submit_command(job), qstat=qstat, qsub="echo 7.pbs"))


def test_a_queue_has_the_nodes_that_its_jobs_can_reach(stand_ins):
    assert nodes(stand_ins, "route") == [("pbs-n1", "busy", 2, 0)]
    assert nodes(stand_ins, "gpu") == nodes(stand_ins, "workq@pbs") == [("pbs-n2", "busy", 2, 2)]


@pytest.mark.parametrize(
    ("queue", "message", "advice"),
    [
        ("exec", "only from a routing queue", "queue: route."),
        ("bigmem", "no nodes", "pbsnodes"),
        ("short", "no queue short", "workq, exec, route"),
    ],
)
def test_a_queue_that_cannot_be_used(stand_ins, queue, message, advice):
    with pytest.raises(SchedulerError, match=message) as failure:
        nodes(stand_ins, queue)
    assert advice in failure.value.advice


@pytest.mark.parametrize(
    ("name", "state", "words"),
    [
        ("gc-routed", "running", ""),
        ("gc-waits", "waiting", "Not enough free nodes"),
        ("gc-held", "waiting", "held"),
        ("gc-large", "impossible", "ncpus (R: 64 A: 2 T: 2)"),
        ("gc-wide", "impossible", "Not enough total nodes"),
        ("gc-bigmem", "impossible", "Qlist (bigmem != gpu)"),
        ("gc-long", "gone", ""),
    ],
)
def test_one_listing_tells_of_every_job_though_some_have_gone(name, state, words):
    [status] = states("routing.txt", name)
    assert status.state.value == state
    assert words in status.message


def test_an_ended_job_is_told_from_a_dead_server():
    assert [each.state.value for each in states("history.txt", "gc-offline", "gc-done")] == [
        "waiting",
        "gone",
    ]
    assert [each.state.value for each in states("server-killed.txt", "gc-done")] == ["unknown"]


@pytest.mark.parametrize(
    ("file", "command", "message", "permanent"),
    [
        ("refusals.txt", "-q exec", "Access to queue is denied", True),
        ("refusals.txt", "-l model", "-l select=NAME=VALUE", True),
        ("server-killed.txt", "qsub", "cannot connect", False),
    ],
)
def test_refusals(file, command, message, permanent):
    with pytest.raises(SubmitError, match=message) as refusal:
        PBS.parse_submit(recorded(f"openpbs/{file}", command))
    assert refusal.value.permanent is permanent


def test_a_job_that_routing_drops_is_refused_unless_it_has_run(stand_ins):
    job, unknown = JobDescription("gc-1", 7200, queue="route"), "echo qstat: Unknown Job Id 7.pbs >&2"
    with pytest.raises(SubmitError, match="no queue that it is routed to") as refusal:
        submit(stand_ins, job, unknown)
    assert refusal.value.permanent
    (stand_ins.folder / "started").mkdir()
    assert submit(stand_ins, job, unknown) == "7.pbs"


@pytest.mark.parametrize(
    ("directives", "gpus", "chunk", "left"),
    [
        ((), 0, "ncpus=64:mpiprocs=1:mem=3072mb", []),
        (
            ("#PBS -l select=4:ncpus=1:mpiprocs=8:model=milan",),
            0,
            "ncpus=64:mpiprocs=1:mem=3072mb:model=milan",
            [],
        ),
        (
            ("-lngpus=1,pmem=1gb,mem=9gb -m n",),
            0,
            "ncpus=64:mpiprocs=1:mem=9gb:ngpus=1",
            ["-l pmem=1gb -m n"],
        ),
        (("-l select=ncpus=128:ngpus=1",), 4, "ncpus=128:mpiprocs=1:mem=3072mb:ngpus=4", []),
    ],
)
def test_the_sites_node_resources_join_the_chunk(stand_ins, directives, gpus, chunk, left):
    shape = Shape("mpi", 2, 2, gpus=gpus)
    job = JobDescription("gc-1", 60, 3072, directives=directives, shape=shape, node_cpus=64)
    submit(stand_ins, job)
    [qsub] = [call for call in stand_ins.calls if call.startswith("qsub")]
    assert f" -l select=2:{chunk} -l place=scatter:exclhost " in qsub
    assert " -R oe -o localhost:/dev/null " in qsub
    lines = render("pbs", job).script.splitlines()
    assert [line.removeprefix("#PBS ") for line in lines if line.startswith("#PBS")] == left


def test_chunks_of_several_kinds_are_refused():
    with pytest.raises(SubmitError, match="several kinds of chunk"):
        render("pbs", JobDescription("gc-1", 60, directives=("-l select=1:ncpus=2+1:ngpus=1",)))
