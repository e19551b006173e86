"""Sessions on PBS and HTCondor: stand-ins for their commands show what they are asked."""

import subprocess

import pytest

from testbed.interactive import commands

STAND_INS = """
qsub() { cat >&2; echo "qsub $*" >&2; echo 7.server; }
qstat() { printf 'Job Id: 7.server\\n    job_state = R\\n    exec_host = n3/0*2+n4/0\\n'; }
condor_submit() { cat >&2; echo '7.0 - 7.0'; }
exec() { printf '%s|' "$@"; }
"""


@pytest.mark.parametrize(
    ("scheduler", "asked", "entered"),
    [
        ("pbs", "-q short -l select=1:ncpus=2 -N gci-1 -r n -l walltime=90", "-tt|n3|bash|file|"),
        ("torque", "-q short -l nodes=1:ppn=2 -N gci-1 -r n -l walltime=90", "-tt|n3|bash|file|"),
        ("condor", "request_cpus = 2\nbatch_name = gci-1\nqueue\n", "-ssh|ssh -tt|7.0|bash|file|"),
    ],
)
def test_a_job_holds_the_node_and_the_session_enters_it(scheduler, asked, entered):
    request = commands.Request(90, 60, tty=True, cpus=2, queue="short", name="gci-1")
    job = commands.job_plan(scheduler, request, "")["job"]
    argv = ["bash", "-c", STAND_INS + job["start"], "bash", "file"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=60, check=True)
    assert asked in done.stderr
    assert done.stdout.endswith(entered)
    assert "gci-1" in job["cancel"]


@pytest.mark.parametrize(
    ("scheduler", "asked"),
    [
        ("pbs", "qsub -q R7 -l select=1:ncpus=1:host=n3 "),
        ("torque", "qsub -q short -l advres=R7.server -l nodes=n3:ppn=1 "),
    ],
)
def test_a_reservation_and_a_node_are_named_in_each_dialect(scheduler, asked):
    request = commands.Request(90, 60, queue="short", node="n3", reservation="R7.server")
    assert asked in commands.job_plan(scheduler, request, "")["job"]["start"]
