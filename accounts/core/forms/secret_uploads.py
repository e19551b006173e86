"""For requests that may hold a private key by mistake: none of it reaches a disk or an error report."""

import functools
import io
from collections.abc import Callable
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.core.files.uploadedfile import InMemoryUploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from accounts.formats.credentials.text import MAX_BYTES

View = Callable[..., HttpResponseBase]
REQUEST_BUDGET = 32 * 1024 * 1024
_LIMIT = "memory_only_limit"


class FilesTooLarge(RequestDataTooBig):
    pass


class MemoryOnlyHandler(FileUploadHandler):
    """Keeps the start of each file and drops the rest. Django's own handlers put a large file on disk."""

    def __init__(self, request: HttpRequest, limit: int) -> None:
        super().__init__(request)
        self.keep = limit + 1  # One byte over, so that the reader sees that the limit is passed.
        self.total = 0

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self.content = io.BytesIO()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.total += self.content.write(raw_data[: max(0, self.keep - start)])
        if self.total > REQUEST_BUDGET:
            raise FilesTooLarge(
                f"Together, the files are larger than the limit of {REQUEST_BUDGET >> 20} MB."
            )

    def file_complete(self, file_size: int) -> InMemoryUploadedFile:
        size = self.content.tell()
        self.content.seek(0)
        return InMemoryUploadedFile(self.content, self.field_name, self.file_name, None, size, None)


def in_memory(view: View, limit: int = MAX_BYTES) -> View:
    """Keep a view's uploads in memory. This is enough for an API route, which has no CSRF check."""

    @functools.wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        prepare(request, guarded)
        return view(request, *args, **kwargs)

    vars(guarded)[_LIMIT] = limit  # Decorators outside this one copy it.
    return sensitive_post_parameters()(sensitive_variables()(guarded))


def prepare(request: HttpRequest, view: View) -> None:
    """Install the view's upload handler. Call this before reading the body, after which Django refuses it."""
    limit = getattr(view, _LIMIT, None)
    if limit and not isinstance(request.upload_handlers[0], MemoryOnlyHandler):
        request.upload_handlers = [MemoryOnlyHandler(request, limit)]


def may_hold_secrets(view: View, limit: int = MAX_BYTES) -> View:
    """`in_memory` for a page. Make it the outermost decorator, since the CSRF check reads the body."""
    return csrf_exempt(never_cache(in_memory(csrf_protect(view), limit)))
