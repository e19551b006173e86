"""PBS: Torque, and OpenPBS or PBS Professional. Written from their manuals; it hasn't met a live server."""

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

# Torque and OpenPBS request nodes in different syntax. Only OpenPBS prints pbs_version in its version.
SUBMIT = """\
version=$(qstat --version 2>&1) || {{ echo "Cannot connect to PBS: $version" >&2; exit 1; }}
case $version in
  *pbs_version*) exec {open_pbs};;
  *) exec {torque};;
esac"""
# qsub -I needs a terminal and loses the exit status, so a sleeping job takes the node, and ssh enters it.
SESSION = """\
submit() {{
{submit}
}}
job=$(echo 'sleep {seconds}' | submit) || exit
echo "Job $job is waiting for a node." >&2
while :; do
  status=$(qstat -f "$job") || exit
  case $status in
    *"job_state = R"*) break;;
    *"job_state = "[CEFH]*) echo "Job $job didn't start." >&2; exit 1;;
  esac
  sleep 2
done
node=$(echo "$status" | sed -n 's|^ *exec_host = \\([^/]*\\).*|\\1|p')
exec ssh -o BatchMode=yes -o LogLevel=ERROR {terminal} "$node" bash "$1"
"""
OURS = 'qselect -u "$(id -un)"'
FIND = f'{OURS} -N "$1"'
# Torque's qstat -f ignores -u. If a job ends between the two commands, this poll fails and the next works.
STATUS = f'ids=$({OURS}) || exit; [ -z "$ids" ] || qstat -f $ids'
# qdel fails on a job that has ended. qselect -s can't filter those out: Torque refuses the state S there.
CANCEL = (
    f"ids=$({FIND}) || exit; "
    """for id in $ids; do qstat -f "$id" | grep -q '^ *job_state = [CEFX]' || qdel "$id" || exit; done"""
)
# Torque's server only passes the request for whole nodes on, and its scheduler may ignore it.
REFUSE_TO_SHARE = """\
if ! qstat --version 2>&1 | grep -q pbs_version; then
  for host in $(sort -u "$PBS_NODEFILE"); do
    about=$(pbsnodes "$host") || { echo "Can't tell whether the job has $host to itself."; exit 1; }
    others=$(printf '%s\\n' "$about" | sed -n 's/^ *jobs = //p' | grep -o '/[0-9]*' | grep -vx "/${PBS_JOBID%%.*}")
    [ -z "$others" ] || { echo "The job has to share $host, so it can't be timed."; exit 1; }
  done
fi"""  # noqa: E501
TRANSIENT_ERROR = re.compile(
    r"cannot connect|connection refused|communication|timed? ?out|trqauthd|munge|end of file|try again"
    r"|not enabled|maximum number of jobs|would exceed .*limit|server .*shutting down",
    re.IGNORECASE,
)
# These would hide the job from the portal, multiply it, or choose its nodes.
RESERVED_OPTION = (
    r"(?:^|[\s,]|-l)(-[tJIzdw](?![A-Za-z])|(?:nodes|select|place|procs|naccesspolicy|block)(?==))"
)
JOB_STATES = {
    letter: native
    for native, letters in {
        NativeState.WAITING: "QHWT",
        NativeState.RUNNING: "RE",
        NativeState.INTERRUPTED: "SU",
        NativeState.GONE: "CFX",
    }.items()
    for letter in letters
}
# The first row that has one of a node's states decides.
NODE_STATES: dict[NodeState, str] = {
    "drained": "offline maintenance",
    "down": "down stale unresolvable state-unknown",
    "asleep": "sleep",
    "busy": "job-exclusive job-busy job-sharing busy reserve resv-exclusive provisioning wait-provisioning",
    "idle": "free time-shared",
}
Record = dict[str, str]


