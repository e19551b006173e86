"""A form that is sent twice acts once: the second request waits for the first, and gets its answer."""

import base64
import hashlib
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_variables

from portal.web.middleware import Handler
from portal.web.posting import form_ids, locked_files, refused_forms

# How long a success is replayed. It is long because the second click may have a large file to upload.
DONE_SECONDS = 300
# After a refusal, a preview or a download, the same form may well be sent again on purpose.
OTHER_SECONDS = 5


def middleware(get_response: Handler) -> Handler:
    """List this before the middleware that sets cookies: a browser drops the first click's response."""

    @sensitive_variables()
    def answer(request: HttpRequest) -> HttpResponse:
        if not form_ids.is_present(request):
            return get_response(request)
        with locked_files.opened(_fingerprint(request)) as file:
            first = file.read()
            if first and _sender(request.COOKIES) in first["senders"]:
                return _unpacked(first)
            response = get_response(request)
            if response.status_code < 400 and not response.streaming:
                is_done = response.has_header("Location") and not refused_forms.is_refused(request)
                file.put(_packed(request, response), DONE_SECONDS if is_done else OTHER_SECONDS)
        return response

    return answer


def _fingerprint(request: HttpRequest) -> str:
    """A digest of the parsed fields and files. The raw body has a new multipart boundary each time."""
    digest = hashlib.sha256(ascii([request.get_full_path(), *request.POST.lists()]).encode())
    for field, uploads in request.FILES.lists():
        for upload in uploads:
            digest.update(ascii([field, upload.name, upload.size]).encode())
            while chunk := upload.read(upload.DEFAULT_CHUNK_SIZE):
                digest.update(chunk)
            upload.seek(0)
    return digest.hexdigest()


def _sender(cookies: dict[str, str]) -> list[str]:
    return [cookies.get(name, "") for name in (settings.CSRF_COOKIE_NAME, settings.SESSION_COOKIE_NAME)]


def _packed(request: HttpRequest, response: HttpResponse) -> dict[str, Any]:
    given = {name: cookie.value for name, cookie in response.cookies.items()}
    return {
        # Logging in changes both cookies, and the second click may come before that or after.
        "senders": [_sender(request.COOKIES), _sender(request.COOKIES | given)],
        "status": response.status_code,
        "headers": dict(response.items()),
        "cookies": {name: [cookie.value, dict(cookie)] for name, cookie in response.cookies.items()},
        "content": base64.b64encode(response.content).decode(),
    }


def _unpacked(packed: dict[str, Any]) -> HttpResponse:
    content = base64.b64decode(packed["content"])
    response = HttpResponse(content, status=packed["status"], headers=packed["headers"])
    for name, (value, attributes) in packed["cookies"].items():
        response.cookies[name] = value
        response.cookies[name].update(attributes)
    return response
