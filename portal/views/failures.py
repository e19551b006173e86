import errno
import sys

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template import loader
from django.views import defaults

DISK_FULL = "The portal's disk is full, so nothing of this was saved. Tell the organiser, and send it again."


def server_error(request: HttpRequest) -> HttpResponse:
    """A full disk can fail a request anywhere: in reading an upload, in the database or in the cache."""
    if not _is_full_disk(sys.exception()):
        return defaults.server_error(request)
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": DISK_FULL}, status=507)
    # Without the request, whose context would use the database.
    page = loader.render_to_string("error.html", {"title": "The disk is full", "message": DISK_FULL})
    return HttpResponse(page, status=507)


def _is_full_disk(error: BaseException | None) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    cause = error.__cause__ if isinstance(error, DatabaseError) else None
    # SQLite says IOERR_SHMSIZE when it has no room for its write-ahead log's index.
    return getattr(cause, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE") or (
        getattr(cause, "sqlstate", "") == "53100"
    )
