"""The small JSON files through which the pilot and the portal talk."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any


def read(path: Path) -> dict[str, Any]:
    """The file's object, or an empty one if it can't be read just now."""
    try:
        os.listdir(path.parent)  # Makes an NFS client forget what it knew of the folder.
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def write(path: Path, data: dict[str, Any]) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_text(json.dumps(data))
    draft.replace(path)
