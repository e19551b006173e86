"""Windows and macOS find `Main.c` when a Makefile asks for `main.c`. Sites don't, so it is renamed."""

import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from portal.contest import sources

INCLUDE = re.compile(rb"""include[ \t]*+["'<]([ -!#-&(-=?-~]{1,200}+)["'>]""")
MAX_INCLUDES = 10_000
_FILE_NAME = re.compile(r"(?<![\w+.-])[\w+-]++\.[\w.+-]++")


def as_mentioned(paths: dict[int, str], mentions: str) -> dict[int, str]:
    """Respell each source file that `mentions` names in one other way, and never in its own."""
    spellings: dict[str, set[str]] = defaultdict(set)
    for word in _FILE_NAME.findall(mentions):
        spellings[word.lower()].add(word)
    namesakes = Counter(PurePosixPath(path).name.lower() for path in paths.values())

    def respelled(path: PurePosixPath) -> str:
        wanted = spellings[path.name.lower()]
        # Java and Python find a file by a name in the code, and a pattern rule finds it by its object's.
        found_otherwise = (
            path.suffix in (".java", ".py") or f"{path.stem}.o" in spellings[f"{path.stem.lower()}.o"]
        )
        if len(wanted) != 1 or namesakes[path.name.lower()] > 1 or found_otherwise:
            return str(path)
        return str(path.with_name(min(wanted)))

    return {
        position: respelled(PurePosixPath(path)) if sources.is_code(path) else path
        for position, path in paths.items()
    }
