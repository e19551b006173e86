"""The data folder's disk: keeping some of it free, and knowing when it is full."""

import errno
import logging
import math
import os
import shutil
import tempfile
import time
from typing import BinaryIO

from django.conf import settings

# Uploads leave the smaller of these free, so that logins, verdicts and revocations can still be saved.
RESERVE_BYTES, RESERVE_SHARE = 500 * 1024 * 1024, 0.02
LOG_INTERVAL_SECONDS = 60


def require_room(size: int) -> None:
    usage = shutil.disk_usage(settings.DATA_DIR)
    if usage.free - size < min(RESERVE_BYTES, usage.total * RESERVE_SHARE):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def scratch_file() -> BinaryIO:
    """A nameless file, which a killed process can't leave behind. /tmp is avoided: it is often in memory."""
    return tempfile.TemporaryFile(dir=settings.DATA_DIR)


def is_full(error: BaseException | None) -> bool:
    """Whether a full disk is what caused `error`, in a file or in the database."""
    return error is not None and (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        # SQLite says IOERR_SHMSIZE when it has no room for its write-ahead log's index.
        or getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
        or getattr(error, "sqlstate", "") == "53100"
        or is_full(error.__cause__)
    )


class FullDiskLogFilter(logging.Filter):
    """A full disk fails every request and task alike. Log that once a minute, without a traceback."""

    next_at = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        if not is_full(error):
            return True
        if time.monotonic() < self.next_at:
            return False
        self.next_at = time.monotonic() + LOG_INTERVAL_SECONDS
        record.msg, record.args = "The disk is full (%s). This is logged once a minute.", (error,)
        record.exc_info = record.exc_text = None
        return True
