"""No batch system: a job is a detached process on the front end."""

import shlex
from collections.abc import Sequence

from testbed.schedulers import launching
from testbed.schedulers.adapter import (
    Adapter,
    ClusterState,
    CommandOutput,
    JobDescription,
    NativeJob,
    NativeState,
    NativeStatus,
    SessionCommands,
    SessionRequest,
    SubmitError,
)

PID_FILE = "pid"
# The job's name is its id. It is in the command line, so a reused pid can't be taken for the job.
DETACH = 'setsid bash job.sh "$1" </dev/null >>job.log 2>&1 & echo "$1"'
LIST = 'ps -ww -u "$(id -u)" -o args='
FIND = f'all=$({LIST}) || exit; if echo "$all" | grep -qxF "bash job.sh $1"; then echo "$1"; fi'
CANCEL = """\
ps -ww -u "$(id -u)" -o pgid=,args= | while read -r group command; do
  [ "$command" = "bash job.sh $1" ] && kill -s TERM -- "-$group"
done; true"""
# Ends process group $2 after $1 seconds. Waiting for the machine lock is queueing, and isn't counted.
WATCHDOG = """\
left=$1
while [ ! -e progress.json ] && [ $left -gt 0 ]; do sleep 1; left=$((left - 1)); done
while grep -qs '"waiting"' progress.json; do sleep 1; done
sleep $left
echo "It reached its wall time of $1 s."
trap '' TERM; kill -s TERM -- -$2; sleep 10; kill -s KILL -- -$2"""


class Fork(Adapter):
    label = "None: run on the front end (fork)"
    shares_front_end = True

    def directives(self, job: JobDescription) -> list[str]:
        if job.shape.nodes > 1:
            message = f"A site with no batch system has one node, and the job needs {job.shape.nodes}."
            raise SubmitError(message, permanent=True)
        return [
            f"echo $$ >{PID_FILE}",
            "trap 'exit 143' TERM  # Only once the runner has written its result.",
            "trap 'kill -s TERM -- -$$' EXIT",
            f"sh -c {shlex.quote(WATCHDOG)} watchdog {job.wall_seconds} $$ &",
        ]

    def on_each_node(self, job: JobDescription, command: str) -> list[str]:
        return launching.as_node("0", job, command)

    def submit_command(self, job: JobDescription) -> list[str]:
        return ["sh", "-c", DETACH, "sh", job.name]

    def find_command(self, job: JobDescription) -> list[str]:
        return ["sh", "-c", FIND, "sh", job.name]

    def parse_submit(self, output: CommandOutput) -> str:
        if output.status != 0:
            raise SubmitError(output.message, permanent=False)
        return output.stdout.strip()[:100]

    def status_command(self, jobs: Sequence[NativeJob]) -> list[str]:
        return ["sh", "-c", LIST]

    def parse_status(self, output: CommandOutput, jobs: Sequence[NativeJob]) -> list[NativeStatus]:
        if output.status != 0:
            return [NativeStatus(NativeState.UNKNOWN, output.message) for _ in jobs]
        return [
            NativeStatus(NativeState.RUNNING if job.name in output.stdout else NativeState.GONE)
            for job in jobs
        ]

    def cancel_command(self, job: NativeJob) -> list[str]:
        return ["sh", "-c", CANCEL, "sh", job.name]

    def cluster_state_commands(self, queue: str) -> list[list[str]]:
        return []

    def parse_cluster_state(self, outputs: Sequence[CommandOutput], queue: str) -> ClusterState | None:
        return None

    def session_commands(self, job: SessionRequest) -> SessionCommands:
        raise SubmitError("A site with no batch system can't start an interactive job.", permanent=True)
