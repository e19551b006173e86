"""HTCondor, on a pool whose machines share the work folder. The script carries its own submit file."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from testbed.schedulers import directives, launching, listings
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
    SubmitError,
    leading_number,
)

MARKER = "#CONDOR"
SUBMIT = f"sed -n 's/^{MARKER} //p' job.sh >job.sub && condor_submit -terse job.sub"
# The java universe starts a class, and an entry may start only in the sandbox. So this class runs the script.
JAVA_STARTER = (
    "class Start { public static void main(String[] none) throws Exception { System.exit("
    'new ProcessBuilder("/bin/bash", "-l", "job.sh").inheritIO().start().waitFor()); } }'
)
COMPILE = f"echo '{JAVA_STARTER}' >Start.java && javac Start.java && "
OURS = r'"Owner == \"$(id -un)\" && JobBatchName == \"$1\""'
FIND = f"condor_q -constraint {OURS} -af ClusterId"
CANCEL = f'condor_rm -constraint {OURS} || {{ left=$({FIND}) && [ -z "$left" ]; }}'
SESSION = """\
job=$(printf '%s\\n' {description} | condor_submit -terse -) || exit
exec condor_ssh_to_job -auto-retry -ssh 'ssh {terminal}' "${{job%% *}}" bash "$1"
"""
JOB_ATTRIBUTES = "JobBatchName,JobStatus,HoldReason,HoldReasonCode,NumJobStarts,TotalSuspensions"
# A dynamic slot is a running job's share of a partitionable one, which tells all that is needed.
SLOTS = """condor_status -constraint 'SlotType =!= "Dynamic"' -af"""
SLOT_ATTRIBUTES = "Machine TotalCpus TotalGPUs TotalMemory State TotalSlotCpus Cpus"
# Prints `MACHINE,MACHINE|CPUS|GPUS|MEMORY|HAS A SLOT WITH ALL CPUS|THE STATES OF ITS SLOTS`.
MACHINES = f"""{listings.GROUPS}
{{ size_of[$1] = "|" $2 "|" $3 "|" $4; if ($2 + 0 > 0 && $6 + 0 >= $2 + 0) is_spanned[$1] = "yes"
  state = $5 == "Unclaimed" && $7 + 0 < $6 + 0 ? "Claimed" : $5
  if (!seen[$1, state]++) states[$1] = states[$1] " " state }}
END {{ for (name in size_of) group(name, size_of[name] "|" is_spanned[name] "|" states[name])
  for (n = 1; n <= group_count; n++) print_group(groups[n]) }}"""
# HTCondor leaves a job that matches no machine idle for ever. $1 is what the job needs of a machine. A pool
# that lists none, or doesn't answer, proves nothing.
REFUSE_IF_NO_MACHINE = f"""\
needs=$(printf %s "$1" | sed "s/@DOMAIN@/$(condor_config_val FILESYSTEM_DOMAIN)/")
if [ "$({SLOTS} "($needs) =?= true" 2>/dev/null | sort -u)" = false ]; then
  echo "No machine in the pool has what the job needs: $needs" >&2; exit 1
