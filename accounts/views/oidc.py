"""allauth's two OpenID Connect views, with a page for a provider that doesn't answer."""

import logging

from allauth.socialaccount.providers.openid_connect import views
from django.http import HttpRequest, HttpResponseBase

from accounts.people.permissions import View
from accounts.views.common import error_page

log = logging.getLogger(__name__)


def _with_outage_page(view: View) -> View:
    def answer(request: HttpRequest, provider_id: str) -> HttpResponseBase:
        try:
            return view(request, provider_id=provider_id)
        except OSError as error:  # The errors of `requests` are among these.
            log.warning("The OpenID Connect provider failed: %s", error)
            message = "The provider isn't answering. Try again later, or log in with a password."
            return error_page(request, 502, "Couldn't log you in", message)

    return answer


login, callback = _with_outage_page(views.login), _with_outage_page(views.callback)
