"""The result of reading a job file, and the helpers and messages that all its readers share."""

import contextlib
import difflib
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from accounts.formats.messages import listed
from testbed.schedulers.shapes import Shape

LARGEST_NUMBER = 1_000_000
MAX_VALUE = 100_000  # Macros and variables can double one another.
MAX_STATEMENTS = 2000
MAX_CAUSES = 50
MAX_GPUS = 64

# Why a setting is not used.
OUTPUT = "output is shown as it comes"
MAIL = "no mail is sent about a run"
FOLDER = "a run starts in a folder of its own"
FILES = "the portal copies your code, and any files in its archive"
SITE_CHOICE = "you choose the site for each run"
SITE_SETTINGS = "each site's settings decide it"
CPUS = "a run has its nodes' CPUs, or as many as the problem gives"
GPUS = "a run has the GPUs that the site has, of whatever kind"
LIMITS = "the site's and the event's limits apply"
ENVIRONMENT = "a run gets only the variables that you set"
NAME = "a run has a number, and no name"
STARTING = "the portal starts a run once, in its turn"

# Why a setting is refused: ignoring it would make the program do something else.
WHOLE_GPUS = "A run gets a number of whole GPUs on each node."
NO_INPUT = "A run has no standard input: the path of the problem's input is its first argument."
NO_IMAGE = "A run uses the site's software, and no container."
ONE_PROGRAM = "A run has one program."

_LABELS = {"wall_seconds": "wall time in seconds", "memory_mb": "memory in MB"}
_MEGABYTES = {"B": 1024**-2, "K": 1 / 1024, "M": 1, "G": 1024, "T": 1024**2}


class JobFileError(ValueError):
    """`ambiguous` means that the file says two things, rather than something that can't be done."""

    def __init__(self, message: str, *, ambiguous: bool = False) -> None:
        super().__init__(message)
        self.ambiguous = ambiguous


@dataclass(frozen=True)
class JobFile:
    shape: Shape
    executable: str = ""
    arguments: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    wall_seconds: int | None = None
    memory_mb: int | None = None
    notes: tuple[str, ...] = ()
    sets_nodes: bool = True  # If not, the shape has the fewest possible, and a site may need more.

    def within(self, seconds: int | None, memory_mb: int | None) -> "JobFile":
        """A file's limits are ceilings that suited another cluster, so lower ones replace them."""
        job = self
        for name, unit, most in (("wall_seconds", "s", seconds), ("memory_mb", "MB", memory_mb)):
            if most and (asked := getattr(job, name) or 0) > most:
                note = f"Its limit of {asked:,} {unit} is lowered to {most:,} {unit}, the most allowed here."
                changes: dict[str, Any] = {name: most, "notes": (*job.notes, note)}
                job = replace(job, **changes)
        return job


@dataclass
class Findings:
    """The settings read so far. A submit file can give one setting in its own syntax, in RSL and in XML."""

    values: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    causes: dict[str, bool] = field(default_factory=dict)
    """Each reason to refuse the file, and whether it is only an ambiguity."""

    def refuse(self, cause: JobFileError) -> None:
        self.causes[str(cause)] = cause.ambiguous

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Go on after a fault, so that one refusal can name them all."""
        try:
            yield
        except JobFileError as cause:
            self.refuse(cause)

    def absorb(self, other: "Findings") -> None:
        self.notes += other.notes
        self.causes |= other.causes

    def check(self) -> None:
        if self.causes:
            more = [f"There are {len(self.causes) - MAX_CAUSES:,} more."] * (len(self.causes) > MAX_CAUSES)
            message = " ".join([*list(self.causes)[:MAX_CAUSES], *more])
            raise JobFileError(message, ambiguous=all(self.causes.values()))

    def set(self, name: str, value: Any, source: str) -> None:
        self._require_agreement(_LABELS.get(name, name), self.values.setdefault(name, value), value, source)

    def set_variable(self, name: str, value: str, source: str) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise JobFileError(f"{source} sets {quoted(name)}, which can't name a variable.")
        self._require_agreement(f"variable {name}", self.environment.setdefault(name, value), value, source)

    def _require_agreement(self, label: str, earlier: object, value: object, source: str) -> None:
        first_source = self.sources.setdefault(label, source)
        if earlier != value:
            raise JobFileError(
                f"{first_source} and {source} disagree about the {label}: "
                f"{quoted(earlier)} or {quoted(value)}. Keep one of them.",
                ambiguous=True,
            )

    def pass_over(self, source: str, why: str) -> None:
        self.notes.append(f"{source} is not used: {why}.")


def quoted(value: object) -> str:
    text = " ".join(value) if isinstance(value, tuple) else str(value)
    return repr(text if len(text) <= 60 else f"{text[:60]}…")


def whole_number(text: str, source: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text) or not 1 <= int(text) <= LARGEST_NUMBER:
        raise JobFileError(f"{source} is {quoted(text)}. Give a whole number from 1 to {LARGEST_NUMBER:,}.")
    return int(text)


def gpu_count(text: str, source: str) -> int:
    if not re.fullmatch(r"[0-9]{1,2}", text) or int(text) > MAX_GPUS:
        raise JobFileError(f"{source} is {quoted(text)}. Give a number of GPUs from 0 to {MAX_GPUS}.")
    return int(text)


def megabytes(value: str, source: str, unit: str = "M") -> int:
    """`unit` is that of a bare number."""
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:([KMGT])(?:I?B)?|(B))?", value.upper())
    if not size or not float(size[1]):
        raise JobFileError(f"{source} is {quoted(value)}. Give a size, such as 512MB or 2GB.")
    return math.ceil(float(size[1]) * _MEGABYTES[size[2] or size[3] or unit])


def check_length(count: int) -> None:
    if count > MAX_STATEMENTS:
        raise JobFileError(f"The file passes the limit of {MAX_STATEMENTS:,} statements, or words in one.")


def reasons(names_by_reason: dict[str, str]) -> dict[str, str]:
    return {name: reason for reason, names in names_by_reason.items() for name in names.split()}


def plain_name(name: str) -> str:
    return name.lower().replace("_", "")


def likely_meant(name: str, known: Iterable[str], likeness: float = 0.75) -> str:
    spellings = {plain_name(each).lstrip("-"): each for each in known}
    close = difflib.get_close_matches(plain_name(name)[:60].lstrip("-"), spellings, n=1, cutoff=likeness)
    return spellings[close[0]] if close else ""


def not_honoured(source: str, name: str, known: Iterable[str]) -> JobFileError:
    advice = f"Did you mean {meant}?" if (meant := likely_meant(name, known)) else "Remove it."
    return JobFileError(f"{source} is not something that the portal would honour. {advice}")


def refusal(source: str, reason: str) -> JobFileError:
    return JobFileError(f"{source} can't be honoured. {reason}")


def not_expanded(source: str, names: Iterable[str]) -> JobFileError:
    distinct = [name if len(name) <= 60 else f"{name[:60]}…" for name in dict.fromkeys(names)]
    verb = "is" if len(distinct) == 1 else "are"
    advice = "Write the value out."
    if re.search(
        r"(?i)\((?:process|procid|node|step)[:)]|ARRAY_?(?:TASK_ID|ID|INDEX)|PROCID", " ".join(distinct)
    ):
        advice = "A process finds its own number in the variable GRIDCHALLENGE_RANK."
    return JobFileError(
        f"{source} uses {listed(distinct)}, which {verb} not expanded: the file doesn't set a fixed value. "
        f"{advice}"
    )
