"""Grid Engine. It needs no accounting file, and knows a job by its name and owner."""

import dataclasses
import re
import shlex
from collections.abc import Sequence
from xml.etree import ElementTree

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

DEFAULT_ENVIRONMENT = "gridchallenge"  # A parallel environment that gives one slot on each host.
ENVIRONMENT = re.compile(r"-pe ([\w.*+-]+)(?: \S+)?")
# Only the XML has whole names. The states are spelled out to overrule a default in sge_qstat.
LIST = 'qstat -xml -s prs -u "$(id -un)"'
FIND = f"""\
all=$({LIST}) || exit
printf '%s\\n' "$all" | awk -F '[<>]' -v name="$1" \\
  '$2 == "JB_job_number" {{ id = $3 }} $2 == "JB_name" && $3 == name {{ print id; exit }}'"""
CANCEL = f'qdel "$1" || {{ all=$({LIST}) && ! printf "%s\\n" "$all" | grep -qF ">$1<"; }}'
# A job in error waits for a person, and only `qstat -j` says why.
STATUS = f"""\
all=$({LIST}) || exit
printf '%s\\n' "$all"
printf '%s\\n' "$all" | awk -F '[<>]' '$2 == "JB_job_number" {{ id = $3 }} $2 == "state" && $3 ~ /E/ {{ print id }}' |
while read -r id; do qstat -j "$id" </dev/null | sed -n "s/^error reason[ 0-9]*: */$id /p" >&2; done"""  # noqa: E501
# Verification supposes an empty cluster, but for exclusive jobs, and knows no load values. So a refusal for
# either of those proves nothing.
VERIFY = """\
said=$({qsub} 2>&1) || case $said in
  *"already in use"*|*"requests unknown resource"*) ;;
  *) printf '%s\\n' "$said" | tail -n 5 >&2; exit 1;;
esac"""
# Prints `HOST,HOST|SLOTS|IN USE|STATE|HAS EXCLUSIVE`, and `gpu NAME` if a complex has that name or shortcut.
QUEUE_INSTANCES = f"""{listings.GROUPS}
BEGIN {{ FS = "[<>]" }}
$2 == "Queue-List" {{ split("", about) }}
$2 ~ /^(name|slots_total|slots_used|state)$/ && !("job" in about) {{ about[$2] = $3 }}
$2 ~ /^job_list/ {{ about["job"] }}
$2 ~ /^resource / {{ split($2, word, "\\"")
  if (word[2] !~ /excl/) gpu = word[2]; else if (word[4] ~ /c/) about["exclusive"] = "yes" }}
$2 == "/Queue-List" {{ host = about["name"]; sub(/.*@/, "", host)
  slots = about["slots_total"] "|" (about["slots_used"] > 0)
  group(host, "|" slots "|" about["state"] "|" about["exclusive"]) }}
END {{ for (n = 1; n <= group_count; n++) print_group(groups[n]); if (gpu != "") print "gpu " gpu }}"""
QSTAT = 'qstat -f -xml -F exclusive,gpu -s r -u "$(id -un)" ${1:+-q "$1"}'
# Adds `gpus COUNT HOST,HOST`. qstat shows only the GPUs that are free, so qconf is asked about each count
# that some host has. Its answers are kept for an hour.
WITH_GPUS = """\
listing=$("$@") || exit
printf '%s\\n' "$listing"
name=$(printf '%s\\n' "$listing" | sed -n 's/^gpu //p')
[ -n "$name" ] || exit 0
if [ -z "$(find gpus.txt -mmin -60 2>/dev/null)" ]; then
  having() { qconf -sobjl exechost complex_values "*$name=$1"; }
  left=$(having '*') || exit
  while host=$(echo "$left" | head -n 1); [ -n "$host" ]; do
    about=$(SGE_SINGLE_LINE=1 qconf -se "$host") || exit
    count=$(echo "$about" | sed -n "s/^complex_values.*[ ,]$name=\\([0-9][0-9]*\\).*/\\1/p")
    same=$(echo "$host"; having "$count"; having "$count,*")
    echo "gpus ${count:-0} $(echo "$same" | paste -sd , -)"
    left=$(printf '%s\\n' "$same" "" "$left" | awk '!NF { rest = 1 } !rest { done[$0] } NF && !($0 in done)')
  done >gpus.new && mv gpus.new gpus.txt
fi
cat gpus.txt"""
TRANSIENT_ERROR = re.compile(
    r"commlib|unable to (send|contact)|failed receiving|timeout|timed out|jobs are allowed|try again",
    re.IGNORECASE,
)
# These would hide the job from the portal, multiply it, or keep it from being a script.
RESERVED_OPTION = r"(?:^|\s)(-(?:t|tc|sync|now|verify|b|clear|pe|wd|soft)(?![\w-]))"
NEEDS_EXCLUSIVE = (
    "Its administrator has to add the complex `exclusive excl BOOL EXCL YES YES 0 1000` (qconf -mc), "
    "and exclusive=true to the complex_values of each host (qconf -me)."
)
NEEDS_ENVIRONMENT = (
    "A job on several nodes needs a parallel environment with allocation_rule 1 and control_slaves TRUE. "
    f"Call it {DEFAULT_ENVIRONMENT}, or name it in the site's directives as -pe NAME."
)
NEEDS_GPU = "A job with GPUs needs a consumable complex whose name or shortcut is gpu (qconf -mc)."
SUBMIT_ADVICE = {
    'unknown resource "exclusive"': NEEDS_EXCLUSIVE,
    'unknown resource "gpu"': NEEDS_GPU,
    "parallel environment": NEEDS_ENVIRONMENT,
    "no suitable queues": "No host could ever run it. Compare the site's settings with qconf -sq QUEUE.",
}
# The first row that has one of a job's letters decides.
JOB_STATES = (
    ("d", NativeState.GONE),  # A job on a dead host keeps this state until the host returns.
    ("sST", NativeState.INTERRUPTED),
    ("E", NativeState.IMPOSSIBLE),
    ("rt", NativeState.RUNNING),
    ("qwh", NativeState.WAITING),
)
QUEUE_STATES: tuple[tuple[str, NodeState, str], ...] = (
    ("u", "down", "Not responding"),
    ("Eco", "down", "Its queue is in error"),
    ("dD", "drained", "Its queue is disabled"),
    ("sC", "drained", "Its queue is suspended"),
    ("aAS", "busy", "Over its load threshold, or giving way to another queue"),
)
BEST_FIRST = ("busy", "idle", "drained", "down")


