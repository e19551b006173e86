"""A file that each dispatch of due work touches. If it is recent, beat, the broker and a worker all run."""

import contextlib
import time
from pathlib import Path

from django.conf import settings

MAX_AGE_SECONDS = 30


def record() -> None:
    with contextlib.suppress(OSError):  # A full disk has its own report, and must not stop the dispatch.
        _path().touch()


def age() -> float | None:
    """Seconds since the last heartbeat, or None if there has been none."""
    try:
        return max(0, time.time() - _path().stat().st_mtime)
    except OSError:
        return None


def is_recent() -> bool:
    seconds = age()
    return seconds is not None and seconds < MAX_AGE_SECONDS


def _path() -> Path:
    return Path(settings.DATA_DIR) / "pulse"  # The documented name, as in the metric pulse_age_seconds.
