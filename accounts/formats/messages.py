"""Helpers for messages about a person's file. Starter kits carry this module, so it keeps to Python 3.9."""

from collections.abc import Sequence


def listed(items: Sequence[object], most: int = 20) -> str:
    return ", ".join(map(str, items[:most])) + (f" and {len(items) - most:,} more" if items[most:] else "")


def first_notes(notes: list[str], most: int) -> list[str]:
    return [*notes[:most], f"Notes that are not shown: {len(notes) - most:,}."] if notes[most:] else notes


def printable_line(text: str) -> str:
    """Replace each run of whitespace and unprintable characters with one space."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