fi
"""
# A requirement that has one of these depends on the job or on the moment, so the machines alone don't decide.
CHANGEABLE = re.compile(
    r"MY\.|\$|\b(Request\w+|Owner|\w*LoadAvg|\w+Idle|Memory|[CG]pus|Disk|State|Activity|Clock\w+|\w*Time\w*)\b",
    re.IGNORECASE,
)
CANNOT_START = (6, 7, 8, 14)  # Codes of holds: its program, output, input or folder can't be used.
TRANSIENT_ERROR = re.compile(
    r"failed to connect|can't find address|CEDAR|SECMAN|AUTHENTICATE|timed out|MAX_JOBS_|try again",
    re.IGNORECASE,
)
# The portal's own lines come last and win. These would still hide the job, multiply it or move its files.
RESERVED = re.compile(
    r"queue|initial_?dir|remote_\w+|grid_resource|max_retries|retry_until|on_exit_remove|noop_job|cron_\w+"
    r"|(\+|my\.)(JobBatchName|RequestCpus|Requirements|JobUniverse|Iwd)",
    re.IGNORECASE,
)
RUNNING, HELD = 2, 5
JOB_STATES = {
    1: (NativeState.WAITING, "Idle"),
    RUNNING: (NativeState.RUNNING, "Running"),
    3: (NativeState.GONE, "Removed"),
    4: (NativeState.GONE, "Completed"),
    HELD: (NativeState.WAITING, "Held"),
    6: (NativeState.RUNNING, "Transferring output"),
    7: (NativeState.INTERRUPTED, "Suspended"),
}
Ad = dict[str, Any]


class Condor(Adapter):
    label = "HTCondor"
    setup_note = "HTCondor needs a slot with all of a machine's CPUs."
    detect_command = ("condor_status", "-limit", "1", "-af", "Machine")
    config_paths = ("/etc/condor/config.d/*",)
    submit_program = "condor_submit"
    query_costs = QueryCosts(status=1, cluster_state=1)

    def directives(self, job: JobDescription) -> list[str]:
        if job.reservation:
            message = f"HTCondor has no reservations, so the job can't run in {job.reservation}."
            raise SubmitError(message, permanent=True)
        theirs = dict(filter(None, map(_command, job.directives)))
        wanted = [theirs.pop(key) for key in list(theirs) if key.lower() == "requirements"]
        defaults = {"request_memory": job.memory_mb, "accounting_group": job.project}
        lines = [f"{key} = {value}" for key, value in defaults.items() if value]
        lines += [f"{key} = {value}" for key, value in (*theirs.items(), *_commands(job, wanted).items())]
        return [*(f"{MARKER} {line}" for line in [*lines, "queue"]), "exec >>job.log 2>&1"]

    def run_once(self, job: JobDescription) -> list[str]:
        if _universe(job) != "parallel":
            return super().run_once(job)
        # Every node runs the script, and has its own guard.
        return ['mkdir -p started && mkdir "started/$_CONDOR_PROCNO" 2>/dev/null || exit 0']

    def on_each_node(self, job: JobDescription, command: str) -> list[str]:
        index = '"$_CONDOR_PROCNO"' if _universe(job) == "parallel" else "0"
        return launching.as_node(index, job, command)

    def submit_command(self, job: JobDescription) -> list[str]:
        submit = COMPILE + SUBMIT if _universe(job) == "java" else SUBMIT
        return ["sh", "-c", REFUSE_IF_NO_MACHINE + submit, "sh", " && ".join(_needs(job))]

    def find_command(self, job: JobDescription) -> list[str]:
        return ["sh", "-c", FIND, "sh", job.name]

    def parse_submit(self, output: CommandOutput) -> str:
        return output.job_id(r"^([0-9]{1,20})(\.[0-9]+ - [0-9.]+)?$", TRANSIENT_ERROR)

    def status_command(self, jobs: Sequence[NativeJob]) -> list[str]:
        return ["sh", "-c", f'condor_q "$(id -un)" -json -attributes {JOB_ATTRIBUTES}']

    def parse_status(self, output: CommandOutput, jobs: Sequence[NativeJob]) -> list[NativeStatus]:
        if (ads := _ads(output)) is None:
            return [NativeStatus(NativeState.UNKNOWN, output.message) for _ in jobs]
        listed = {str(ad.get("JobBatchName")): _status(ad) for ad in ads}
        return [listed.get(job.name, NativeStatus(NativeState.GONE)) for job in jobs]

    def cancel_command(self, job: NativeJob) -> list[str]:
        return ["sh", "-c", CANCEL, "sh", job.name]

    def cluster_state_commands(self, queue: str) -> list[list[str]]:
        return [listings.reduced(f"{SLOTS} {SLOT_ATTRIBUTES}", MACHINES)]

    def parse_cluster_state(self, outputs: Sequence[CommandOutput], queue: str) -> ClusterState | None:
        if outputs[0].status != 0:
            advice = "Check that the collector is running, and that condor_status is on the judge's PATH."
            raise SchedulerError(outputs[0].message, advice)
        if not (rows := listings.rows(outputs[0].stdout, 6)):
            raise SchedulerError("HTCondor lists no machines.", "Check that condor_startd runs on the nodes.")
        if not any(row[4] for row in rows):
            raise SchedulerError(
                "HTCondor here can't give a job a machine to itself: no slot has all of a machine's CPUs.",
                "Its administrator has to set `use FEATURE : PartitionableSlot` on the machines to be used.",
            )
        return ClusterState(listings.in_order(listings.named((row[0], _node(*row[1:])) for row in rows)))

    def session_commands(self, job: SessionRequest) -> SessionCommands:
        description = [
            *("executable = /bin/sleep", f"arguments = {job.whole_seconds}", "transfer_executable = false"),
            f"request_cpus = {job.cpus}",
            *([f"request_gpus = {job.gpus}"] if job.gpus else []),
            *([f'requirements = Machine == "{job.node}"'] if job.node else []),
            *([f"accounting_group = {job.project}"] if job.project else []),
            *(*job.options, f"batch_name = {job.name}", "queue"),
        ]
        start = SESSION.format(description=shlex.join(description), terminal=job.ssh_terminal_option)
        return SessionCommands(start, f"condor_rm -constraint 'JobBatchName == \"{job.name}\"'")


def _universe(job: JobDescription) -> str:
    if job.shape.nodes > 1 or job.shape.type == "mpi":
        return "parallel"
    return "java" if job.shape.type == "java" else "vanilla"


def _commands(job: JobDescription, requirements: list[str]) -> dict[str, object]:
    universe, cpus = _universe(job), job.shape.per_node
    machine = f"{'TARGET.Cpus >= TARGET.TotalCpus && ' if job.exclusive else ''}TARGET.TotalCpus >= {cpus}"
    commands: dict[str, object] = {
        "universe": universe,
        "executable": "Start.class" if universe == "java" else "/bin/bash",
        "arguments": "Start" if universe == "java" else "-l job.sh",
        "batch_name": job.name,
        "should_transfer_files": "NO",
        "transfer_executable": "false",
        "environment": "\"HOME='$ENV(HOME)' USER='$ENV(USER)' PATH='$ENV(PATH)'\"",
        "request_cpus": f"ifThenElse(isUndefined(TARGET.TotalCpus), {cpus}, int(TARGET.TotalCpus))",
        "periodic_remove": f"JobStatus == 2 && time() - EnteredCurrentStatus > {job.wall_seconds}",
        # Otherwise the job could be suspended, resumed and gone between two polls.
        "on_exit_hold": "TotalSuspensions > 0",
        "requirements": " && ".join(f"({each})" for each in [*requirements, machine]),
    }
    if not job.exclusive:
        commands["request_cpus"] = cpus
    if job.shape.gpus:
        commands["request_gpus"] = job.shape.gpus
    if universe == "parallel":
        commands |= {"machine_count": job.shape.nodes, "+ParallelShutdownPolicy": '"WAIT_FOR_ALL"'}
    return commands


def _needs(job: JobDescription) -> list[str]:
    """What a machine must have, whatever runs on it."""
    theirs = {key.lower(): value for key, value in filter(None, map(_command, job.directives))}
    wanted = theirs.get("requirements", "")
    is_fixed = not (CHANGEABLE.search(wanted) or any(key.startswith(("+", "my.")) for key in theirs))
    needs = {
        f"TotalCpus >= {job.shape.per_node}": True,
        f"TotalMemory >= {job.memory_mb}": job.memory_mb and "request_memory" not in theirs,
        f"TotalGPUs >= {job.shape.gpus}": job.shape.gpus,
        "HasJava": _universe(job) == "java",
        "DedicatedScheduler =!= undefined": _universe(job) == "parallel",
        'FileSystemDomain == "@DOMAIN@"': "filesystemdomain" not in str(theirs).lower(),
        re.sub(r"(?i)\bTARGET\.", "", f"({wanted})"): wanted and is_fixed,
    }
    return [need for need, applies in needs.items() if applies]


def _command(line: str) -> tuple[str, str] | None:
    """A submit command as people paste it. None for a comment."""
    text = directives.tidy(line).removeprefix(MARKER).strip()
    if not text or text.startswith("#"):
        return None
    found = re.fullmatch(r"(\+?[A-Za-z_][\w.]*) ?= ?(.*[^\\])", text)
    if not (found and text.isprintable()):
        raise directives.refusal(line, 'is not a submit command, such as requirements = Arch == "X86_64"')
    if RESERVED.fullmatch(found[1]):
        raise directives.refusal(line, f"uses {found[1]}, which a timed job can't have")
    return found[1], found[2]


def _ads(output: CommandOutput) -> list[Ad] | None:
    try:
        ads = json.loads(output.stdout.strip() or "[]")  # HTCondor prints nothing for an empty list.
    except (ValueError, RecursionError):
        return None
    is_whole = output.status == 0 and isinstance(ads, list) and all(isinstance(ad, dict) for ad in ads)
    return ads if is_whole else None


def _count(ad: Ad, name: str) -> int:
    value = ad.get(name)
    return int(value) if isinstance(value, int | float) and 0 <= value < 10**9 else 0


def _status(ad: Ad) -> NativeStatus:
    code = _count(ad, "JobStatus")
    state, reported = JOB_STATES.get(code, (NativeState.UNKNOWN, "an unknown state"))
    if state is not NativeState.INTERRUPTED and _count(ad, "TotalSuspensions"):
        state, reported = NativeState.INTERRUPTED, "Suspended (and later resumed)"
    elif code == HELD:
        reported = f"Held ({str(ad.get('HoldReason', 'no reason given'))[:300]})"
        state = NativeState.IMPOSSIBLE if _count(ad, "HoldReasonCode") in CANNOT_START else state
    if state is NativeState.WAITING and _count(ad, "NumJobStarts"):
        # The script runs only once, so a restart of the job would do nothing.
        state, reported = NativeState.INTERRUPTED, f"{reported}, after it was evicted"
    is_running = code == RUNNING and state is NativeState.RUNNING
    return NativeStatus(state, "" if is_running else f"HTCondor says {reported}.")


def _node(cpus: str, gpus: str, memory: str, is_spanned: str, states: str) -> Node:
    state, note = _node_state(bool(is_spanned), set(states.split()))
    return Node("", state, leading_number(cpus), note, leading_number(gpus), leading_number(memory, 9))


def _node_state(is_spanned: bool, reported: set[str]) -> tuple[NodeState, str]:
    if not is_spanned:
        return "drained", "No slot has all its CPUs, so it can't take a timed job"
    if "Drained" in reported:
        return "drained", ""
    if "Owner" in reported:
        return "busy", "In use by its owner"
    return "idle" if reported <= {"Unclaimed", "Backfill"} else "busy", ""