class GridEngine(Adapter):
    label = "Grid Engine"
    setup_note = "Grid Engine needs the complex exclusive."
    has_reservations = True
    detect_command = ("qconf", "-sel")
    config_paths = ("/var/lib/gridengine/default/common/act_qmaster",)
    submit_program = "qsub"
    job_variables = ("SGE_", "PE_HOSTFILE")
    kills_only_process_group = True
    query_costs = QueryCosts(status=1, cluster_state=1)
    placement_commands = placements.GRID_ENGINE_COMMANDS

    def directives(self, job: JobDescription) -> list[str]:
        lines = [line for line in job.directives if not _environment(line)]
        options = directives.options(
            lines, marker=r"\$", program="qsub", example="-l arch=lx-amd64", reserved=RESERVED_OPTION
        )
        return [f"#$ {option}" for option in options]

    def run_once(self, job: JobDescription) -> list[str]:
        return [*super().run_once(job), launching.END_IF_RESUMED, launching.UNSUSPENDED]

    def on_each_node(self, job: JobDescription, command: str) -> list[str]:
        hosts = "awk '!seen[$1]++ { print $1 }' \"$PE_HOSTFILE\""
        return launching.on_listed_hosts(job, command, hosts, 'qrsh -inherit -nostdin "$host"')

    def submit_command(self, job: JobDescription) -> list[str]:
        return ["sh", "-c", f"{VERIFY.format(qsub=_qsub(job, 'v'))}\nexec {_qsub(job, 'n')}"]

    def trial_command(self, job: JobDescription) -> list[str] | None:
        return ["sh", "-c", VERIFY.format(qsub=_qsub(job, "v"))]

    def parse_placements(self, listings: Sequence[str]) -> list[placements.Placement]:
        return placements.of_grid_engine(listings)

    def find_command(self, job: JobDescription) -> list[str]:
        return ["sh", "-c", FIND, "sh", job.name]

    def parse_submit(self, output: CommandOutput) -> str:
        advice = next((advice for words, advice in SUBMIT_ADVICE.items() if words in output.message), "")
        return output.job_id(r"^([0-9]{1,20})$", TRANSIENT_ERROR, advice)

    def status_command(self, jobs: Sequence[NativeJob]) -> list[str]:
        return ["sh", "-c", STATUS]

    def parse_status(self, output: CommandOutput, jobs: Sequence[NativeJob]) -> list[NativeStatus]:
        if (listing := _listing(output)) is None:
            return [NativeStatus(NativeState.UNKNOWN, output.message) for _ in jobs]
        reasons = dict(line.partition(" ")[::2] for line in output.stderr.splitlines())
        listed = {
            job.findtext("JB_name"): _status(
                job.findtext("state", ""), reasons.get(job.findtext("JB_job_number", ""), "")
            )
            for job in listing.iter("job_list")
        }
        return [listed.get(job.name, NativeStatus(NativeState.GONE)) for job in jobs]

    def cancel_command(self, job: NativeJob) -> list[str]:
        return ["sh", "-c", CANCEL, "sh", job.name]

    def cluster_state_commands(self, queue: str) -> list[list[str]]:
        return [["sh", "-c", WITH_GPUS, "sh", *listings.reduced(QSTAT, QUEUE_INSTANCES, queue)]]

    def parse_cluster_state(self, outputs: Sequence[CommandOutput], queue: str) -> ClusterState | None:
        if outputs[0].status != 0:
            raise SchedulerError(
                outputs[0].message,
                "Check that sge_qmaster is running, that the site's queue exists, and that the preamble "
                "sets SGE_ROOT and puts qstat on the judge's PATH.",
            )
        if not (rows := listings.rows(outputs[0].stdout, 5)):
            raise SchedulerError(
                f"Grid Engine lists no hosts in the queue {queue}." if queue else "Grid Engine has no hosts.",
                "Correct the site's queue. qconf -sql lists them.",
            )
        if not any(has_exclusive for *_, has_exclusive in rows):
            raise SchedulerError("Grid Engine here can't give a job a node to itself.", NEEDS_EXCLUSIVE)
        counts = re.findall(r"(?m)^gpus ([0-9]{1,6}) (\S+)$", outputs[0].stdout)
        gpus = {host: int(count) for count, hosts in counts for host in hosts.split(",")}
        instances = listings.named((row[0], _node(*row[1:])) for row in rows)
        # A host may be in several queues, and its best state counts.
        instances.sort(key=lambda node: BEST_FIRST.index(node.state), reverse=True)
        nodes = (dataclasses.replace(node, gpus=gpus.get(node.name, 0)) for node in instances)
        return ClusterState(listings.in_order(nodes))

    def session_commands(self, job: SessionRequest) -> SessionCommands:
        host = job.node and f"h={job.node}"
        chosen = {"-q": job.queue, "-P": job.project, "-ar": job.reservation, "-l": host}
        argv = [
            *("qrsh", *directives.pairs(chosen), *_gpu_request(job.gpus), *job.options),
            *("-now", "no", "-N", job.name),
            *("-l", f"h_rt={job.whole_seconds + 10}", "-pty", "yes" if job.tty else "no"),
        ]
        return SessionCommands(f'exec {shlex.join(argv)} bash "$1"', f"qdel {job.name}")


