"""The command lines that start a session on a site. Pure: the participant's client builds them."""

import base64
import dataclasses
import json
import math
import secrets
import shlex
import zlib
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any

LOAD = "import base64,sys,zlib;exec(zlib.decompress(base64.b64decode(sys.argv[1])))"
# The scripts below get the path of the session's script as $1.
# qsub -I needs a terminal and loses the exit status, so a job holds the node and ssh carries the session.
PBS = """\
job=$(echo 'sleep {seconds}' | {submit}) || exit
echo "Job $job is waiting for a node." >&2
while :; do
  said=$(qstat -f "$job") || exit
  case $said in
    *"job_state = R"*) break;;
    *"job_state = "[CEFH]*) echo "Job $job didn't start." >&2; exit 1;;
  esac
  sleep 2
done
node=$(echo "$said" | sed -n 's|^ *exec_host = \\([^/]*\\).*|\\1|p')
exec ssh -o BatchMode=yes -o LogLevel=ERROR {terminal} "$node" bash "$1"
"""
CONDOR = """\
job=$(printf '%s\\n' {description} | {submit}) || exit
exec condor_ssh_to_job -auto-retry -ssh 'ssh {terminal}' "${{job%% *}}" bash "$1"
"""


@dataclasses.dataclass(frozen=True)
class Request:
    """One node's share, for one session."""

    seconds: float
    wait_seconds: float
    tty: bool = False
    unbuffered: bool = False
    cpus: int = 1
    node: str = ""
    queue: str = ""
    project: str = ""
    qos: str = ""
    reservation: str = ""
    options: Sequence[str] = ()
    name: str = dataclasses.field(default_factory=lambda: f"gci-{secrets.token_hex(5)}")

    @property
    def whole_seconds(self) -> int:
        return math.ceil(self.seconds)


def script(plan: dict[str, Any], python: str, preamble: str) -> str:
    """Bash that carries out a plan of `remote`'s."""
    source = resources.files(__package__).joinpath("remote.py").read_text()
    program = f"{source}\nsys.exit(main(json.loads({json.dumps(plan)!r})))\n"
    packed = base64.b64encode(zlib.compress(program.encode(), 9)).decode()
    lines = "\n".join(preamble.splitlines())
    return (
        "source /etc/profile </dev/null >/dev/null 2>&1\n"
        f"{{ :\n{lines}\n}} </dev/null >&2\n"
        # The site's Python may be in the judge's home.
        f"exec \"$(command -v {shlex.quote(python)} || echo python3)\" -I -S -c '{LOAD}' {packed}\n"
    )


def for_login_shell(bash: str) -> str:
    """One line that sh, csh and fish all read alike."""
    return f"exec bash -c 'eval \"$(echo {base64.b64encode(bash.encode()).decode()} | base64 -d)\"'"


def job_plan(scheduler: str, request: Request, session: str) -> dict[str, Any]:
    """A plan for the front end, which has the script `session` run on a node."""
    start, cancel = SCHEDULERS[scheduler](request)
    job = {"name": request.name, "script": session, "start": start, "cancel": cancel}
    return {"job": job, "seconds": request.wait_seconds + request.seconds}


def _slurm(job: Request) -> tuple[str, str]:
    chosen = {
        "--partition": job.queue,
        "--account": job.project,
        "--qos": job.qos,
        "--reservation": job.reservation,
        "--nodelist": job.node,
    }
    argv = [
        *("srun", *_pairs(chosen), f"--cpus-per-task={job.cpus}", *job.options),
        *(f"--job-name={job.name}", "--nodes=1", "--ntasks=1", "--propagate=NONE"),
        *(f"--time={math.ceil(job.seconds / 60)}", f"--immediate={max(2, math.ceil(job.wait_seconds))}"),
        *(["--pty"] if job.tty else ["--unbuffered"] if job.unbuffered else []),
    ]
    cancel = f'unset "${{!SCANCEL_@}}"; scancel --quiet --user="$(id -u)" --name={job.name}'
    return f'exec {shlex.join(argv)} bash "$1"', cancel


def _grid_engine(job: Request) -> tuple[str, str]:
    chosen = {"-q": job.queue, "-P": job.project, "-ar": job.reservation, "-l": job.node and f"h={job.node}"}
    argv = [
        *("qrsh", *_pairs(chosen), *job.options, "-now", "no", "-N", job.name),
        *("-l", f"h_rt={job.whole_seconds + 10}", "-pty", "yes" if job.tty else "no"),
    ]
    return f'exec {shlex.join(argv)} bash "$1"', f"qdel {job.name}"


def _openpbs(job: Request) -> tuple[str, str]:
    queue = job.reservation.partition(".")[0] or job.queue  # A reservation is a queue.
    chosen = {"-q": queue, "-A": job.project}
    return _qsub(job, chosen, f"select=1:ncpus={job.cpus}{job.node and f':host={job.node}'}")


def _torque(job: Request) -> tuple[str, str]:
    chosen = {
        "-q": job.queue,
        "-A": job.project,
        "-l": job.reservation and f"advres={job.reservation}",
    }
    return _qsub(job, chosen, f"nodes={job.node or 1}:ppn={job.cpus}")


def _qsub(job: Request, chosen: dict[str, str], size: str) -> tuple[str, str]:
    argv = [
        *("qsub", *_pairs(chosen), "-l", size, *job.options),
        *("-N", job.name, "-r", "n", "-l", f"walltime={job.whole_seconds}", "-o", "/dev/null", "-j", "oe"),
    ]
    start = PBS.format(seconds=job.whole_seconds, submit=shlex.join(argv), terminal=_terminal(job))
    return start, f'qselect -u "$(id -un)" -N {job.name} | xargs -r qdel'


def _condor(job: Request) -> tuple[str, str]:
    description = [
        *("executable = /bin/sleep", f"arguments = {job.whole_seconds}", "transfer_executable = false"),
        f"request_cpus = {job.cpus}",
        *([f'requirements = Machine == "{job.node}"'] if job.node else []),
        *([f"accounting_group = {job.project}"] if job.project else []),
        *(*job.options, f"batch_name = {job.name}", "queue"),
    ]
    start = CONDOR.format(
        description=shlex.join(description), submit="condor_submit -terse -", terminal=_terminal(job)
    )
    return start, f"condor_rm -constraint 'JobBatchName == \"{job.name}\"'"


def _pairs(options: dict[str, str]) -> list[str]:
    return [word for name, value in options.items() if value for word in (name, value)]


def _terminal(job: Request) -> str:
    return "-tt" if job.tty else "-T"


SCHEDULERS: dict[str, Callable[[Request], tuple[str, str]]] = {
    "slurm": _slurm,
    "sge": _grid_engine,
    "pbs": _openpbs,
    "torque": _torque,
    "condor": _condor,
}
