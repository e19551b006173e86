"""Reads the JSON lines of a task graph, a piece at a time. docs/participants/task-graphs.md has the format.

Each line is checked on its own. The browser joins them into a graph, so a reader keeps no state.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from accounts.formats import terminal

VERSION = 1
STATES = ("waiting", "ready", "running", "skipped", "done", "failed")
PIECE_BYTES = 128 * 1024  # A browser handles this much without stalling.
MAX_LINE_BYTES = 1024 * 1024
WINDOW_BYTES = PIECE_BYTES + MAX_LINE_BYTES + 1  # The most that one piece looks at.
MAX_TEXT = 200
MAX_NUMBER = 1e15
UNPRINTABLE = re.compile(rf"{terminal.CODE.pattern}|[\x00-\x1f\x7f]")
BAD_OFFSET = "The offset must be a whole number of bytes."

Event = dict[str, Any]


class BadLine(Exception):
    pass


class Unreadable(Exception):
    """The file is in another version of the format, so the rest of it can't be read."""


@dataclass
class Piece:
    offset: int  # Where the next piece starts.
    events: list[Event] = field(default_factory=list)
    skipped: int = 0
    why_skipped: str = ""  # About the first skipped line.
    more: bool = False  # The next piece can be asked for at once.
    finished: bool = False
    error: str = ""
    notice: str = ""
    snapshot: bool = False  # The events are the whole graph, and replace the earlier ones.
    version: int = VERSION


def parse_offset(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) <= 12 else None


def read_piece(data: bytes, offset: int, finished: bool) -> Piece:
    """Read the whole lines at the start of `data`, which is the file from `offset` on."""
    piece = Piece(offset)
    if offset == 0 and data.startswith((b"\xff\xfe", b"\xfe\xff")):
        piece.error = "The file is in UTF-16. Write it in UTF-8."
        return piece
    used = 0
    for line in data[:WINDOW_BYTES].splitlines(keepends=True):
        is_whole = finished or line.endswith((b"\n", b"\r")) or len(line) > MAX_LINE_BYTES
        if used >= PIECE_BYTES or not is_whole:
            break
        try:
            _take(line, piece)
        except BadLine as fault:
            piece.skipped += 1
            start = line[:60].decode(errors="replace").strip()
            piece.why_skipped = piece.why_skipped or f"{fault}: {start}"
        except Unreadable as fault:
            piece.error = str(fault)
            break
        used += len(line)
    piece.offset += used
    piece.more = not piece.error and PIECE_BYTES <= used < len(data)
    piece.finished = finished and used == len(data)
    return piece


def _take(line: bytes, piece: Piece) -> None:
    if len(line) > MAX_LINE_BYTES:
        raise BadLine("it is longer than 1 MB")
    text = line.decode("utf-8-sig", errors="replace").strip()
    if not text:
        return
    try:
        record = _decode(text)
    except BadLine:
        # A writer that died in mid-line leaves a partial line in front of the next writer's line.
        if (start := text.rfind("{")) > 0 and '"task"' in text[start:]:
            piece.events.append(_event(_decode(text[start:])))
        raise
    piece.events.append(_event(record))


def _decode(text: str) -> dict[str, Any]:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadLine("it is not JSON") from error
    if not isinstance(record, dict):
        raise BadLine("it is not a JSON object")
    return {key: value for key, value in record.items() if value is not None}


def _event(record: dict[str, Any]) -> Event:
    if record.get("version", VERSION) not in (VERSION, str(VERSION)):
        found = str(record["version"])[:20]
        raise Unreadable(f"The file is in version {found} of the format. This monitor reads version 1.")
    if "task" not in record:
        if record.get("end") is True:
            return {"end": True}
        if "version" in record:
            return {"run": _text(record.get("run", ""), "run")}
        raise BadLine('it has no "task"')
    event: Event = {"task": _identifier(record["task"])}
    if "after" in record:
        after = record["after"]
        event["after"] = [_identifier(one) for one in (after if isinstance(after, list) else [after])]
    if "state" in record:
        event["state"] = _text(record["state"], "state").lower()
        if event["state"] not in STATES:
            raise BadLine(f'"state" is not one of {", ".join(STATES)}')
    event |= {key: _text(record[key], key) for key in ("name", "machine", "detail") if key in record}
    return event | {
        key: _number(record[key], key) for key in ("time", "seconds", "progress") if key in record
    }


def _identifier(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | str) or not 0 < len(str(value)) <= MAX_TEXT:
        raise BadLine(f"a task is a whole number, or a text of 1 to {MAX_TEXT} characters")
    return str(value)


def _text(value: object, key: str) -> str:
    if not isinstance(value, str | int | float):
        raise BadLine(f'"{key}" is not a text')
    return " ".join(UNPRINTABLE.sub(" ", str(value)).split())[:MAX_TEXT]


def _number(value: Any, key: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = -1
    if not 0 <= number <= MAX_NUMBER:
        raise BadLine(f'"{key}" is not a number from 0 to 10^15')
    return number