class Pbs(Adapter):
    label = "PBS: Torque or OpenPBS (hasn't met a live server)"
    setup_note = "PBS support was written from its manuals and hasn't met a live server."
    has_reservations = True
    detect_command = ("pbsnodes", "-a")
    config_paths = ("/etc/pbs.conf", "/var/spool/torque/server_name")
    submit_program = "qsub"
    job_variables = ("PBS_",)
    cluster_state_queries = 2

    def directives(self, job: JobDescription) -> list[str]:
        options = directives.options(
            job.directives, marker=r"PBS\b", program="qsub", example="-m n", reserved=RESERVED_OPTION
        )
        # PBS starts a job in the home folder, and hands over its output only when it has ended.
        return [
            *(f"#PBS {option}" for option in options),
            'cd "$PBS_O_WORKDIR" || exit',
            "exec >>job.log 2>&1",
        ]

    def run_once(self, job: JobDescription) -> list[str]:
        return [*super().run_once(job), launching.END_IF_RESUMED]

    def on_each_node(self, job: JobDescription, command: str) -> list[str]:
        # pbsdsh knows a node by its line in the node file, counted from 0.
        hosts = "awk '!seen[$1]++ { print NR - 1 }' \"$PBS_NODEFILE\""
        copies = launching.on_listed_hosts(job, command, hosts, 'pbsdsh -n "$host" --')
        return [REFUSE_TO_SHARE, *copies] if job.exclusive else copies

    def submit_command(self, job: JobDescription) -> list[str]:
        hours, seconds = divmod(job.wall_seconds, 3600)
        common = [
            *("qsub", "-N", job.name, "-S", "/bin/bash", "-r", "n", "-j", "oe", "-o", "/dev/null"),
            *("-l", f"walltime={hours:02}:{seconds // 60:02}:{seconds % 60:02}"),
            *(["-A", job.project] if job.project else []),
        ]
        open_pbs, torque = (shlex.join([*common, *each(job), "job.sh"]) for each in (_open_pbs, _torque))
        return ["sh", "-c", SUBMIT.format(open_pbs=open_pbs, torque=torque)]

    def find_command(self, job: JobDescription) -> list[str]:
        return ["sh", "-c", FIND, "sh", job.name]

    def parse_submit(self, output: CommandOutput) -> str:
        return output.job_id(r"^([0-9]{1,20}(\.[\w.-]+)?)$", TRANSIENT_ERROR)

    def status_command(self, jobs: Sequence[NativeJob]) -> list[str]:
        return ["sh", "-c", STATUS]

    def parse_status(self, output: CommandOutput, jobs: Sequence[NativeJob]) -> list[NativeStatus]:
        records = _records(output.stdout).values()
        if output.status != 0 or (output.stdout.strip() and not any("Job_Name" in each for each in records)):
            return [NativeStatus(NativeState.UNKNOWN, output.message) for _ in jobs]
        listed = {record.get("Job_Name"): _status(record) for record in records}
        return [listed.get(job.name, NativeStatus(NativeState.GONE)) for job in jobs]

    def cancel_command(self, job: NativeJob) -> list[str]:
        return ["sh", "-c", CANCEL, "sh", job.name]

    def cluster_state_commands(self, queue: str) -> list[list[str]]:
        return [["pbsnodes", "-a"], ["qstat", "-Q", "-f", *([queue] if queue else [])]]

    def parse_cluster_state(self, outputs: Sequence[CommandOutput], queue: str) -> ClusterState | None:
        for output in outputs:
            if output.status != 0:
                advice = (
                    "Check that pbs_server is running, the queue exists, and qstat is on the judge's PATH."
                )
                raise SchedulerError(output.message, advice)
        queues = _records(outputs[1].stdout).values()
        if not any(each.get("enabled") == each.get("started") == "True" for each in queues):
            raise SchedulerError(
                f"The queue {queue} is disabled or stopped."
                if queue
                else "Every queue is disabled or stopped.",
                "Bring it back with qenable NAME and qstart NAME.",
            )
        name = queue.partition("@")[0]
        ours = {
            node: record
            for node, record in _records(outputs[0].stdout).items()
            if "state" in record and (not name or record.get("queue", name) == name)
        }
        if shared := [node for node, record in ours.items() if record.get("sharing") == "ignore_excl"]:
            raise SchedulerError(
                f"The node {shared[0][:100]} ignores a job's request to have it alone, so none can be timed.",
                "Change its sharing from ignore_excl, or choose a queue that doesn't have it.",
            )
        nodes = [_node(node, record) for node, record in ours.items()]
        if not nodes:
            raise SchedulerError("PBS lists no nodes for the site's queue.", "Compare it with pbsnodes -a.")
        counts = " ".join(each.get("state_count", "") for each in queues)
        waiting, running = (
            sum(map(int, re.findall(rf"\b{state}:([0-9]{{1,9}})", counts))) for state in ("Queued", "Running")
        )
        return ClusterState(nodes, waiting, running)

    def session_commands(self, job: SessionRequest) -> SessionCommands:
        def qsub(queue: str, *resources: str) -> str:
            argv = [
                *("qsub", *directives.pairs({"-q": queue, "-A": job.project})),
                *(word for resource in resources if resource for word in ("-l", resource)),
                *(*job.options, "-N", job.name, "-r", "n", "-l", f"walltime={job.whole_seconds}"),
                *("-o", "/dev/null", "-j", "oe"),
            ]
            return shlex.join(argv)

        host = job.node and f":host={job.node}"
        reservation = job.reservation and f"advres={job.reservation}"
        submit = SUBMIT.format(
            open_pbs=qsub(_open_pbs_queue(job), f"select=1:ncpus={job.cpus}{_part('ngpus', job.gpus)}{host}"),
            torque=qsub(
                job.queue, reservation, f"nodes={job.node or 1}:ppn={job.cpus}{_part('gpus', job.gpus)}"
            ),
        )
        start = SESSION.format(submit=submit, seconds=job.whole_seconds, terminal=job.ssh_terminal_option)
        return SessionCommands(start, f"{OURS} -N {job.name} | xargs -r qdel")


