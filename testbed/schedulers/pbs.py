"""PBS: Torque, and OpenPBS or PBS Professional. Torque's part is written from its manuals alone."""

import re
import shlex
from collections.abc import Sequence

from testbed.schedulers import directives, launching, listings, pbs_listings, placements
from testbed.schedulers.adapter import (
    Adapter,
    ClusterState,
    CommandOutput,
    JobDescription,
    NativeJob,
    NativeState,
    NativeStatus,
    QueryCosts,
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
# Only a job whose id never reached the portal needs qselect. Torque's qstat -f ignores -u.
STATUS_OF_ALL = f'ids=$({OURS}) || exit; [ -z "$ids" ] || qstat -f $ids'
JOB_ID = r"[0-9]{1,20}(?:\.[\w.-]+)?"
HAS_GONE = re.compile(r"qstat: .*(Unknown Job Id|Job has finished).*")
NEVER_STARTS = re.compile(r"can never run|job held, too many failed attempts", re.IGNORECASE)
WITH_ID = 'said=$("$@") || exit; echo "$said"; id=$(echo "$said" | grep "^[0-9]" | tail -n 1)'
TRIAL = f'{WITH_ID}; qdel "$id"'
# OpenPBS accepts a job that every destination of a routing queue refuses, and then drops it at once.
SUBMIT_AND_LOOK = f"""{WITH_ID}
if qstat "$id" 2>&1 | grep -q "Unknown Job Id" && ! ls | grep -qx started; then
  echo "PBS dropped the job at once: no queue that it is routed to takes its size, time or owner." >&2; exit 1
fi"""
# OpenPBS copies a job's output to the submit host with scp, even to /dev/null, and the job holds its nodes
# while that fails. -R spares a job that succeeds, and localhost any other.
NO_OUTPUT = ("-j", "oe", "-R", "oe", "-o", "localhost:/dev/null")
TORQUE_NO_OUTPUT = ("-j", "oe", "-o", "/dev/null")
# OpenPBS refuses these beside a select statement, and takes them inside it.
CHUNK_RESOURCES = "select ncpus ngpus mem vmem host vnode arch mpiprocs ompthreads".split()  # noqa: SIM905
RESOURCE_LIST = re.compile(r"""(?<!\S)-l ?((?:"[^"]*"|'[^']*'|\S)+)""")
IN_SELECT = "Ask for a node's resources with the site's directive -l select=NAME=VALUE:NAME=VALUE."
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
RESERVED_OPTION = r"(?:^|[\s,]|-l)(-[tJIzdw](?![A-Za-z])|(?:nodes|place|procs|naccesspolicy|block)(?==))"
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


class Pbs(Adapter):
    label = "PBS: OpenPBS, PBS Professional or Torque"
    setup_note = "PBS support is tested on OpenPBS. For Torque it hasn't met a live server."
    has_reservations = True
    detect_command = ("qstat", "-B")
    config_paths = ("/etc/pbs.conf", "/var/spool/torque/server_name")
    submit_program = "qsub"
    job_variables = ("PBS_",)
    query_costs = QueryCosts(status=1, cluster_state=2, cancel=2)
    placement_commands = placements.PBS_COMMANDS

    def directives(self, job: JobDescription) -> list[str]:
        options, _ = _sites_request(job)
        # PBS starts a job in the home folder, and hands over its output only when it has ended.
        return [
            *(f"#PBS {option}" for option in options),
            'cd "$PBS_O_WORKDIR" || exit',
            "exec >>job.log 2>&1",
        ]

    def run_once(self, job: JobDescription) -> list[str]:
        return [*super().run_once(job), launching.END_IF_RESUMED, launching.UNSUSPENDED]

    def on_each_node(self, job: JobDescription, command: str) -> list[str]:
        # pbsdsh knows a node by its line in the node file, counted from 0.
        hosts = "awk '!seen[$1]++ { print NR - 1 }' \"$PBS_NODEFILE\""
        copies = launching.on_listed_hosts(job, command, hosts, 'pbsdsh -n "$host" --')
        return [REFUSE_TO_SHARE, *copies] if job.exclusive else copies

    def submit_command(self, job: JobDescription) -> list[str]:
        return ["sh", "-c", SUBMIT_AND_LOOK, "sh", *_submit(job)]

    def trial_command(self, job: JobDescription) -> list[str] | None:
        return ["sh", "-c", TRIAL, "sh", *_submit(job, "-h")]

    def parse_placements(self, listings: Sequence[str]) -> list[placements.Placement]:
        return placements.of_pbs(listings)

    def find_command(self, job: JobDescription) -> list[str]:
        return ["sh", "-c", FIND, "sh", job.name]

    def parse_submit(self, output: CommandOutput) -> str:
        advice = IN_SELECT if 'cannot be used with "select"' in output.message else ""
        return output.job_id(f"^({JOB_ID})$", TRANSIENT_ERROR, advice)

    def status_command(self, jobs: Sequence[NativeJob]) -> list[str]:
        if all(re.fullmatch(JOB_ID, job.id) for job in jobs):
            return ["qstat", "-f", *(job.id for job in jobs)]
        return ["sh", "-c", STATUS_OF_ALL]

    def parse_status(self, output: CommandOutput, jobs: Sequence[NativeJob]) -> list[NativeStatus]:
        records = pbs_listings.records(output.stdout).values()
        # qstat fails if any of the jobs has gone, and still lists the others.
        errors = output.stderr.strip().splitlines()
        is_whole = output.status == 0 or (errors and all(map(HAS_GONE.fullmatch, errors)))
        if not is_whole or (output.stdout.strip() and not any("Job_Name" in each for each in records)):
            return [NativeStatus(NativeState.UNKNOWN, output.message) for _ in jobs]
        listed = {record.get("Job_Name"): _status(record) for record in records}
        return [listed.get(job.name, NativeStatus(NativeState.GONE)) for job in jobs]

    def cancel_command(self, job: NativeJob) -> list[str]:
        return ["sh", "-c", CANCEL, "sh", job.name]

    def cluster_state_commands(self, queue: str) -> list[list[str]]:
        return [listings.reduced(pbs_listings.QUEUES_AND_NODES, pbs_listings.WANTED_ATTRIBUTES)]

    def parse_cluster_state(self, outputs: Sequence[CommandOutput], queue: str) -> ClusterState | None:
        if outputs[0].status != 0:
            advice = "Check that pbs_server is running, and that qstat and pbsnodes are on the judge's PATH."
            raise SchedulerError(outputs[0].message, advice)
        return ClusterState(pbs_listings.nodes(outputs[0].stdout, queue))

    def session_commands(self, job: SessionRequest) -> SessionCommands:
        def qsub(output: Sequence[str], queue: str, *resources: str) -> str:
            argv = [
                *("qsub", *directives.pairs({"-q": queue, "-A": job.project})),
                *(word for resource in resources if resource for word in ("-l", resource)),
                *(*job.options, "-N", job.name, "-r", "n", "-l", f"walltime={job.whole_seconds}"),
                *output,
            ]
            return shlex.join(argv)

        host = job.node and f":host={job.node}"
        reservation = job.reservation and f"advres={job.reservation}"
        submit = SUBMIT.format(
            open_pbs=qsub(
                NO_OUTPUT, _open_pbs_queue(job), f"select=1:ncpus={job.cpus}{_part('ngpus', job.gpus)}{host}"
            ),
            torque=qsub(
                TORQUE_NO_OUTPUT,
                job.queue,
                reservation,
                f"nodes={job.node or 1}:ppn={job.cpus}{_part('gpus', job.gpus)}",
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


def _sites_request(job: JobDescription) -> tuple[list[str], list[str]]:
    """The site's options, and apart from them its requests of each node, as NAME=VALUE."""
    taken: list[str] = []

    def without_chunk_resources(found: re.Match[str]) -> str:
        items = re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", found[1])
        taken.extend(item for item in items if item.partition("=")[0] in CHUNK_RESOURCES)
        left = ",".join(item for item in items if item not in taken)
        return left and f"-l {left}"

    options = directives.options(
        job.directives, marker=r"PBS\b", program="qsub", example="-m n", reserved=RESERVED_OPTION
    )
    left = [
        RESOURCE_LIST.sub(without_chunk_resources, option.partition(" #")[0]).strip() for option in options
    ]
    if several := next((item for item in taken if item.startswith("select=") and "+" in item), ""):
        raise directives.refusal(
            f"-l {several}", "has several kinds of chunk, and a job's nodes are all alike"
        )
    return list(filter(None, left)), taken


def _chunk(job: JobDescription) -> str:
    """The site's resources replace the portal's, but for those that the job's shape decides."""
    parts = [part for item in _sites_request(job)[1] for part in item.removeprefix("select=").split(":")]
    theirs = {name: value.strip("\"'") for name, _, value in (part.partition("=") for part in parts) if value}
    chunk = {"ncpus": "", "mpiprocs": "", "mem": job.memory_mb and f"{job.memory_mb}mb"} | theirs
    chunk |= {"ncpus": str(max(_cpus(job), leading_number(theirs.get("ncpus", "")))), "mpiprocs": "1"}
    if job.shape.gpus:
        chunk["ngpus"] = str(job.shape.gpus)
    return ":".join(f"{name}={value}" for name, value in chunk.items() if value)


def _submit(job: JobDescription, *options: str) -> list[str]:
    hours, seconds = divmod(job.wall_seconds, 3600)
    common = [
        *("qsub", *options, "-N", job.name, "-S", "/bin/bash", "-r", "n"),
        *directives.pairs({"-A": job.project}),
    ]
    wall_time = ("-l", f"walltime={hours:02}:{seconds // 60:02}:{seconds % 60:02}")
    open_pbs = shlex.join([*common, *NO_OUTPUT, *wall_time, *_open_pbs(job), "job.sh"])
    torque = shlex.join([*common, *TORQUE_NO_OUTPUT, *wall_time, *_torque(job), "job.sh"])
    return ["sh", "-c", SUBMIT.format(open_pbs=open_pbs, torque=torque)]


def _open_pbs(job: JobDescription) -> list[str]:
    return [
        *("-l", f"select={job.shape.nodes}:{_chunk(job)}"),
        *("-l", "place=scatter:exclhost" if job.exclusive else "place=scatter"),
        *directives.pairs({"-q": _open_pbs_queue(job)}),
    ]


def _torque(job: JobDescription) -> list[str]:
    # No mem: Torque may turn it into a limit on each process's data, which stops a JVM.
    return [
        *(word for item in _sites_request(job)[1] for word in ("-l", item)),
        *("-l", f"nodes={job.shape.nodes}:ppn={_cpus(job)}{_part('gpus', job.shape.gpus)}"),
        *(["-n", "-l", "naccesspolicy=singlejob"] if job.exclusive else []),
        *(["-l", f"advres={job.reservation}"] if job.reservation else []),
        *(["-l", f"qos={job.qos}"] if job.qos else []),
        *(["-q", job.queue] if job.queue else []),
    ]


def _status(record: pbs_listings.Record) -> NativeStatus:
    letter, comment = record.get("job_state", ""), record.get("comment", "")
    state = JOB_STATES.get(letter, NativeState.UNKNOWN)
    if state is NativeState.WAITING and NEVER_STARTS.match(comment):
        state = NativeState.IMPOSSIBLE
    comment = comment or ("held" if letter == "H" else "")
    reported = f"{letter[:20]} ({comment[:300]})" if comment else letter[:20]
    return NativeStatus(state, "" if letter == "R" else f"PBS says {reported or 'nothing of its state'}.")
