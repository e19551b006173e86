"""What the portal needs from a batch system. An adapter only builds commands and parses their output."""

import dataclasses
import enum
import math
import re
import secrets
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from testbed.schedulers.placements import Placement
from testbed.schedulers.shapes import Shape

MAX_MESSAGE = 1000
RUN_ONCE = "mkdir started 2>/dev/null || exit 0  # A job that was submitted twice still runs once."


@dataclasses.dataclass(frozen=True)
class JobDescription:
    """A job for any scheduler. It is `job.sh` in the current folder, and writes `job.log`."""

    name: str  # Unique, unlike a scheduler's ids, which start again when it loses its state.
    wall_seconds: int
    memory_mb: int | None = None
    queue: str = ""
    project: str = ""
    qos: str = ""
    directives: tuple[str, ...] = ()
    shape: Shape = dataclasses.field(default_factory=Shape)
    reservation: str = ""  # The scheduler's name for the reservation to run in.
    node_cpus: int = 0  # The CPUs of a whole node, or 0 if that is unknown.
    exclusive: bool = True  # It has whole nodes to itself. Only a job that times nothing may share them.


@dataclasses.dataclass(frozen=True)
class SessionRequest:
    """A participant's interactive job, on a share of one node."""

    seconds: float
    wait_seconds: float
    tty: bool = False
    unbuffered: bool = False
    cpus: int = 1
    gpus: int = 0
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

    @property
    def ssh_terminal_option(self) -> str:
        return "-tt" if self.tty else "-T"


class SessionCommands(NamedTuple):
    """Bash scripts that the participant runs on the front end."""

    start: str  # Waits for a node, and runs the script whose path is $1 there.
    cancel: str


@dataclasses.dataclass(frozen=True)
class NativeJob:
    name: str
    id: str  # Empty if the scheduler's answer never reached the portal.


@dataclasses.dataclass(frozen=True)
class CommandOutput:
    status: int | None  # None if the program is missing or didn't answer.
    stdout: str
    stderr: str

    @property
    def message(self) -> str:
        text = " ".join((self.stderr.strip() or self.stdout).split())
        return text[-MAX_MESSAGE:] or f"exit status {self.status}"

    def job_id(self, pattern: str, transient_error: re.Pattern[str], advice: str = "") -> str:
        """The first group of `pattern` in a submit command's output. Raises SubmitError if it failed."""
        if self.status == 0 and (found := re.search(pattern, self.stdout, re.MULTILINE)):
            return found[1][:100]
        is_transient = self.status is None or self.status < 0 or transient_error.search(self.stderr)
        raise SubmitError(f"{self.message} {advice}".strip(), permanent=not is_transient)


class NativeState(enum.Enum):
    WAITING = "waiting"  # Includes a job on hold in the scheduler, since a person may release it.
    IMPOSSIBLE = "impossible"  # Accepted, but it can never start.
    RUNNING = "running"
    INTERRUPTED = "interrupted"  # Suspended part way, so its times would be wrong.
    GONE = "gone"
    UNKNOWN = "unknown"  # The scheduler can't say. This is never a failure of the job.


@dataclasses.dataclass(frozen=True)
class NativeStatus:
    state: NativeState
    message: str = ""  # In the scheduler's own words.


NodeState = Literal["idle", "busy", "down", "drained", "asleep", "unknown"]


@dataclasses.dataclass(frozen=True)
class Node:
    name: str
    state: NodeState
    cpus: int = 0
    note: str = ""
    gpus: int = 0  # All that it has for jobs, in use or not.
    memory_mb: int = 0  # The most that a job could be given, or 0 if that is unknown.


@dataclasses.dataclass(frozen=True)
class ClusterState:
    """The nodes of the site's queue. Other people's jobs are never asked about."""

    nodes: list[Node]


class QueryCosts(NamedTuple):
    """How many queries each command makes, as the scheduler's server counts them."""

    status: int = 0  # `find_command` costs the same.
    cluster_state: int = 0
    daemons: int = 0
    cancel: int = 0  # To look the job up.


