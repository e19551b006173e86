"""Reading a site's replies, which may hold anything."""

import json
import math
from typing import Any

from accounts.formats.messages import printable_line
from testbed.onsite.frontend import Answer
from testbed.schedulers.adapter import CommandOutput

MAX_DEPTH = 30


def parse(line: bytes, count: int) -> list[Answer] | None:
    """`count` answers that any database can store, or None."""
    try:
        answers = _storable(json.loads(line), MAX_DEPTH)
    except (ValueError, RecursionError):
        return None
    fits = isinstance(answers, list) and len(answers) == count and all(isinstance(a, dict) for a in answers)
    return answers if fits else None


def text(answer: Answer, name: str, limit: int = 300) -> str:
    """A field as one printable line."""
    value = answer.get(name)
    return one_line(value, limit) if isinstance(value, str) else ""


def one_line(value: str, limit: int = 300) -> str:
    line = printable_line(value[: 4 * limit])
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def number(answer: Answer, name: str) -> float | None:
    value = answer.get(name)
    return value if isinstance(value, int | float) and 0 <= value < 2**63 else None


def part(answer: Answer, name: str) -> Answer:
    value = answer.get(name)
    return value if isinstance(value, dict) else {}


def log(answer: Answer) -> str:
    """The last words of a job's log, on one line."""
    return " ".join(text(answer, "log", 2000).split()[-60:])


def output(answer: Answer) -> CommandOutput:
    status, stdout, stderr = answer.get("status"), answer.get("stdout"), answer.get("stderr")
    return CommandOutput(
        status if isinstance(status, int) else None,
        stdout if isinstance(stdout, str) else "",
        text(answer, "error") or (stderr if isinstance(stderr, str) else ""),
    )


def _storable(value: Any, depth: int) -> Any:
    if depth < 0:
        raise ValueError("nested too deeply")
    if isinstance(value, str):
        return value.replace("\0", "").encode(errors="replace").decode()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, list):
        return [_storable(item, depth - 1) for item in value]
    if isinstance(value, dict):
        return {_storable(name, depth): _storable(item, depth - 1) for name, item in value.items()}
    return value
