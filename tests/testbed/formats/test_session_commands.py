"""Sessions on PBS and HTCondor: stand-ins for their commands show what they are asked."""

import subprocess

import pytest

from testbed.schedulers.adapter import SessionRequest
from testbed.schedulers.registry import ADAPTERS

STAND_INS = """
qsub() { cat >&2; echo "qsub $*" >&2; echo 7.server; }
qstat() {
  [ "$1" = --version ] && echo "$version" && return
  printf 'Job Id: 7.server\\n    job_state = R\\n    exec_host = n3/0*2+n4/0\\n'
}
condor_submit() { cat >&2; echo '7.0 - 7.0'; }
exec() { if [ "$1" = qsub ]; then "$@"; else printf '%s|' "$@"; fi; }
"""
OPEN_PBS, TORQUE = "pbs_version = 23.06.06", "Version: 6.1.3"


def start(commands, version):
    argv = ["bash", "-c", f"version='{version}'{STAND_INS}{commands.start}", "bash", "file"]
    return subprocess.run(argv, capture_output=True, text=True, timeout=60, check=True)


@pytest.mark.parametrize(
    ("scheduler", "version", "asked", "entered"),
    [
        ("pbs", OPEN_PBS, "-q short -l select=1:ncpus=2 -N gci-1 -r n -l walltime=90", "-tt|n3|bash|file|"),
        ("pbs", TORQUE, "-q short -l nodes=1:ppn=2 -N gci-1 -r n -l walltime=90", "-tt|n3|bash|file|"),
        ("condor", "", "request_cpus = 2\nbatch_name = gci-1\nqueue\n", "-ssh|ssh -tt|7.0|bash|file|"),
    ],
)
def test_a_job_holds_the_node_and_the_session_enters_it(scheduler, version, asked, entered):
    request = SessionRequest(90, 60, tty=True, cpus=2, queue="short", name="gci-1")
    commands = ADAPTERS[scheduler].session_commands(request)
    done = start(commands, version)
    assert asked in done.stderr
    assert done.stdout.endswith(entered)
    assert "gci-1" in commands.cancel


@pytest.mark.parametrize(
    ("version", "asked"),
    [
        (OPEN_PBS, "qsub -q R7 -l select=1:ncpus=1:host=n3 "),
        (TORQUE, "qsub -q short -l advres=R7.server -l nodes=n3:ppn=1 "),
    ],
)
def test_a_reservation_and_a_node_are_named_in_each_dialect(version, asked):
    request = SessionRequest(90, 60, queue="short", node="n3", reservation="R7.server")
    assert asked in start(ADAPTERS["pbs"].session_commands(request), version).stderr
