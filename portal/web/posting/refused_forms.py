"""When a view refuses a form with a message and a redirect, the next page shows the form as it was sent.

The same happens after a login that had expired or was renewed. Only the person who typed the values gets them
back. A view that renders its bound form again needs none of this.
"""

import secrets
from urllib.parse import parse_qs, unquote, urljoin, urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.http import url_has_allowed_host_and_scheme
from django.views import csrf

from accounts.core.forms import stale
from accounts.formats.credentials.private import holds_private_key
from portal.web.middleware import Handler
from portal.web.posting import form_ids, locked_files, refilling

COOKIE = "typed"
SECONDS = 600
RENEWED = (
    "Nothing was done, because you logged in again after you opened this page. "
    "Check the form, choose any files again, and send it once more."
)


def middleware(get_response: Handler) -> Handler:
    def answer(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.has_header("Location"):
            if form_ids.is_present(request):
                _keep_if_refused(request, response)
        elif COOKIE in request.COOKIES and _is_a_page(request, response):
            _refill(request, response)
        return response

    return answer


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Logging in outdates the CSRF token in other tabs. Send their owner back to the form, saving nothing."""
    digest, page = form_ids.visitor_digest(request), _own_page(request)
    if (
        digest
        and page
        and form_ids.is_present(request)
        and constant_time_compare(digest, form_ids.author_digest(request))
    ):
        vars(request)["is_unchecked"] = True
        messages.error(request, RENEWED)
        return HttpResponseRedirect(page)
    return csrf.csrf_failure(request, reason)


def is_refused(request: HttpRequest) -> bool:
    """Whether the view left an error message. This marks messages as read, so call it once they're saved."""
    return any(message.level == messages.ERROR for message in messages.get_messages(request))


def _is_a_page(request: HttpRequest, response: HttpResponse) -> bool:
    is_html = response.get("Content-Type", "").startswith("text/html") and not response.streaming
    return is_html and request.method == "GET" and "HX-Request" not in request.headers


def _own_page(request: HttpRequest) -> str:
    """The path and query of the page that the form was on, if the browser names one of the portal's."""
    referrer = request.headers.get("Referer", "")
    for origin in (f"{request.scheme}://{request.get_host()}", *settings.CSRF_TRUSTED_ORIGINS):
        if referrer.startswith(f"{origin}/") and request.headers.get("Origin", origin) == origin:
            page = referrer.removeprefix(origin)
            return page if url_has_allowed_host_and_scheme(page, allowed_hosts=None) else ""
    return ""


def _keep_if_refused(request: HttpRequest, response: HttpResponse) -> None:
    target = urlsplit(urljoin(request.path, response["Location"]))
    if target.path == reverse(settings.LOGIN_URL) and "next" in parse_qs(target.query):
        page = _own_page(request) or request.get_full_path()  # The form's action may take nothing but a POST.
        if parse_qs(target.query)["next"] == [request.get_full_path()]:
            response["Location"] = redirect_to_login(page)["Location"]
        _keep(request, response, urlsplit(page).path, form_ids.author_digest(request), is_unchecked=True)
    elif is_refused(request):
        is_unchecked = "is_unchecked" in vars(request)
        _keep(request, response, target.path, form_ids.visitor_digest(request), is_unchecked=is_unchecked)


def _keep(
    request: HttpRequest, response: HttpResponse, page: str, author: str, *, is_unchecked: bool
) -> None:
    """Store what was typed. If no view has checked the form for staleness, keep that check's fields too."""
    if hasattr(request, "sensitive_post_parameters"):
        return
    hidden = stale.hidden_fields(request) if is_unchecked else []
    typed = {
        name: [value for value in values if not holds_private_key(value.encode(errors="replace"))]
        for name, values in request.POST.lists()
        if "password" not in name
    }
    secret = secrets.token_hex(16)
    with locked_files.opened(f"{COOKIE} {secret}") as file:
        kept = {"page": unquote(page), "action": request.path, "typed": typed, "hidden": hidden}
        file.put(kept | {"author": author}, SECONDS)
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(COOKIE, secret, max_age=SECONDS, secure=secure, httponly=True, samesite="Lax")


def _refill(request: HttpRequest, response: HttpResponse) -> None:
    with locked_files.opened(f"{COOKIE} {request.COOKIES[COOKIE]}") as file:
        kept = file.read()
    if kept and kept["page"] == request.path and kept.get("author") == form_ids.visitor_digest(request):
        page = response.content.decode()
        response.content = refilling.refill(page, request.path, kept["action"], kept["typed"], kept["hidden"])
        response.delete_cookie(COOKIE)
