"""Whether background work is being done. A recent pulse proves beat, the broker and a worker together."""

import contextlib
import time
from pathlib import Path

from django.conf import settings

PATIENCE_SECONDS = 30


def record() -> None:
    with contextlib.suppress(OSError):  # A full disk is reported as such, and must not stop the sweep.
        _path().touch()


def age() -> float | None:
    """Seconds since the last sweep, or None if there has been none."""
    try:
        return max(0, time.time() - _path().stat().st_mtime)
    except OSError:
        return None


def is_recent() -> bool:
    seconds = age()
    return seconds is not None and seconds < PATIENCE_SECONDS


def _path() -> Path:
    return Path(settings.DATA_DIR) / "pulse"
