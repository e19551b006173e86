"""Slurm. It needs no accounting, and knows a job by its name and owner, never by its id alone."""

import math
import re
import shlex
from collections.abc import Sequence

from testbed.schedulers import directives, launching
from testbed.schedulers.adapter import (
    Adapter,
    ClusterState,
    CommandOutput,
    JobDescription,
    NativeJob,
    NativeState,
    NativeStatus,
    Node,
    NodeState,
    SchedulerError,
    SessionCommands,
    SessionRequest,
    leading_number,
)

# A login profile's filters would hide our jobs, which would then look lost.
OWN_JOBS = (
    "unset SQUEUE_ACCOUNT SQUEUE_PARTITION SQUEUE_QOS SCANCEL_ACCOUNT SCANCEL_INTERACTIVE "
    'SCANCEL_PARTITION SCANCEL_QOS SCANCEL_STATE; exec "$@" --user="$(id -u)"'
)
# Strips the id from lines of `ID NAME|STATE|REASON`. squeue doesn't show that a job was suspended and then
# resumed, so scontrol is asked too. For such a job a second line is printed, which overrules the first.
WITH_SUSPENSIONS = """\
unset SLURM_TIME_FORMAT; listing=$("$@") || exit
printf '%s\\n' "$listing" | while read -r id row; do
  printf '%s\\n' "$row"
  case $row in ""|*"|PENDING|"*|*"|SUSPENDED|"*) continue;; esac
  if scontrol show job "$id" </dev/null | grep -q '^ *SuspendTime=[0-9]'; then
    echo "${row%%|*}|SUSPENDED|and later resumed"
  fi
done"""
SQUEUE = ("squeue", "--noheader", "--all", "--states=all")
TRANSIENT_ERROR = re.compile(
    r"unable to contact|timed out|zero bytes|authentication|munge|temporar|try again|standby|connect"
    r"|communication|I/O error|MaxSubmit|GrpSubmit|inactive or drain|configuration source",
    re.IGNORECASE,
)
NEVER_STARTS = re.compile(
    r"PartitionConfig|PartitionTimeLimit|BadConstraints|DependencyNeverSatisfied"
    r"|(QOS|Assoc)(Max\w+Per(Job|Node)\w*|Min\w+)"
)
# These would hide the job from the portal, multiply it, or let it share its node.
RESERVED_OPTION = r"(?:^|\s)(--(?:array|clusters?|oversubscribe|test-only|wait|wrap)(?![\w-])|-[aMsW])"
GPUS = re.compile(r"gpu((?::[^:,]+)*?)(?::([0-9]{1,6}))?")  # A generic resource: gpu, its type, its count.
JOB_STATES = {
    state: native
    for native, states in {
        NativeState.WAITING: "PENDING CONFIGURING REQUEUED REQUEUE_FED REQUEUE_HOLD RESV_DEL_HOLD",
        NativeState.RUNNING: "RUNNING RESIZING SIGNALING STAGE_OUT",
        NativeState.INTERRUPTED: "SUSPENDED STOPPED",
        # A job on a dead node stays COMPLETING until the node returns.
        NativeState.GONE: "BOOT_FAIL CANCELLED COMPLETED COMPLETING DEADLINE FAILED NODE_FAIL "
        "OUT_OF_MEMORY PREEMPTED REVOKED SPECIAL_EXIT TIMEOUT",
    }.items()
    for state in states.split()
}
NODE_STATES: dict[NodeState, tuple[str, ...]] = {
    "idle": ("idle", "planned"),
    "busy": ("alloc", "mix", "completing", "reserved", "perfctrs", "blocked"),
    "drained": ("drain", "maint", "reboot", "future"),
    "down": ("down", "fail", "inval", "unknown"),
    "asleep": ("power",),
}


