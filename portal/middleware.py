"""Rules that hold for every request."""

import contextlib
import json
from collections.abc import Callable
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

Handler = Callable[[HttpRequest], HttpResponse]

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
)
# A free-routine entry is the largest request. Each form has its own limit too.
MAX_REQUEST_BYTES = 200 * 1024 * 1024
API_FAILURES = {
    400: "The request is malformed.",
    404: "There is no such route. /api/v1/openapi.json lists them.",
    405: "This route doesn't take that method.",
    500: "The portal failed. Its log has the cause.",
}


def content_security_policy(get_response: Handler) -> Handler:
    def add_header(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return add_header


def limit_request_size(get_response: Handler) -> Handler:
    """Refuse a huge upload before it is written to disk."""

    def check(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) <= MAX_REQUEST_BYTES:
            response = get_response(request)
            if response.status_code >= 400:
                _read_the_rest(request)
            return response
        message = f"No upload may be over {MAX_REQUEST_BYTES // 2**20} MB. A ranked entry may be 50 MB."
        return _refusal(request, 413, "Too large", message)

    return check


def keep_nul_out_of_addresses(get_response: Handler) -> Handler:
    """PostgreSQL can't so much as look for one. In a page's query it is taken for a slip in pasting."""

    def check(request: HttpRequest) -> HttpResponse:
        query = request.META.get("QUERY_STRING", "")
        if "\0" in request.path or ("%00" in query and _is_for_api(request)):
            return _refusal(request, 400, "Bad request", "The address has a NUL character (%00) in it.")
        if "%00" in query:
            vars(request)["GET"] = QueryDict(query.replace("%00", ""))
        return get_response(request)

    return check


class HugeNumberMiddleware(MiddlewareMixin):
    """A number that no key can reach overflows in some of SQLite's queries."""

    def process_view(self, request: HttpRequest, view: Any, args: Any, arguments: dict[str, Any]) -> None:
        if any(isinstance(value, int) and value >= 2**63 for value in arguments.values()):
            raise Http404

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OverflowError) and "SQLite INTEGER" in str(error):
            return _refusal(request, 400, "Bad request", "A number in the request is too large.")
        return None


def api_failures_as_json(get_response: Handler) -> Handler:
    """Covers those that Django answers itself, which would otherwise be pages."""

    def convert(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        status = response.status_code
        if status < 400 or not _is_for_api(request) or "json" in response.get("Content-Type", ""):
            return response
        response.content = json.dumps({"detail": API_FAILURES.get(status, response.reason_phrase)})
        response["Content-Type"] = "application/json"
        return response

    return convert


def _read_the_rest(request: HttpRequest) -> None:
    """A client that is still sending would see a broken connection, and not the reason for the refusal."""
    with contextlib.suppress(OSError):
        while request.read(1 << 16):
            pass


def _is_for_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def _refusal(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    if _is_for_api(request):
        return JsonResponse({"detail": message}, status=status)
    return render(request, "error.html", {"title": title, "message": message}, status=status)
