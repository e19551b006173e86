"""For buttons, which have no form to show a refusal in."""

import contextlib
from collections.abc import Iterator

from django.contrib import messages
from django.http import HttpRequest

from accounts.errors import Refused


@contextlib.contextmanager
def reporting(request: HttpRequest, success: str = "") -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        messages.error(request, str(refusal))
    else:
        if success:
            messages.success(request, success)
