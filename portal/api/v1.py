"""The routers and error handlers of /api/v1. Every failure is `{"detail": message}`."""

import json
import pkgutil

from django.core.exceptions import PermissionDenied, SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse
from ninja.errors import AuthenticationError, HttpError, ValidationError

from accounts.errors import Invalid, Refused
from accounts.formats import decoding
from accounts.formats.credentials.errors import CredentialError
from portal.api import accounts, contest, testbed
from portal.api.bodies import BodyParser
from portal.api.common import TokenAuth
from portal.api.description import INTRODUCTION, DescribedAPI, DocsPage
from testbed.formats.catalogue import CatalogueError

api = DescribedAPI(
    title="Grid Challenge",
    version="1",
    description=INTRODUCTION,
    urls_namespace="api",
    auth=TokenAuth(),
    docs=DocsPage(),
    parser=BodyParser(),
)
# Each module of these packages has a `router`. All methods of one path have to be in the same module,
# since Django asks only the first router that has the path.
for _group in (accounts, contest, testbed):
    for _module in pkgutil.iter_modules(_group.__path__):
        api.add_router("", f"{_group.__name__}.{_module.name}.router")


def _answer_with(kind: type[Exception], status: int, message: str = "") -> None:
    def handle(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
        return api.create_response(request, {"detail": message or str(error) or "Not found."}, status=status)

    api.add_exception_handler(kind, handle)


@api.exception_handler(ValidationError)
def _name_wrong_arguments(request: HttpRequest, error: ValidationError) -> HttpResponse:
    detail = " ".join(f"{_place(each['loc'])}: {each['msg']}." for each in error.errors)
    return api.create_response(request, {"detail": detail}, status=422)


@api.exception_handler(HttpError)
def _name_the_cause(request: HttpRequest, error: HttpError) -> HttpResponse:
    """Say why a JSON body couldn't be read. Ninja's own message is the same for every cause."""
    cause, detail = error.__cause__, str(error)
    if isinstance(cause, SuspiciousOperation):
        raise cause  # The body has passed one of Django's limits, which handler400 names.
    if isinstance(cause, RecursionError):
        detail = "The JSON is nested deeper than the limit of 100 levels."
    elif isinstance(cause, json.JSONDecodeError):
        detail = f"The body is not JSON. {cause.msg}: line {cause.lineno}, column {cause.colno}."
    return api.create_response(request, {"detail": detail}, status=error.status_code)


def _place(location: tuple[str | int, ...]) -> str:
    """The path of an invalid value, such as `marks.0.points`, without Ninja's prefixes."""
    inner = location[2:] if location[0] == "body" else location[-1:]
    return ".".join(map(str, inner)) or "body"


@api.exception_handler(decoding.Undecodable)
def _ask_for_encoding(request: HttpRequest, error: decoding.Undecodable) -> HttpResponse:
    advice = "Name the file's encoding, as in encoding=windows-1252, or save it as UTF-8."
    return api.create_response(request, {"detail": f"{error} {advice}"}, status=400)


_answer_with(Http404, 404)
_answer_with(decoding.UnknownEncoding, 400)
_answer_with(CatalogueError, 400)
_answer_with(Refused, 400)
_answer_with(Invalid, 422)
_answer_with(CredentialError, 400)
_answer_with(AuthenticationError, 401, "The token is missing, wrong or revoked.")
_answer_with(PermissionDenied, 403)
