"""Rules that hold for every request."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

Handler = Callable[[HttpRequest], HttpResponse]

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
)
# A free-routine entry is the largest request. Each form has its own limit too.
MAX_REQUEST_BYTES = 200 * 1024 * 1024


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
            return get_response(request)
        message = "This upload is too large. An entry may be at most 50 MB."
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": message}, status=413)
        return render(request, "error.html", {"title": "Too large", "message": message}, status=413)

    return check
