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

from accounts.credentials.text import MAX_BYTES

View = Callable[..., HttpResponseBase]
REQUEST_BUDGET = 32 * 1024 * 1024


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
            raise RequestDataTooBig("The files are too large together.")

    def file_complete(self, file_size: int) -> InMemoryUploadedFile:
        size = self.content.tell()
        self.content.seek(0)
        return InMemoryUploadedFile(self.content, self.field_name, self.file_name, None, size, None)


def in_memory(view: View, limit: int = MAX_BYTES) -> View:
    """For an API route, which has no CSRF check to read the body first."""

    @functools.wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        request.upload_handlers = [MemoryOnlyHandler(request, limit)]
        return view(request, *args, **kwargs)

    return sensitive_post_parameters()(sensitive_variables()(guarded))


def may_hold_secrets(view: View, limit: int = MAX_BYTES) -> View:
    """For a page, as its outermost decorator. The CSRF check reads the body, so it has to move inside."""
    return csrf_exempt(never_cache(in_memory(csrf_protect(view), limit)))