class Slurm(Adapter):
    label = "Slurm"
    has_reservations = agent_makes_reservations = True
    detect_command = ("sinfo", "--noheader", "--all", "--format=%R")
    config_paths = (
        *("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf"),
        *("/run/slurm/conf", "/run/munge/munge.socket.2"),
    )
    submit_program = "sbatch"
    job_variables = ("SLURM_",)

    def directives(self, job: JobDescription) -> list[str]:
        options = _options(job)
        if job.memory_mb and not any(re.search(r"--mem(-per-\w+)?[=\s]", option) for option in options):
            options.append(f"--mem={job.memory_mb}M")
        return [f"#SBATCH {option}" for option in options]

    def on_each_node(self, job: JobDescription, command: str) -> list[str]:
        if (nodes := job.shape.nodes) == 1:
            return launching.as_node("0", job, command)
        copy = shlex.quote("\n".join(launching.as_node('"$SLURM_PROCID"', job, command)))
        return [
            "# So that each copy gets its whole node.",
            "unset SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK",
            f"srun --nodes={nodes} --ntasks={nodes} --ntasks-per-node=1 --mpi=none --cpu-bind=none "
            f"--export=ALL --kill-on-bad-exit=0 --wait=0 bash -c {copy}",
            "exit $?",
        ]

    def submit_command(self, job: JobDescription) -> list[str]:
        # The command line wins over both the site's directives and SBATCH_ variables.
        chosen = {
            "partition": job.queue,
            "account": job.project,
            "qos": job.qos,
            "reservation": job.reservation,
        }
        nodes, cpus = job.shape.nodes, job.shape.per_node
        return [
            *("sbatch", "--parsable", f"--job-name={job.name}", f"--time={math.ceil(job.wall_seconds / 60)}"),
            *(f"--nodes={nodes}", f"--ntasks={nodes}", "--no-requeue", "--propagate=NONE"),
            *([f"--cpus-per-task={cpus}"] if cpus > 1 else []),
            *([f"--gres={_gres(job)}"] if job.shape.gpus else []),
            *("--chdir=.", "--output=job.log", "--error=job.log"),
            "--exclusive",
            *(f"--{name}={value}" for name, value in chosen.items() if value),
            "job.sh",
        ]

    def find_command(self, job: JobDescription) -> list[str]:
        return _own_jobs(*SQUEUE, f"--name={job.name}", "--format=%i")

    def parse_submit(self, output: CommandOutput) -> str:
        return output.job_id(r"^([0-9]{1,20})(;\S+)?$", TRANSIENT_ERROR)

    def status_command(self, jobs: Sequence[NativeJob]) -> list[str]:
        names = ",".join(job.name for job in jobs)
        listing = _own_jobs(*SQUEUE, f"--name={names}", "--format=%i %j|%T|%r")
        return ["sh", "-c", WITH_SUSPENSIONS, "sh", *listing]

    def parse_status(self, output: CommandOutput, jobs: Sequence[NativeJob]) -> list[NativeStatus]:
        if output.status != 0:
            return [NativeStatus(NativeState.UNKNOWN, output.message) for _ in jobs]
        listed = {name: _status(state, reason) for name, state, reason in _rows(output, 3)}
        return [listed.get(job.name, NativeStatus(NativeState.GONE)) for job in jobs]

    def cancel_command(self, job: NativeJob) -> list[str]:
        return _own_jobs("scancel", "--quiet", f"--name={job.name}")

    def cluster_state_commands(self, queue: str) -> list[list[str]]:
        return [
            ["sinfo", "--noheader", "--all", "--Node", "--format=%N|%P|%a|%T|%c|%E"],
            ["squeue", "--noheader", "--all", "--states=PENDING,RUNNING", "--format=%t|%P"],
            ["sinfo", "--noheader", "--all", "--Node", "--format=%R|%h|%N|%m|%G"],
        ]

    def parse_cluster_state(self, outputs: Sequence[CommandOutput], queue: str) -> ClusterState | None:
        for output in outputs:
            if output.status != 0:
                advice = "Check that slurmctld and munged are running, and that sinfo is on the judge's PATH."
                raise SchedulerError(output.message, advice)
        rows = _rows(outputs[0], 6)
        everywhere = {row[1].rstrip("*") for row in rows}
        default = {row[1].rstrip("*") for row in rows if row[1].endswith("*")}
        wanted = set(queue.split(",")) if queue else default or everywhere
        rows = [row for row in rows if row[1].rstrip("*") in wanted]
        if not rows:
            raise SchedulerError(
                f"Slurm lists no nodes in the partition {queue}." if queue else "Slurm lists no nodes.",
                f"Correct the site's queue. Slurm has: {', '.join(sorted(everywhere))[:300] or 'none'}.",
            )
        if all(row[2] != "up" for row in rows):
            raise SchedulerError(
                f"The partition {rows[0][1].rstrip('*')[:100]} is {rows[0][2][:20]}.",
                "Bring it back with scontrol update PartitionName=NAME State=UP.",
            )
        offers = [row for output in outputs[2:] for row in _rows(output, 5)]
        for partition, sharing, *_ in offers:
            if partition in wanted and sharing.startswith("FORCE") and sharing != "FORCE:1":
                raise SchedulerError(
                    f"The partition {partition[:100]} makes jobs share nodes, so none can be timed.",
                    "OverSubscribe=FORCE overrides --exclusive. Choose another partition, or set it to NO.",
                )
        offered = {name: (memory, gres) for _, _, name, memory, gres in offers}
        nodes = {row[0]: _node(row[0], *row[3:], *offered.get(row[0], ())) for row in rows}
        states = [state for state, places in _rows(outputs[1], 2) if wanted & set(places.split(","))]
        return ClusterState(list(nodes.values()), waiting=states.count("PD"), running=states.count("R"))

    def daemons_command(self, queue: str) -> list[str] | None:
        columns = "--Format=NodeList:100,NodeAddr:260,Port:10,StateLong:40"
        return ["sinfo", "--noheader", "--Node", columns, *([f"--partition={queue}"] if queue else [])]

    def session_commands(self, job: SessionRequest) -> SessionCommands:
        chosen = {
            "--partition": job.queue,
            "--account": job.project,
            "--qos": job.qos,
            "--reservation": job.reservation,
            "--nodelist": job.node,
            "--gres": f"gpu:{job.gpus}" if job.gpus else "",
        }
        argv = [
            *("srun", *directives.pairs(chosen), f"--cpus-per-task={job.cpus}", *job.options),
            *(f"--job-name={job.name}", "--nodes=1", "--ntasks=1", "--propagate=NONE"),
            *(f"--time={math.ceil(job.seconds / 60)}", f"--immediate={max(2, math.ceil(job.wait_seconds))}"),
            *(["--pty"] if job.tty else ["--unbuffered"] if job.unbuffered else []),
        ]
        cancel = f'unset "${{!SCANCEL_@}}"; scancel --quiet --user="$(id -u)" --name={job.name}'
        return SessionCommands(f'exec {shlex.join(argv)} bash "$1"', cancel)


