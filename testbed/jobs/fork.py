"""No batch system: a job is a detached process on the front end."""

from collections.abc import Sequence

from testbed.jobs.adapter import CommandOutput, JobDescription, NativeState, SubmitError

# The job's name is its id. It is in the command line, so a reused pid can't be taken for the job.
DETACH = 'setsid bash job.sh "$1" </dev/null >>job.log 2>&1 & echo "$1"'
CANCEL = """\
ps -ww -u "$(id -u)" -o pgid=,args= | while read -r group command; do
  [ "$command" = "bash job.sh $1" ] && kill -s TERM -- "-$group"
done; true"""


class Fork:
    shares_front_end = True

    def directives(self, job: JobDescription) -> list[str]:
        return []

    def submit_command(self, job: JobDescription) -> list[str]:
        return ["sh", "-c", DETACH, "sh", job.name]

    def parse_submit(self, output: CommandOutput) -> str:
        if output.status != 0:
            raise SubmitError(output.stderr.strip(), permanent=False)
        return output.stdout.strip()

    def status_command(self, native_ids: Sequence[str]) -> list[str]:
        return ["sh", "-c", 'ps -ww -u "$(id -u)" -o args=']

    def parse_status(self, output: CommandOutput, native_ids: Sequence[str]) -> dict[str, NativeState]:
        if output.status != 0:
            return dict.fromkeys(native_ids, NativeState.UNKNOWN)
        return {
            name: NativeState.RUNNING if name in output.stdout else NativeState.GONE for name in native_ids
        }

    def cancel_command(self, native_id: str) -> list[str]:
        return ["sh", "-c", CANCEL, "sh", native_id]
