"""Slurm. It needs no accounting, and knows a job by its name and owner, never by its id alone."""

import math
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from testbed.schedulers import directives, launching, listings, placements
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
    QueryCosts,
    SchedulerError,
    SessionCommands,
    SessionRequest,
    leading_number,
)

# A login profile's filters would hide our jobs, which would then look lost. With one user, and only then,
# the controller does the filtering.
OWN_JOBS = 'unset "${!SQUEUE_@}"; exec "$@" --user="$(id -u)"'
SQUEUE = ("squeue", "--noheader", "--all")
# With any filter, scancel would fetch every job of the cluster.
CANCEL = 'unset "${!SCANCEL_@}"; ids=$("$@") || exit; [ -z "$ids" ] || scancel --quiet $ids'
JOB_FORMAT = "%j|%T|%S|%e|%M|%P|%q|%N|%r"  # The fields of Listed.
# Keeps the wanted jobs, and one other that has had nodes, which shows that the judge's limits are in use.
# The first line is the time, which stands in for the end of a job that is still running.
WANTED_JOBS = """
BEGIN { FS = OFS = "|"; split(ENVIRON["wanted"], names, ","); for (at in names) is_wanted[names[at]] }
NR == 1 { now = $0; next }
$2 == "RUNNING" { $4 = now }
$1 in is_wanted || ($8 != "" && !others++) { print substr($0, 1, 2000) }"""
SINFO = 'unset "${!SINFO_@}"; sinfo --noheader --Node "$2" "$3"'
NODE_FORMAT = "%N|%P|%a|%h|%T|%c|%m|%G|%E"
# Where the site names no partition, the default one, which has a star, is the only one that matters.
WANTED_NODES = f"""{listings.GROUPS}
BEGIN {{ FS = "|" }}
{{ group($1, substr($0, length($1) + 1, 400)); if ($2 ~ /[*]$/ && ENVIRON["wanted"] == "") has_default = 1 }}
END {{
  for (n = 1; n <= group_count; n++) if (!has_default || groups[n] ~ /^[|][^|]*[*][|]/) print_group(groups[n])
}}"""
TRANSIENT_ERROR = re.compile(
    r"unable to contact|timed out|zero bytes|authentication|munge|temporar|try again|standby|connect"
    r"|communication|I/O error|MaxSubmit|GrpSubmit|inactive or drain|configuration source",
    re.IGNORECASE,
)
# Why a pending job can never start. Slurm's source has the words, in job_state_reason.c and the state_desc
# of partition_mgr.c, node_scheduler.c and reservation.c.
NOT_IN_THIS_PARTITION = re.compile(
    r"Partition(Config|TimeLimit|NodeLimit)|MaxMemPerLimit|(Account|QOS)NotAllowed"
    r"|(Job's \w+ not|uid \d+ not in group) permitted to use this partition.*"
    r"|(QOS|Assoc)(Max\w+Per(Job|Node)\w*|Min\w+)"
)
NOT_ANYWHERE = re.compile(
    r"BadConstraints|DependencyNeverSatisfied|InvalidQOS"
    r"|Reservation(Deleted|Invalid| .* (was deleted|is invalid))"
)
SPENT_ALLOCATION = re.compile(r"(QOS|Assoc)Grp(Wall|\w+(?<!Run)Minutes)(Limit)?")
LIMIT_FOR_EACH_USER = re.compile(r"QOSMax(?!Submit)\w+PerUser(Limit)?|Max\w+RunMinsPerUser|AssocMaxJobsLimit")
# These would hide the job from the portal, multiply it, or let it share its node.
RESERVED_OPTION = r"(?:^|\s)(--(?:array|clusters?|oversubscribe|test-only|wait|wrap)(?![\w-])|-[aMsW])"
GPUS = re.compile(r"gpu((?::[^:,]+)*?)(?::([0-9]{1,6}))?")  # A generic resource: gpu, its type, its count.
JOB_STATES = {
    state: native
    for native, states in {
        NativeState.WAITING: "PENDING CONFIGURING REQUEUED REQUEUE_FED REQUEUE_HOLD RESV_DEL_HOLD EXPEDITING",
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


class Listed(NamedTuple):
    name: str
    state: str
    start: str
    end: str
    used: str
    partitions: str
    qos: str
    nodes: str
    reason: str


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
    query_costs = QueryCosts(status=3, cluster_state=2, daemons=2, cancel=3)
    placement_commands = placements.SLURM_COMMANDS

    def directives(self, job: JobDescription) -> list[str]:
        options = _options(job)
        if job.memory_mb and not any(re.search(r"--mem(-per-\w+)?[=\s]", option) for option in options):
            options.append(f"--mem={job.memory_mb}M")
        return [f"#SBATCH {option}" for option in options]

    def run_once(self, job: JobDescription) -> list[str]:
        return [*super().run_once(job), launching.UNSUSPENDED, launching.NOTE_IF_RESUMED]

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
            *(["--exclusive"] if job.exclusive else []),
            *(f"--{name}={value}" for name, value in chosen.items() if value),
            "job.sh",
        ]

    def trial_command(self, job: JobDescription) -> list[str] | None:
        return ["sbatch", "--test-only", *self.submit_command(job)[1:]]

    def parse_placements(self, listings: Sequence[str]) -> list[placements.Placement]:
        return placements.of_slurm(listings)

    def find_command(self, job: JobDescription) -> list[str]:
        return _own_jobs(*SQUEUE, "--states=all", f"--name={job.name}", "--format=%i")

    def parse_submit(self, output: CommandOutput) -> str:
        return output.job_id(r"^([0-9]{1,20})(;\S+)?$", TRANSIENT_ERROR)

    def status_command(self, jobs: Sequence[NativeJob]) -> list[str]:
        names = ",".join(job.name for job in jobs)
        squeue = shlex.join(_own_jobs(*SQUEUE, "--states=all", f"--format={JOB_FORMAT}"))
        return listings.reduced(f"date +%s && SLURM_TIME_FORMAT=%s {squeue}", WANTED_JOBS, names)

    def parse_status(self, output: CommandOutput, jobs: Sequence[NativeJob]) -> list[NativeStatus]:
        if output.status != 0:
            return [NativeStatus(NativeState.UNKNOWN, output.message) for _ in jobs]
        rows = [Listed(*row) for row in listings.rows(output.stdout, len(Listed._fields))]
        # A job that has just ended counts, since Slurm is slow to renew the reasons of those that wait.
        is_judge_active = any(row.nodes for row in rows)
        listed = {row.name: _status(row, is_judge_active) for row in rows}
        return [listed.get(job.name, NativeStatus(NativeState.GONE)) for job in jobs]

    def cancel_command(self, job: NativeJob) -> list[str]:
        unfinished = _own_jobs(
            *SQUEUE, "--states=PENDING,RUNNING,SUSPENDED", f"--name={job.name}", "--format=%i"
        )
        return ["bash", "--norc", "-c", CANCEL, "bash", *unfinished]

    def cluster_state_commands(self, queue: str) -> list[list[str]]:
        return [listings.reduced(SINFO, WANTED_NODES, queue, _partition(queue), f"--format={NODE_FORMAT}")]

    def parse_cluster_state(self, outputs: Sequence[CommandOutput], queue: str) -> ClusterState | None:
        if outputs[0].status != 0:
            advice = "Check that slurmctld and munged are running, and that sinfo is on the judge's PATH."
            raise SchedulerError(outputs[0].message, advice)
        if not (rows := listings.rows(outputs[0].stdout, 9)):
            raise SchedulerError(
                f"Slurm lists no nodes in the partition {queue}." if queue else "Slurm lists no nodes.",
                "Correct the site's queue. sinfo --summarize lists the partitions.",
            )
        if all(row[2] != "up" for row in rows):
            raise SchedulerError(
                f"The partition {rows[0][1].rstrip('*')[:100]} is {rows[0][2][:20]}.",
                "Bring it back with scontrol update PartitionName=NAME State=UP.",
            )
        for partition, sharing in ((row[1].rstrip("*"), row[3]) for row in rows):
            if sharing.startswith("FORCE") and sharing != "FORCE:1":
                raise SchedulerError(
                    f"The partition {partition[:100]} makes jobs share nodes, so none can be timed.",
                    "OverSubscribe=FORCE overrides --exclusive. Choose another partition, or set it to NO.",
                )
        return ClusterState(listings.in_order(listings.named((row[0], _node(*row[4:])) for row in rows)))

    def daemons_command(self, queue: str) -> list[str] | None:
        columns = "--Format=NodeList:100,NodeAddr:260,Port:10,StateLong:40"
        return listings.reduced(SINFO, "!seen[$1]++ { $1 = $1; print }", queue, _partition(queue), columns)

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
        cancel = shlex.join(self.cancel_command(NativeJob(job.name, "")))
        return SessionCommands(f'exec {shlex.join(argv)} bash "$1"', cancel)


def _own_jobs(*argv: str) -> list[str]:
    return ["bash", "--norc", "-c", OWN_JOBS, "bash", *argv]


def _partition(queue: str) -> str:
    return f"--partition={queue}" if queue else "--all"


def _gres(job: JobDescription) -> str:
    """This overrides the site's own --gres, so it keeps that one's type of GPU and other resources."""
    theirs = re.findall(r"--gres[= ]['\"]?([^\s'\"]+)", re.sub(r" #.*", "", "\n".join(_options(job))))
    items = theirs[-1].split(",") if theirs else []
    others = [item for item in items if not GPUS.fullmatch(item)]
    kind = next((found[1] for item in items if (found := GPUS.fullmatch(item))), "")
    return ",".join([*others, f"gpu{kind}:{job.shape.gpus}"])


def _options(job: JobDescription) -> list[str]:
    for line in job.directives:
        if re.match(r"(#\s?SBATCH )?(--clusters?\b|-M)", directives.tidy(line)):
            advice = "Put export SLURM_CLUSTERS=NAME in the preamble instead, so that queries go there too"
            raise directives.refusal(line, f"names a cluster. {advice}")
    return directives.options(
        job.directives,
        marker=r"SBATCH\b",
        program="sbatch",
        example="--constraint=skylake",
        reserved=RESERVED_OPTION,
    )


def _status(job: Listed, is_judge_active: bool) -> NativeStatus:
    native = JOB_STATES.get(job.state, NativeState.UNKNOWN)
    reported = job.state if job.reason in ("", "None") else f"{job.state} ({job.reason})"
    said = f"Slurm says {reported[:300]}."
    if native is NativeState.WAITING and (advice := _why_never(job, is_judge_active)):
        return NativeStatus(NativeState.IMPOSSIBLE, f"{said} {advice}")
    if _was_resumed(job):
        return NativeStatus(NativeState.INTERRUPTED, "Slurm's times show it suspended and later resumed.")
    return NativeStatus(native, "" if job.state == "RUNNING" else said)


def _why_never(job: Listed, is_judge_active: bool) -> str:
    """What to do about a waiting job that can never start, or an empty string if it can."""
    # A Slurm with no accounting, where jobs have no QOS, says InvalidAccount of jobs that it then starts.
    if NOT_ANYWHERE.fullmatch(job.reason) or (job.reason == "InvalidAccount" and job.qos != "(null)"):
        return "Correct the site's settings."
    if "," in job.partitions:  # The reason is that of one partition, and another may take the job.
        return ""
    if NOT_IN_THIS_PARTITION.fullmatch(job.reason):
        return "Choose another queue, project or QOS, or ask the site's administrator to allow such jobs."
    if is_judge_active:  # The end of its other jobs may free what this one needs.
        return ""
    if SPENT_ALLOCATION.fullmatch(job.reason):
        return "The allocation is spent: ask the site's administrator for more, or choose another project."
    if LIMIT_FOR_EACH_USER.fullmatch(job.reason):
        return "This job alone is over the judge's limit: ask the site's administrator to raise it."
    return ""


def _was_resumed(job: Listed) -> bool:
    """squeue has no field for it, but leaves a suspension out of the time that a job has used."""
    found = re.fullmatch(r"(?:([0-9]{1,6})-)?(?:([0-9]{1,2}):)?([0-9]{1,2}):([0-9]{2})", job.used)
    start, end = leading_number(job.start, 12), leading_number(job.end, 12)
    if not (found and start and JOB_STATES.get(job.state) in (NativeState.RUNNING, NativeState.GONE)):
        return False
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return end - start > ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _node(reported: str, cpus: str, memory: str, gres: str, reason: str) -> Node:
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
    return Node("", state, leading_number(cpus), note, gpus, leading_number(memory, 9))