def leading_number(text: str, digits: int = 6) -> int:
    found = re.match(f"[0-9]{{1,{digits}}}", text)
    return int(found[0]) if found else 0


class SchedulerError(Exception):
    """Carries the scheduler's own message, and in `advice` what to try."""

    def __init__(self, message: str, advice: str = "") -> None:
        super().__init__(message)
        self.advice = advice


class SubmitError(SchedulerError):
    """`permanent` means that the same job would be refused again."""

    def __init__(self, message: str, *, permanent: bool) -> None:
        super().__init__(message)
        self.permanent = permanent


class Adapter(Protocol):
    """Subclass this, and add an instance to `registry.ADAPTERS`."""

    label: str
    setup_note: str = ""  # Shown where a site's scheduler is chosen.
    shares_front_end: bool = False  # Jobs run on the front end, and take turns through the machine lock.
    has_reservations: bool = False  # A job can run in a named reservation.
    agent_makes_reservations: bool = False

    # These identify the scheduler of a site that was added without naming one.
    detect_command: Sequence[str] = ()  # Prints something only if this scheduler answers.
    config_paths: Sequence[str] = ()  # Shell patterns for files that exist where it is set up.
    submit_program: str = ""

    job_variables: Sequence[str] = ()  # Prefixes of the variables by which mpiexec detects a job.
    kills_only_process_group: bool = False  # Processes that have left the group outlive the job.
    query_costs: QueryCosts = QueryCosts()
    placement_commands: Sequence[Sequence[str]] = ()  # List the queues, accounts and QOS open to the judge.

    def directives(self, job: JobDescription) -> list[str]:
        """The lines after the script's `#!` line. Raises SubmitError if a site's directive can't be used."""

    def run_once(self, job: JobDescription) -> list[str]:
        """Lines that end the script if it has already run in this folder, or can't run in one piece."""
        return [RUN_ONCE]

    def on_each_node(self, job: JobDescription, command: str) -> list[str]:
        """The script's last lines: run the shell `command` once on each node, and wait for all.

        It runs in the job's folder, which is also `$run`, with the script's exported variables,
        GRIDCHALLENGE_NODE_INDEX (from 0) and GRIDCHALLENGE_NODE_COUNT.
        """

    def submit_command(self, job: JobDescription) -> list[str]: ...

    def trial_command(self, job: JobDescription) -> list[str] | None:
        """Succeeds if `submit_command` would, and leaves no job. None if there is no way to ask."""
        return None

    def parse_placements(self, listings: Sequence[str]) -> list[Placement]:
        """The likeliest first. A command that failed has an empty listing."""
        return []

    def find_command(self, job: JobDescription) -> list[str]:
        """Prints what submitting this job printed, or nothing if there is no such job. Fails if unsure."""

    def parse_submit(self, output: CommandOutput) -> str:
        """Return the scheduler's id for the job, or raise SubmitError."""

    def status_command(self, jobs: Sequence[NativeJob]) -> list[str]:
        """One query of the scheduler, however many jobs there are."""

    def parse_status(self, output: CommandOutput, jobs: Sequence[NativeJob]) -> list[NativeStatus]:
        """One status for each job, in order."""

    def cancel_command(self, job: NativeJob) -> list[str]:
        """Succeeds if the job has already gone."""

    def cluster_state_commands(self, queue: str) -> list[list[str]]: ...

    def parse_cluster_state(self, outputs: Sequence[CommandOutput], queue: str) -> ClusterState | None:
        """None if there is no batch system. Raises SchedulerError if the scheduler can't take jobs."""

    def daemons_command(self, queue: str) -> list[str] | None:
        """Prints `NODE ADDRESS PORT STATE` for each node's daemon, so that it can be probed."""
        return None

    def session_commands(self, job: SessionRequest) -> SessionCommands:
        """Raises SubmitError if there is no batch system."""