def _own_jobs(*argv: str) -> list[str]:
    return ["sh", "-c", OWN_JOBS, "sh", *argv]


def _gres(job: JobDescription) -> str:
    """This overrides the site's own --gres, so it keeps that one's type of GPU and other resources."""
    theirs = re.findall(r"--gres[= ]['\"]?([^\s'\"]+)", re.sub(r" #.*", "", "\n".join(_options(job))))
    items = theirs[-1].split(",") if theirs else []
    others = [item for item in items if not GPUS.fullmatch(item)]
    kind = next((found[1] for item in items if (found := GPUS.fullmatch(item))), "")
    return ",".join([*others, f"gpu{kind}:{job.shape.gpus}"])


def _options(job: JobDescription) -> list[str]:
    return directives.options(
        job.directives,
        marker=r"SBATCH\b",
        program="sbatch",
        example="--constraint=skylake",
        reserved=RESERVED_OPTION,
    )


def _rows(output: CommandOutput, width: int) -> list[list[str]]:
    rows = ([cell.strip() for cell in line.split("|", width - 1)] for line in output.stdout.splitlines())
    return [row for row in rows if len(row) == width]


def _status(state: str, reason: str) -> NativeStatus:
    native = JOB_STATES.get(state, NativeState.UNKNOWN)
    if state == "PENDING" and NEVER_STARTS.fullmatch(reason):
        native = NativeState.IMPOSSIBLE
    reported = state if reason in ("", "None") else f"{state} ({reason})"
    return NativeStatus(native, "" if state == "RUNNING" else f"Slurm says {reported[:300]}.")


def _node(name: str, reported: str, cpus: str, reason: str, memory: str = "", gres: str = "") -> Node:
    state: NodeState = next(
        (ours for ours, words in NODE_STATES.items() if reported.startswith(words)), "unknown"
    )
    if state in ("idle", "busy") and "*" in reported:
        state, reason = "down", "Not responding"
    elif state in ("idle", "busy") and re.search("[~#%!]", reported):  # Powered up when a job needs it.
        state = "asleep"
    items = re.sub(r"\(.*?\)", "", gres[:1000]).split(",")  # Without the sockets that each is near.
    gpus = sum(int(found[2] or 1) for item in items if (found := GPUS.fullmatch(item)))
    note = "" if reason == "none" else reason[:200]
    return Node(name[:100], state, leading_number(cpus), note, gpus, leading_number(memory, 9))
