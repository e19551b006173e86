"""Shows a domain function's refusal to the person who asked."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest

from accounts.errors import Refused
from accounts.views import common

on_form = common.refusals


@contextlib.contextmanager
def as_message(request: HttpRequest, success: str = "") -> Iterator[None]:
    with common.refusals(request):
        yield
        messages.success(request, success)  # An empty one isn't shown.


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """The data of a small form that has no page of its own to show errors on."""
    if not form.is_valid():
        raise Refused(" ".join(f"{field.label}: {error}" for field in form for error in field.errors))
    return form.cleaned_data
