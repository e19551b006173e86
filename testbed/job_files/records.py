import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from testbed.jobs.shapes import Shape

LARGEST_NUMBER = 1_000_000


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


@dataclass
class Findings:
    """What a file has said so far. A submit file can say the same thing in three languages."""

    values: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def set(self, name: str, value: Any, source: str) -> None:
        if self.values.setdefault(name, value) != value:
            raise JobFileError(
                f"{self.sources[name]} and {source} disagree about the {name}: "
                f"{quoted(self.values[name])} or {quoted(value)}. Keep one of them.",
                ambiguous=True,
            )
        self.sources.setdefault(name, source)

    def set_variable(self, name: str, value: str, source: str) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise JobFileError(f"{source} sets {quoted(name)}, which can't name a variable.")
        self.set(f"variable {name}", value, source)

    @property
    def environment(self) -> dict[str, str]:
        named = ((name.partition("variable "), value) for name, value in self.values.items())
        return {name: value for (_, is_variable, name), value in named if is_variable}

    def pass_over(self, source: str, why: str) -> None:
        self.notes.append(f"{source} is not used: {why}.")


def quoted(value: object) -> str:
    text = " ".join(value) if isinstance(value, tuple) else str(value)
    return repr(text if len(text) <= 60 else f"{text[:60]}…")


def whole_number(text: str, source: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text) or not 1 <= int(text) <= LARGEST_NUMBER:
        raise JobFileError(f"{source} is {quoted(text)}. Give a whole number from 1 to {LARGEST_NUMBER:,}.")
    return int(text)


def plain_name(name: str) -> str:
    return name.lower().replace("_", "")


def not_honoured(source: str, name: str, known: Iterable[str]) -> JobFileError:
    spellings = {plain_name(each): each for each in known}
    close = difflib.get_close_matches(plain_name(name)[:60], spellings, n=1, cutoff=0.75)
    advice = f"Did you mean {spellings[close[0]]}?" if close else "Remove it."
    return JobFileError(f"{source} is not something that the portal would honour. {advice}")
