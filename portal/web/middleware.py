"""Limits and headers that apply to every request."""

import json
from collections.abc import Callable
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.utils.deprecation import MiddlewareMixin

from accounts.views.common import error_page
from portal.server.serving.arrivals import FAILURE, MAX_REQUEST_BYTES

Handler = Callable[[HttpRequest], HttpResponse]
POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
)
API_FAILURES = {
    400: "The request is malformed.",
    404: "There is no such route. /api/v1/openapi.json lists them.",
    405: "This route doesn't take that method.",
    500: "The portal failed. Its log has the cause.",
}


class ContentSecurityPolicyMiddleware(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response


class BadRequestMiddleware(MiddlewareMixin):
    """Refuses a request whose body wasn't kept, or whose address has a NUL character."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if failure := request.META.get(FAILURE):  # The body was cut short, or found the disk full.
            raise failure
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) > MAX_REQUEST_BYTES:
            message = f"No upload may be over {MAX_REQUEST_BYTES // 2**20} MB. A ranked entry may be 50 MB."
            return _refusal(request, 413, "Too large", message)
        # PostgreSQL rejects NUL even in a search. A page's query drops it, as a slip in pasting.
        query = request.META.get("QUERY_STRING", "")
        if "\0" in request.path or ("%00" in query and _is_for_api(request)):
            return _refusal(request, 400, "Bad request", "The address has a NUL character (%00) in it.")
        if "%00" in query:
            vars(request)["GET"] = QueryDict(query.replace("%00", ""))
        return None


class HugeNumberMiddleware(MiddlewareMixin):
    """Refuses numbers above 64 bits, which no key can be and which overflow in SQLite's queries."""

    def process_view(self, request: HttpRequest, view: Any, args: Any, arguments: dict[str, Any]) -> None:
        if any(isinstance(value, int) and value >= 2**63 for value in arguments.values()):
            raise Http404

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OverflowError) and "SQLite INTEGER" in str(error):
            return _refusal(request, 400, "Bad request", "A number in the request is too large.")
        return None


class ApiFailureMiddleware(MiddlewareMixin):
    """Turns the error pages that Django itself sends for API routes into JSON."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        status = response.status_code
        if status >= 400 and _is_for_api(request) and "json" not in response.get("Content-Type", ""):
            response.content = json.dumps({"detail": API_FAILURES.get(status, response.reason_phrase)})
            response["Content-Type"] = "application/json"
        return response


def _is_for_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def _refusal(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    if _is_for_api(request):
        return JsonResponse({"detail": message}, status=status)
    return error_page(request, status, title, message)
