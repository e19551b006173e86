"""Taking erased text out of SQLite's files, where free pages and the write-ahead log keep it."""

import contextlib
import logging
import sqlite3
from pathlib import Path

from django.core.cache import cache
from django.db import connection
from django.utils import timezone

from accounts.models import Installation

log = logging.getLogger(__name__)

# Writers wait for a compaction, so a larger database gets at most one an hour.
QUICK_BYTES = 50 * 1024**2
REST_SECONDS = 3600
BUSY_TIMEOUT_SECONDS = 0.5  # Writers also wait while we wait for a reader, such as a backup.


def request() -> None:
    """Ask for a compaction. Call this in the transaction that erases."""
    if connection.vendor == "sqlite":
        Installation.get()
        Installation.objects.update(compaction_requested_at=timezone.now())


def compact_if_requested() -> None:
    requested_at = Installation.objects.values_list("compaction_requested_at", flat=True).first()
    if requested_at is None or connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    path = Path(connection.settings_dict["NAME"])
    if path.stat().st_size > QUICK_BYTES and not cache.add("compacted", True, REST_SECONDS):
        return
    try:
        with contextlib.closing(
            sqlite3.connect(path, BUSY_TIMEOUT_SECONDS, isolation_level=None)
        ) as database:
            if not _empty_log(database):  # Else each try would add a whole copy to the log.
                return
            database.execute("VACUUM")
            if not _empty_log(database):
                return
    except sqlite3.OperationalError as error:
        log.warning("The database could not be compacted after an erasure, and will be later: %s", error)
        return
    Installation.objects.filter(compaction_requested_at=requested_at).update(compaction_requested_at=None)


def _empty_log(database: sqlite3.Connection) -> bool:
    is_busy, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_busy
