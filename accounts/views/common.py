"""What the views of every app share."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme

from accounts.errors import Refused
from accounts.formats.credentials.errors import CredentialError
from accounts.models import Event

PAGE_SIZE = 50


def page_of(request: HttpRequest, rows: QuerySet[Any]) -> Page[Any]:
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))


@contextlib.contextmanager
def refusals(where: HttpRequest | forms.BaseForm, *, success: str = "") -> Iterator[None]:
    """Show a refusal on the form, or on the next page, which otherwise shows `success`."""
    try:
        yield
    except (Refused, CredentialError) as refusal:
        if isinstance(where, forms.BaseForm):
            where.add_error(None, str(refusal))
        else:
            messages.error(where, str(refusal))
    else:
        if success and isinstance(where, HttpRequest):
            messages.success(where, success)


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """The values of a form that has no page of its own to show errors on."""
    if not form.is_valid():
        of_fields = [f"{field.label}: {error}" for field in form for error in field.errors]
        raise Refused(" ".join([*map(str, form.non_field_errors()), *of_fields]))
    return form.cleaned_data


def back(request: HttpRequest, otherwise: str) -> HttpResponse:
    """Return to the page that the form was on, with its search and page number."""
    wanted = request.POST.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
    return redirect(wanted if is_ours else otherwise)


def error_page(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    return render(request, "error.html", {"title": title, "message": message}, status=status)


def event_of(request: HttpRequest) -> Event | None:
    """The event in the address, or else the current one."""
    event: Event | None = vars(request).get("event")
    return event
