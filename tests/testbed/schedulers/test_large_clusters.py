"""Generated listings of 5,000 nodes and 100,000 jobs, through the commands that run on a front end."""

import pytest

from testbed.schedulers.adapter import JobDescription, NativeJob, NativeState
from testbed.schedulers.registry import ADAPTERS, render

NODES = range(5000)
SMALL = 100_000  # Bytes. A front end sends at most 2 MB of a command's output.
PBS_QUEUE = "Queue: batch\n    enabled = True\n    started = True\n\n"
PBS_JOBS = ", ".join(f"1234567.head/{cpu}" for cpu in range(128))
PBS_NODE = (
    "n{0}\n     Mom = n{0}.example.org\n     state = job-busy\n     jobs = " + PBS_JOBS + "\n"
    "     resources_available.host = n{0}\n     resources_available.ncpus = 128\n\n"
)
QUEUE_INSTANCE = (
    "<Queue-List>\n<name>{1}@n{0}</name>\n<slots_used>3</slots_used>\n<slots_total>128</slots_total>\n"
    '<load_avg>{0}</load_avg>\n<resource name="exclusive" type="hc">0.000000</resource>\n'
    '<resource name="gpu" type="hc">0</resource>\n</Queue-List>\n'
)
# Odd hosts have four GPUs, and even ones two.
QCONF = """\
case $1$4 in
  -se) echo "complex_values exclusive=true,gpu=$((${2#n} % 2 * 2 + 2))";;
  *'=*') seq -f n%g 0 4999;;
  *=2) seq -f n%g 0 2 4999;;
  *=4) seq -f n%g 1 2 4999;;
esac"""


def programs(stand_ins, scheduler):
    def listing(line, *variants):
        return stand_ins.printing(
            "".join(line.format(node, each) for node in NODES for each in variants or [""])
        )

    if scheduler == "slurm":
        return {"sinfo": listing("n{}|{}|up|NO|mixed|128|256000|(null)|none\n", "batch*", "long", "debug")}
    if scheduler == "pbs":
        return {"qstat": stand_ins.printing(PBS_QUEUE), "pbsnodes": listing(PBS_NODE)}
    if scheduler == "sge":
        return {"qstat": listing(QUEUE_INSTANCE, "short", "long"), "qconf": QCONF}
    return {"condor_status": listing("n{} 128.0 undefined 256000 Unclaimed 128 {}\n", 0, 1)}


@pytest.mark.parametrize("scheduler", ["slurm", "pbs", "sge", "condor"])
def test_every_node_is_known_from_a_small_reply(stand_ins, scheduler):
    nodes = stand_ins.cluster_state(scheduler, "", **programs(stand_ins, scheduler)).nodes
    assert [(node.name, node.state, node.cpus) for node in nodes] == [(f"n{n}", "busy", 128) for n in NODES]
    assert sum(len(output.stdout) for output in stand_ins.outputs) < SMALL
    if scheduler == "sge":
        assert [node.gpus for node in nodes] == [2, 4] * 2500
        assert len(stand_ins.calls) == 8
        assert stand_ins.cluster_state(scheduler, "").nodes == nodes
        assert len(stand_ins.calls) == 9
    else:
        assert len(stand_ins.calls) == (2 if scheduler == "pbs" else 1)


def test_slurms_daemons_are_listed_without_their_padding(stand_ins):
    listing = "".join(f"{f'n{n}':100}{f'10.0.0.{n}':260}{6818:<10}{'idle':40}\n" for n in NODES)
    output = stand_ins.run(ADAPTERS["slurm"].daemons_command("batch"), sinfo=stand_ins.printing(listing))
    assert output.stdout.splitlines() == [f"n{n} 10.0.0.{n} 6818 idle" for n in NODES]
    assert "--partition=batch" in stand_ins.calls[0]


def test_the_judges_other_jobs_are_left_on_the_front_end(stand_ins):
    line = "{}|COMPLETED|1000|1005|0:05|batch|normal|n1|None\n".format
    listing = "".join(map(line, range(100_000))) + "gc-1|PENDING|N/A|N/A|0:00|batch|normal||Priority\n"
    jobs = [NativeJob("gc-1", "7"), NativeJob("gc-2", "8")]
    output = stand_ins.run(ADAPTERS["slurm"].status_command(jobs), squeue=stand_ins.printing(listing))
    states = [status.state for status in ADAPTERS["slurm"].parse_status(output, jobs)]
    assert (states, len(output.stdout.splitlines())) == ([NativeState.WAITING, NativeState.GONE], 2)


@pytest.mark.parametrize(
    ("scheduler", "program", "selection"),
    [
        ("slurm", "squeue", "--user=1234"),
        ("pbs", "qstat", "-f 1 2 3"),
        ("sge", "qstat", "-u 1234"),
        ("condor", "condor_q", "condor_q 1234 "),
    ],
)
def test_one_query_asks_the_server_for_our_jobs_alone(stand_ins, scheduler, program, selection):
    jobs = [NativeJob(f"gc-{n}", str(n)) for n in (1, 2, 3)]
    stand_ins.run(ADAPTERS[scheduler].status_command(jobs), id="echo 1234", **{program: "true"})
    [query] = [call for call in stand_ins.calls if not call.startswith("id ")]
    assert selection in query


@pytest.mark.parametrize("scheduler", ["slurm", "pbs", "sge", "condor"])
def test_a_listing_that_breaks_off_is_a_failure(stand_ins, scheduler):
    broken = dict.fromkeys(("sinfo", "qstat", "pbsnodes", "condor_status"), "echo n1; exit 3")
    [argv] = ADAPTERS[scheduler].cluster_state_commands("")
    assert stand_ins.run(argv, **broken).status == 3


@pytest.mark.parametrize(
    ("scheduler", "words"),
    [("slurm", "--exclusive"), ("pbs", "ncpus=64"), ("sge", "exclusive=true"), ("condor", "TARGET.Cpus >=")],
)
def test_a_job_that_times_nothing_takes_no_whole_node(scheduler, words):
    for exclusive in (True, False):
        made = render(scheduler, JobDescription("gc-1", 60, node_cpus=64, exclusive=exclusive))
        assert (words in made.script + " ".join(made.command)) is exclusive
