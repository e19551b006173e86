"""HTCondor, on a pool whose machines share the work folder. The script carries its own submit file."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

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
    QueryCosts,
    SchedulerError,
    SessionCommands,
    SessionRequest,
    SubmitError,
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
JOB_ATTRIBUTES = "JobBatchName,JobStatus,HoldReason,NumJobStarts,TotalSuspensions"
SLOT_ATTRIBUTES = "Machine,State,SlotType,TotalCpus,TotalSlotCpus,TotalGPUs,TotalMemory"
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
        return ["sh", "-c", COMPILE + SUBMIT if _universe(job) == "java" else SUBMIT]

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
        return [
            ["condor_status", "-json", "-attributes", SLOT_ATTRIBUTES],
            ["condor_q", "-allusers", "-af", "JobStatus"],
        ]

    def parse_cluster_state(self, outputs: Sequence[CommandOutput], queue: str) -> ClusterState | None:
        if (slots := _ads(outputs[0])) is None or outputs[1].status != 0:
            advice = "Check that the collector and schedd are running, and condor_q is on the judge's PATH."
            raise SchedulerError(outputs[0 if slots is None else 1].message, advice)
        machines: dict[str, list[Ad]] = {}
        for slot in slots:
            machines.setdefault(str(slot.get("Machine", ""))[:100], []).append(slot)
        if not machines:
            raise SchedulerError("HTCondor lists no machines.", "Check that condor_startd runs on the nodes.")
        if not any(map(_spans_machine, slots)):
            raise SchedulerError(
                "HTCondor here can't give a job a machine to itself: no slot has all of a machine's CPUs.",
                "Its administrator has to set `use FEATURE : PartitionableSlot` on the machines to be used.",
            )
        states = outputs[1].stdout.split()
        nodes = [_node(name, machines[name]) for name in sorted(machines)]
        return ClusterState(nodes, waiting=states.count("1"), running=states.count("2"))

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
    if state is NativeState.WAITING and _count(ad, "NumJobStarts"):
        # The script runs only once, so a restart of the job would do nothing.
        state, reported = NativeState.INTERRUPTED, f"{reported}, after it was evicted"
    is_running = code == RUNNING and state is NativeState.RUNNING
    return NativeStatus(state, "" if is_running else f"HTCondor says {reported}.")


def _spans_machine(slot: Ad) -> bool:
    return _count(slot, "TotalSlotCpus") >= _count(slot, "TotalCpus") > 0


def _node(name: str, slots: list[Ad]) -> Node:
    first, (state, note) = slots[0], _node_state(slots)
    # This attribute is spelt as the machine's configuration spells the resource.
    gpus = max((_count(first, key) for key in first if key.lower() == "totalgpus"), default=0)
    return Node(name, state, _count(first, "TotalCpus"), note, gpus, _count(first, "TotalMemory"))


def _node_state(slots: list[Ad]) -> tuple[NodeState, str]:
    reported = {str(slot.get("State")) for slot in slots}
    if not any(map(_spans_machine, slots)):
        return "drained", "No slot has all its CPUs, so it can't take a timed job"
    if "Drained" in reported:
        return "drained", ""
    if "Owner" in reported:
        return "busy", "In use by its owner"
    return "idle" if reported <= {"Unclaimed", "Backfill"} else "busy", ""
