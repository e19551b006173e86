"""Answers for the requests that Django itself gives up on."""

import sys

from django.conf import settings
from django.core import exceptions
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template import loader
from django.views import defaults

from accounts.core import disk
from accounts.core.forms.secret_uploads import FilesTooLarge
from portal.contest.free.entries import MAX_FIGURES

DISK_FULL = "The portal's disk is full, so nothing of this was saved. Tell the organiser, and send it again."


def server_error(request: HttpRequest) -> HttpResponse:
    """A full disk can fail a request anywhere: in reading an upload, in the database or in the cache."""
    if disk.is_full(sys.exception()):
        return _answer(request, 507, "The disk is full", DISK_FULL)
    return defaults.server_error(request)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if message := _why_too_large(exception):
        return _answer(request, 413, "Too large", message)
    return defaults.bad_request(request, exception)


def _why_too_large(error: BaseException | None) -> str:
    """Which of Django's size limits the request passed, or an empty string."""
    if isinstance(error, exceptions.TooManyFilesSent):
        return (
            f"The request has more than the limit of {settings.DATA_UPLOAD_MAX_NUMBER_FILES} files. "
            f"A free-routine entry can have {MAX_FIGURES} figures."
        )
    if isinstance(error, exceptions.TooManyFieldsSent):
        return f"The request has more than the limit of {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields."
    if isinstance(error, FilesTooLarge):
        return str(error)
    if isinstance(error, exceptions.RequestDataTooBig):
        megabytes = settings.DATA_UPLOAD_MAX_MEMORY_SIZE / 2**20
        return f"The request's text or JSON is larger than the limit of {megabytes:g} MB."
    return ""


def _answer(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    # Without the request, whose context would use the database and the body.
    return HttpResponse(
        loader.render_to_string("error.html", {"title": title, "message": message}), status=status
    )