def _qsub(job: JobDescription, verification: str) -> str:
    # No h_vmem: it limits address space, which stops a JVM, and the job has its nodes alone.
    chosen = {"-q": job.queue, "-P": job.project, "-ar": job.reservation}
    environment = next(filter(None, map(_environment, job.directives)), DEFAULT_ENVIRONMENT)
    argv = [
        *("qsub", "-terse", "-N", job.name, "-S", "/bin/bash", "-cwd", "-j", "y", "-o", "job.log"),
        *("-r", "n", "-w", verification, "-hard", "-l", f"h_rt={job.wall_seconds}"),
        *(["-l", "exclusive=true"] if job.exclusive else []),
        *_gpu_request(job.shape.gpus),
        *(["-pe", environment, str(job.shape.nodes)] if job.shape.nodes > 1 else []),
        *directives.pairs(chosen),
        "job.sh",
    ]
    return shlex.join(argv)


def _gpu_request(count: int) -> list[str]:
    return ["-l", f"gpu={count}"] if count else []


def _environment(line: str) -> str:
    found = ENVIRONMENT.fullmatch(re.sub(r"^#\s?\$\s*", "", directives.tidy(line)))
    return found[1] if found else ""


def _listing(output: CommandOutput) -> ElementTree.Element | None:
    """None unless the output is a complete listing, since a partial one would make jobs look lost."""
    text = output.stdout[max(output.stdout.find("<job_info"), 0) :]  # This also drops any XML entities.
    if output.status != 0 or not text.startswith("<job_info"):
        return None
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return None


def _status(letters: str, reason: str) -> NativeStatus:
    state = next((ours for theirs, ours in JOB_STATES if set(theirs) & set(letters)), NativeState.UNKNOWN)
    if letters == "r":
        return NativeStatus(state)
    detail = reason or ("held" if "h" in letters else "")
    return NativeStatus(state, f"Grid Engine says {letters[:20]}{f' ({detail[:300]})' if detail else ''}.")


def _node(slots: str, is_used: str, letters: str, has_exclusive: str) -> Node:
    cpus = leading_number(slots)
    if not has_exclusive:
        return Node("", "drained", cpus, "It lacks exclusive=true, so it can't take a timed job")
    for theirs, state, note in QUEUE_STATES:
        if set(theirs) & set(letters):
            return Node("", state, cpus, note)
    return Node("", "busy" if is_used == "1" else "idle", cpus)
