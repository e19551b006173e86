"""Lists of nodes as administrators write them: one on each line, with commas, or as node[01-16,20]."""

import itertools
import re

MAX_NODES = 20_000
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}")
ITEM = re.compile(r"(?:\[[^\]]*\]|[^\s,])+")


def expand(text: str) -> list[str]:
    """Raises ValueError, with a message for the person who wrote the list."""
    names: dict[str, None] = {}
    for item in ITEM.findall(text):
        parts = re.split(r"\[([^\]]*)\]", item)
        choices = [_numbers(part, item) if place % 2 else [part] for place, part in enumerate(parts)]
        for count, pieces in enumerate(itertools.product(*choices)):
            if not NAME.fullmatch(name := "".join(pieces)):
                raise ValueError(f"{item[:60]} is not a host name.")
            names[name] = None
            if max(len(names) - 1, count) >= MAX_NODES:
                raise ValueError(f"A site can have at most {MAX_NODES:,} nodes.")
    return list(names)


def _numbers(ranges: str, item: str) -> list[str]:
    numbers: list[str] = []
    for part in ranges.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{item[:60]} is not a range such as node[01-16].")
        span = range(int(match[1]), int(match[2] or match[1]) + 1)
        if len(numbers) + len(span) > MAX_NODES:
            raise ValueError(f"A site can have at most {MAX_NODES:,} nodes.")
        numbers += (str(number).zfill(len(match[1])) for number in span)
    return numbers
