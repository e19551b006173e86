"""What the portal needs from a batch system. An adapter only builds commands and parses their output."""

import dataclasses
import enum
import math
from collections.abc import Sequence
from typing import Literal, Protocol

from testbed.jobs.shapes import Shape

MAX_MESSAGE = 1000


@dataclasses.dataclass(frozen=True)
class JobDescription:
    """A job in no scheduler's terms. It is `job.sh` in the current folder, and writes to `job.log`."""

    name: str  # Unique, unlike a scheduler's ids, which start again when it loses its state.
    wall_seconds: int
    memory_mb: int | None = None
    exclusive: bool = True
    queue: str = ""
    project: str = ""
    qos: str = ""
    directives: tuple[str, ...] = ()
    shape: Shape = dataclasses.field(default_factory=Shape)
    reservation: str = ""  # The scheduler's name for it.

    @property
    def cpus_per_node(self) -> int:
        """The fewest that give each process its own."""
        return math.ceil(self.shape.count / self.shape.nodes)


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


class NativeState(enum.Enum):
    WAITING = "waiting"  # Also while it is held: a person may release it.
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


@dataclasses.dataclass(frozen=True)
class Survey:
    """The nodes and jobs of the site's queue, whoever they belong to."""

    nodes: list[Node]
    waiting: int
    running: int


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
    shares_front_end: bool  # Whether jobs need the machine lock to hold their node alone.
    types: frozenset[str]  # The job types that it can express. A site may still lack what one needs.

    def directives(self, job: JobDescription) -> list[str]:
        """The lines that follow the script's first. Raises SubmitError for one that can't be used."""

    def run_once(self, job: JobDescription) -> list[str]:
        """Lines that end the script if it has already run in this folder, or can't run in one piece."""

    def on_each_node(self, job: JobDescription, command: str) -> list[str]:
        """The script's last lines: run the shell `command` once on each node, and wait for all.

        It runs in the job's folder, which is also `$run`, with the script's exported variables,
        GRIDCHALLENGE_NODE_INDEX (from 0) and GRIDCHALLENGE_NODE_COUNT.
        """

    def submit_command(self, job: JobDescription) -> list[str]: ...

    def find_command(self, job: JobDescription) -> list[str]:
        """Prints what submitting this job printed, or nothing if there is no such job. Fails if unsure."""

    def parse_submit(self, output: CommandOutput) -> str:
        """Return the scheduler's id for the job, or raise SubmitError."""

    def status_command(self, jobs: Sequence[NativeJob]) -> list[str]: ...

    def parse_status(self, output: CommandOutput, jobs: Sequence[NativeJob]) -> list[NativeStatus]:
        """One status for each job, in order."""

    def cancel_command(self, job: NativeJob) -> list[str]:
        """Succeeds if the job has already gone."""

    def survey_commands(self, queue: str) -> list[list[str]]: ...

    def parse_survey(self, outputs: Sequence[CommandOutput], queue: str) -> Survey | None:
        """None if there is no batch system. Raises SchedulerError if it can't take jobs."""

    def daemons_command(self, queue: str) -> list[str] | None:
        """Prints `NODE ADDRESS PORT STATE` for each node's daemon, so that it can be probed."""
