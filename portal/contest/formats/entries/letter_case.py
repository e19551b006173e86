"""Rename files to the spelling that a project's Makefile and includes use.

Windows and macOS find `Main.c` when a Makefile asks for `main.c`, and sites don't. Likewise, the zip tool
and the editor may have written `größe.c` in two different encodings.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from portal.contest.formats.entries import sources

_WORD = re.compile(r"[\w+.\x80-\U0010ffff-]+")


def as_mentioned(paths: list[str], mentions: str) -> list[str]:
    """Respell each code file that the text `mentions` always spells in one other way."""
    words = set(_WORD.findall(mentions))
    spellings: dict[str, set[str]] = defaultdict(set)
    for word in words:
        spellings[_key(word)].add(word)
    namesakes = Counter(_key(PurePosixPath(path).name) for path in paths)

    def respelled(path: PurePosixPath) -> str:
        wanted = spellings[_key(path.name)]
        if not path.stem.isascii():
            wanted = wanted or {word[:-2] + path.suffix for word in spellings[_key(f"{path.stem}.o")]}
        # Java, Python and Rust find a file by a name in the code, and make by its object's name or its stem.
        found_otherwise = path.suffix in (".java", ".py", ".rs") or not words.isdisjoint(
            [f"{path.stem}.o", path.stem]
        )
        if len(wanted) != 1 or namesakes[_key(path.name)] > 1 or found_otherwise:
            return str(path)
        return str(path.with_name(min(wanted)))

    return [respelled(PurePosixPath(path)) if sources.is_code(path) else path for path in paths]


def _key(name: str) -> str:
    """Return a key that is the same for a name in any letter case and any encoding."""
    stem, _, suffix = name.rpartition(".")
    return re.sub(r"[^\0-\x7f].*", "?", stem).lower() + f".{suffix.lower()}"
