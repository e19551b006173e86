"""A hidden id tells one rendering of a form from another, and says for whom it was rendered.

A script's request has no id, so the rest of this package leaves it alone.
"""

import secrets

from django.http import HttpRequest
from django.urls import Resolver404, resolve
from django.utils.crypto import salted_hmac

from accounts.core.forms import secret_uploads

FIELD = "form_id"


def new(request: HttpRequest | None) -> str:
    """The visitor's digest and a random part, which portal.js renews after the browser's Back button."""
    return f"{visitor_digest(request)}_{secrets.token_hex(16)}"


def visitor_digest(request: HttpRequest | None) -> str:
    """A digest that identifies the logged-in person. It is empty if nobody is logged in."""
    key = getattr(getattr(request, "user", None), "pk", None)
    return salted_hmac(FIELD, str(key), algorithm="sha256").hexdigest()[:32] if key else ""


def author_digest(request: HttpRequest) -> str:
    """The `visitor_digest` of the person who was shown the form that this request sends."""
    return request.POST.get(FIELD, "").partition("_")[0]


def is_present(request: HttpRequest) -> bool:
    """Whether the request has a form id. This parses the body, with the upload handlers of its view."""
    if request.method != "POST" or request.path.startswith("/api/"):
        return False
    try:
        view = resolve(request.path_info).func
    except Resolver404:
        return False
    secret_uploads.prepare(request, view)
    return bool(request.POST.get(FIELD))
