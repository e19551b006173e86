"""Printing for people and for scripts."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence

from accounts.formats import terminal


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_result(value: object, text: str, *, as_json: bool) -> None:
    print(json.dumps(value, indent=2) if as_json else printable(text))


def printable(text: str) -> str:
    """Remove control codes, so that other people's text can't control the terminal."""
    text = terminal.plain(text)
    return "".join(c if c in "\n\t" or unicodedata.category(c) not in ("Cc", "Cs") else "?" for c in text)


def say(text: str) -> None:
    """Print to standard error, for commands whose standard output belongs to the user's program."""
    print(printable(text), file=sys.stderr, flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    lines = [
        [" ".join(printable("-" if cell is None else str(cell)).split()) for cell in row] for row in rows
    ]
    if not lines:
        print(empty)
        return
    lines.insert(0, list(headings))
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)
