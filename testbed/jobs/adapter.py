"""What the portal needs from a batch system. An adapter only builds commands and parses their output."""

import dataclasses
import enum
from collections.abc import Sequence
from typing import Protocol


@dataclasses.dataclass(frozen=True)
class JobDescription:
    """A job in no scheduler's terms. It is `job.sh` in the current folder, and writes to `job.log`."""

    name: str
    wall_seconds: int
    exclusive: bool = True
    queue: str = ""
    project: str = ""
    directives: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class CommandOutput:
    status: int | None  # None if the program is missing or didn't answer.
    stdout: str
    stderr: str


class NativeState(enum.Enum):
    WAITING = "waiting"
    RUNNING = "running"
    GONE = "gone"
    UNKNOWN = "unknown"  # The scheduler can't say. This is never a failure of the job.


class SubmitError(Exception):
    """Carries the scheduler's own message. `permanent` means that the same job would be refused again."""

    def __init__(self, message: str, *, permanent: bool) -> None:
        super().__init__(message)
        self.permanent = permanent


class Adapter(Protocol):
    shares_front_end: bool  # Whether jobs need the machine lock to hold their node alone.

    def directives(self, job: JobDescription) -> list[str]:
        """The lines that follow the script's first."""

    def submit_command(self, job: JobDescription) -> list[str]: ...

    def parse_submit(self, output: CommandOutput) -> str:
        """Return the scheduler's id for the job, or raise SubmitError."""

    def status_command(self, native_ids: Sequence[str]) -> list[str]: ...

    def parse_status(self, output: CommandOutput, native_ids: Sequence[str]) -> dict[str, NativeState]: ...

    def cancel_command(self, native_id: str) -> list[str]: ...
