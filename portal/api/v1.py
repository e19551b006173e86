"""/api/v1. Every failure is `{"detail": message}`."""

from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import Http404, HttpRequest, HttpResponse
from ninja.errors import AuthenticationError, ValidationError

from accounts.credentials.errors import CredentialError
from accounts.errors import Invalid, Refused
from portal.api import (
    blocks,
    contest,
    credentials,
    events,
    free_routine,
    interactive,
    jury,
    monitor,
    notices,
    participants,
    people,
    practice,
    problems,
    records,
    remeasuring,
    reservations,
    results,
    schedule,
    shapes,
    site_accounts,
    site_health,
    site_setup,
    sites,
    spanning,
    teams,
)
from portal.api.bodies import BodyParser
from portal.api.common import TokenAuth
from portal.api.description import INTRODUCTION, DescribedAPI, DocsPage
from testbed.catalogue import CatalogueError

api = DescribedAPI(
    title="Grid Challenge",
    version="1",
    description=INTRODUCTION,
    urls_namespace="api",
    auth=TokenAuth(),
    docs=DocsPage(),
    parser=BodyParser(),
)
# A path's methods have to be in one router: Django asks only the first that has the path.
for _module in (
    blocks,
    contest,
    credentials,
    events,
    free_routine,
    interactive,
    jury,
    monitor,
    notices,
    participants,
    people,
    practice,
    problems,
    records,
    remeasuring,
    reservations,
    results,
    schedule,
    shapes,
    site_accounts,
    site_health,
    site_setup,
    sites,
    spanning,
    teams,
):
    api.add_router("", _module.router)


def _answer_with(kind: type[Exception], status: int, message: str = "") -> None:
    def handle(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
        return api.create_response(request, {"detail": message or str(error) or "Not found."}, status=status)

    api.add_exception_handler(kind, handle)


@api.exception_handler(ValidationError)
def _name_wrong_arguments(request: HttpRequest, error: ValidationError) -> HttpResponse:
    detail = " ".join(f"{_place(each['loc'])}: {each['msg']}." for each in error.errors)
    return api.create_response(request, {"detail": detail}, status=422)


def _place(location: tuple[str | int, ...]) -> str:
    """Such as `marks.0.points`, without the part of the request or the name of its argument."""
    inner = location[2:] if location[0] == "body" else location[-1:]
    return ".".join(map(str, inner)) or "body"


_answer_with(Http404, 404)
_answer_with(CatalogueError, 400)
_answer_with(Refused, 400)
_answer_with(Invalid, 422)
_answer_with(CredentialError, 400)
_answer_with(AuthenticationError, 401, "The token is missing, wrong or revoked.")
_answer_with(PermissionDenied, 403)
_answer_with(RequestDataTooBig, 413, "The request is too large.")
