"""Keeps a problem's built programs on a site, for later jobs."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from ..building.builder import Program
from ..host import files


def find(home: Path) -> Program | None:
    """The cached program, if it is complete: clusters purge old files from their work folders one by one."""
    with suppress(OSError, ValueError):
        record = json.loads((home / "built.json").read_text())
        if record["sizes"] == _sizes(home / "program"):
            return Program(home / "program", record["argv"])
    return None


def _sizes(folder: Path) -> dict[str, int]:
    return {
        str(path.relative_to(folder)): path.stat().st_size for path in folder.rglob("*") if path.is_file()
    }


def keep(draft: Path, argv: list[str], home: Path) -> None:
    """Make `draft`, whose folder `program` has a finished build, the cached program at `home`."""
    files.write_json(draft / "built.json", {"argv": argv, "sizes": _sizes(draft / "program")}, durable=True)
    try:
        draft.rename(home)
    except OSError:
        if not find(home):  # Otherwise another job has just built the same, and may be using it.
            files.remove(home)
            draft.rename(home)
