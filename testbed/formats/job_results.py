"""The runner's result.json and progress.json, as the portal reads them from a site that may send anything."""

import enum
import re
from fnmatch import fnmatchcase
from ipaddress import IPv4Address
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from testbed.onsite.runner.job import MAX_ADDRESSES
from testbed.onsite.runner.sandbox import toolchain

MOST_NEEDS = 500
Seconds = Annotated[float, Field(ge=0, lt=1e12)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class Verdict(enum.StrEnum):
    ACCEPTED = "accepted"
    WRONG_ANSWER = "wrong_answer"
    BUILD_FAILED = "build_failed"
    CRASHED = "crashed"
    TIME_LIMIT = "time_limit"
    MEMORY_LIMIT = "memory_limit"
    OUTPUT_LIMIT = "output_limit"

    @property
    def label(self) -> str:
        return self.replace("_", " ").capitalize()


class Progress(BaseModel):
    stage: str = Field(default="", max_length=40)
    done: Count = 0
    total: Count = 0


class Fault(BaseModel):
    """Why a job did not do its work. It is never an entry's verdict."""

    kind: str = "site"
    code: str = ""
    message: str
    log: str = ""
    entry: str | None = None  # The label of the entry that was being judged.


class Record(BaseModel):
    """A part of a report that is kept whole, with the fields that only pages and archives show."""

    model_config = ConfigDict(extra="allow")

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class Gate(Record):
    kind: str
    verdict: Verdict


class Round(Record):
    case: str = ""  # Empty for the one case of a problem that lists none.
    verdict: Verdict
    seconds: Seconds
    nodes: Annotated[int, Field(ge=1, lt=2**31)] = 1  # That the run had, over all its sites.
    clean: bool
    failure: str = ""  # As in "gave a wrong answer".
    process_seconds: Seconds | None = None  # Only where `seconds` is the harness's figure.
    page_cache: Literal["", "warm", "cold"] = ""  # Only for an input on disk.

    @property
    def is_disturbed(self) -> bool:
        """A disturbance excuses slowness, and no other failure."""
        return not self.clean and self.verdict in (Verdict.ACCEPTED, Verdict.TIME_LIMIT)


class Build(Record):
    seconds: Seconds | None = None


class Feedback(Record):
    """An entry's run on the public sample. Its author may see all of this."""

    verdict: Verdict
    failure: str = ""  # As in "gave a wrong answer".
    stdout: str = ""
    stderr: str = ""
    checker: str = ""  # What the checker printed.
    backtrace: str = ""

    @property
    def parts(self) -> list[tuple[str, str]]:
        """The heading and text of each part that there is."""
        texts = {
            "Backtrace": self.backtrace,
            "The checker's message": self.checker,
            "Standard error": self.stderr,
            "Standard output": self.stdout,
        }
        return [(heading, text) for heading, text in texts.items() if text.strip()]

    @property
    def text(self) -> str:
        outcome = f"On the public sample, the program {self.failure or 'gave the right answer'}."
        return "\n\n".join([outcome, *(f"{heading}:\n{text.rstrip()}" for heading, text in self.parts)])


class Spent(BaseModel):
    """What a program cost its job, with the sandboxes, and with the checker or the generator."""

    gates: Seconds
    rounds: Seconds


class EntryReport(Record):
    verdict: Verdict
    build: Build = Build()
    feedback: Feedback | None = None
    gates: list[Gate] = []
    rounds: list[Round]
    spent: Spent | None = None


class ReferenceReport(BaseModel):
    gates: list[Gate] = []
    rounds: list[Round] = []
    has_one_answer: bool = False
    spent: Spent | None = None
    yardstick: dict[str, list[Seconds]] = {}  # By case.


class Stack(BaseModel):
    frames: list[Annotated[str, Field(max_length=200)]] = Field(min_length=1, max_length=64)  # Callers first.
    samples: Annotated[int, Field(gt=0, lt=2**31)]


class Profile(BaseModel):
    stacks: list[Stack] = Field(default=[], max_length=1000)
    note: str = Field(default="", max_length=1000)  # Why there are no stacks.


class PracticeReport(BaseModel):
    state: Literal["done", "failed", "build_failed"]
    detail: str
    log: str
    exit_status: Annotated[int, Field(ge=0, le=255)] | None = None
    seconds: Seconds | None = None
    compiler: str | None = None
    cpu_seconds: Seconds | None = None
    peak_memory_kb: int | None = None
    process_seconds: Seconds | None = None  # If `seconds` is what the harness reported.
    verdict: Verdict | None = None  # Of a run that was checked.
    checker: str = ""  # What the checker printed.
    profile: Profile | None = None


class RankReport(BaseModel):
    rank: int
    site: str
    node: str
    succeeded: bool
    seconds: Seconds


class Listener(BaseModel):
    """What a site reports of a node or a relay, cut down to what the other sites may be told."""

    addresses: list[IPv4Address] = Field(min_length=1, max_length=MAX_ADDRESSES)
    port: int = Field(ge=1024, le=65535)
    machine: str = Field(default="", max_length=200)


class RouteReport(BaseModel):
    origin: str
    target: str
    kind: Literal["direct", "reversed", "relayed"]
    via: list[str] = Field(max_length=3)
    round_trip_seconds: Seconds
    bytes_per_second: float = Field(ge=0, lt=1e15)


class ProbeReport(BaseModel):
    software: dict[str, dict[str, Any]] = {}  # What each tool answered, as a front end would give it.
    types: dict[str, str] = {}  # For each job type that was tried: why it failed, or nothing.


class Needs(BaseModel):
    """What a toolchain needs in the sandbox. Names that could not go into the site's settings are dropped."""

    paths: list[str] = []
    withheld: list[str] = []  # Needed too, but they hold private files.
    variables: list[str] = []
    mpi_launcher: str = Field(default="", max_length=16)  # The one that the job used.

    @field_validator("paths", "withheld")
    @classmethod
    def _absolute(cls, paths: list[str]) -> list[str]:
        return [path for path in paths if re.fullmatch(r"/.{0,400}\S", path) and path.isprintable()][
            :MOST_NEEDS
        ]

    @field_validator("variables")
    @classmethod
    def _passable(cls, names: list[str]) -> list[str]:
        plain = [name for name in names if len(name) < 100 and "*" not in name]
        return [name for name in plain if not toolchain.why_withheld(name)][:MOST_NEEDS]

    def paths_beyond(self, shown: list[str]) -> list[str]:
        return [path for path in self.paths if not any(map(PurePosixPath(path).is_relative_to, shown))]

    def variables_beyond(self, patterns: list[str]) -> list[str]:
        return [name for name in self.variables if not any(fnmatchcase(name, one) for one in patterns)]


class Report(BaseModel):
    """The result of a job that did its work. The job's spec says which of the parts it must have."""

    status: Literal["done"]
    node: str
    cpu: str
    cpus: int
    gpu: str = ""  # The number and model of the job's GPUs, if it has any.
    isolation: str
    seconds: Seconds | None = None  # What the work took, once the job had its machine and a sandbox.
    sandbox_kind: str = Field(default="", max_length=40)  # The runner's code for the sandbox that it chose.

    # Judging.
    entries: dict[str, EntryReport] = {}
    postponed: dict[str, Seconds] = {}  # The entries that were too slow for it, and what they would take.
    reference: ReferenceReport = ReferenceReport()
    tolerates_load: bool = False
    toolchain: dict[str, str] = {}
    other_cpus: str | None = None
    sites: list[str] = []
    other_sites: dict[str, dict[str, str]] = {}  # The CPUs and toolchain of each other rank.

    practice: PracticeReport | None = None
    ranks: list[RankReport] = []  # Of a multi-site practice run.
    routes: list[RouteReport] = Field(default=[], max_length=1000)  # Between a multi-site run's sites.
    probe: ProbeReport = ProbeReport()
    needs: Needs | None = None


class Failure(BaseModel):
    """The result of a job that could not do its work."""

    status: Literal["fault"]
    fault: Fault
    needs: Needs | None = None
