"""/api/v1. Every failure is `{"detail": message}`."""

from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, ValidationError

from accounts.credentials.errors import CredentialError
from accounts.errors import Refused
from portal.api import (
    blocks,
    contest,
    credentials,
    interactive,
    monitor,
    practice,
    reservations,
    shapes,
    sites,
    spanning,
)
from portal.api.common import TokenAuth

# No documentation page: it would load its scripts from a CDN. The schema is at openapi.json.
api = NinjaAPI(title="Grid Challenge", version="1", urls_namespace="api", auth=TokenAuth(), docs_url=None)
api.add_router("", credentials.router)
api.add_router("", sites.router)
api.add_router("", contest.router)
api.add_router("", blocks.router)
api.add_router("", interactive.router)
api.add_router("", monitor.router)
api.add_router("", practice.router)
api.add_router("", reservations.router)
api.add_router("", shapes.router)
api.add_router("", spanning.router)


def _answer_with(kind: type[Exception], status: int, message: str = "") -> None:
    def handle(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
        return api.create_response(request, {"detail": message or str(error)}, status=status)

    api.add_exception_handler(kind, handle)


@api.exception_handler(ValidationError)
def _name_wrong_arguments(request: HttpRequest, error: ValidationError) -> HttpResponse:
    detail = " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors)
    return api.create_response(request, {"detail": detail}, status=422)


_answer_with(Refused, 400)
_answer_with(CredentialError, 400)
_answer_with(AuthenticationError, 401, "The token is missing, wrong or revoked.")
_answer_with(PermissionDenied, 403)
_answer_with(RequestDataTooBig, 413, "The request is too large.")
