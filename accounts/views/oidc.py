"""allauth's two OpenID Connect views, with a page for a provider that doesn't answer."""

import logging

from allauth.socialaccount.providers.openid_connect import views
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from accounts.permissions import View

log = logging.getLogger(__name__)


def _patient(view: View) -> View:
    def answer(request: HttpRequest, provider_id: str) -> HttpResponseBase:
        try:
            return view(request, provider_id=provider_id)
        except OSError as error:  # The errors of `requests` are among these.
            log.warning("The OpenID Connect provider failed: %s", error)
            message = "The provider isn't answering. Try again later, or log in with a password."
            return render(
                request, "error.html", {"title": "Couldn't log you in", "message": message}, status=502
            )

    return answer


login, callback = _patient(views.login), _patient(views.callback)