def _open_pbs_queue(job: JobDescription | SessionRequest) -> str:
    return job.reservation.partition(".")[0] or job.queue  # A reservation is a queue of its own.


def _cpus(job: JobDescription) -> int:
    """A site's cpusets confine a job to the CPUs that it asked for, even if it has the node alone."""
    return max(job.shape.per_node, job.node_cpus if job.exclusive else 0)


def _part(resource: str, count: int) -> str:
    """A server that has no GPUs may not know their resource, and refuses even a request for 0."""
    return f":{resource}={count}" if count else ""


def _open_pbs(job: JobDescription) -> list[str]:
    memory = f":mem={job.memory_mb}mb" if job.memory_mb else ""
    return [
        *(
            "-l",
            f"select={job.shape.nodes}:ncpus={_cpus(job)}:mpiprocs=1{memory}{_part('ngpus', job.shape.gpus)}",
        ),
        *("-l", "place=scatter:exclhost" if job.exclusive else "place=scatter"),
        *directives.pairs({"-q": _open_pbs_queue(job)}),
    ]


def _torque(job: JobDescription) -> list[str]:
    # No mem: Torque may turn it into a limit on each process's data, which stops a JVM.
    return [
        *("-l", f"nodes={job.shape.nodes}:ppn={_cpus(job)}{_part('gpus', job.shape.gpus)}"),
        *(["-n", "-l", "naccesspolicy=singlejob"] if job.exclusive else []),
        *(["-l", f"advres={job.reservation}"] if job.reservation else []),
        *(["-l", f"qos={job.qos}"] if job.qos else []),
        *(["-q", job.queue] if job.queue else []),
    ]


def _records(text: str) -> dict[str, Record]:
    """Each heading, with the indented `name = value` lines below it. A tab continues a long line."""
    records: dict[str, Record] = {}
    record: Record = {}
    for line in text.replace("\n\t", "").splitlines():
        name, equals, value = line.partition(" = ")
        if line[:1].strip():
            record = records.setdefault(line.strip(), {})
        elif equals:
            record.setdefault(name.strip(), value.strip())
    return records


def _status(record: Record) -> NativeStatus:
    letter, comment = record.get("job_state", ""), record.get("comment", "")
    state = JOB_STATES.get(letter, NativeState.UNKNOWN)
    if letter == "Q" and comment.lower().startswith("can never run"):
        state = NativeState.IMPOSSIBLE
    reported = f"{letter[:20]} ({comment[:300]})" if comment else letter[:20]
    return NativeStatus(state, "" if letter == "R" else f"PBS says {reported or 'nothing of its state'}.")


def _node(name: str, record: Record) -> Node:
    reported = set(record["state"].lower().replace(",", " ").split())
    state: NodeState = next(
        (ours for ours, words in NODE_STATES.items() if reported & set(words.split())), "unknown"
    )
    if state in ("idle", "unknown") and record.get("jobs"):
        state = "busy"  # A node is called free while any of its CPUs is.
    offered = record.get("np") or record.get("resources_available.ncpus") or record.get("pcpus", "")
    note = record.get("note") or record.get("comment", "")
    gpus = leading_number(record.get("gpus") or record.get("resources_available.ngpus", ""))
    size = re.fullmatch("([0-9]{1,15})([kmgt]?)b", record.get("resources_available.mem", "").lower())
    memory_mb = int(size[1]) * 1024 ** " kmgt".index(size[2] or " ") >> 20 if size else 0
    return Node(name[:100], state, leading_number(offered), note[:200], gpus, memory_mb)
