"""The API's OpenAPI schema, and the page that shows it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase
from ninja.operation import Operation

from portal.api.common import PAGE_SIZE

INTRODUCTION = f"""\
Send `Authorization: Bearer TOKEN`, with a token from [your tokens' page](/me/tokens/).

- `event` is an event's short name. Left out, it means the current event.
- A list comes in pages of at most {PAGE_SIZE}. Ask for `page=next_page` until that is null.
- A PATCH changes the fields that it names. Times need their offset, as in `2027-03-01T09:00:00Z`.
- Every failure is `{{"detail": "a sentence"}}`.
"""
FAILURE = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
# There is one kind of token, however many ways there are of checking it.
SECURITY: dict[str, tuple[list[dict[str, list[str]]], str]] = {
    "TokenAuth": ([{"TokenAuth": []}], ""),
    "OrganiserAuth": ([{"TokenAuth": ["organiser"]}], "For organisers."),
    "OptionalAuth": ([{"TokenAuth": []}, {}], "Needs no token."),
}


# An operationId holds the name of its route's module, and has to stay the same when the module is renamed.
FORMER_MODULE_NAMES = {
    "audit_and_outbox": "records",
    "bookings": "reservations",
    "job_types": "shapes",
    "my_sites": "sites",
    "my_team": "teams",
    "problem_sites": "spanning",
    "submissions": "contest",
}


class DescribedAPI(NinjaAPI):
    _schemas: Mapping[str, Any] = MappingProxyType({})

    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Generated clients name their functions after the id, so it leaves out the route's package."""
        module = operation.view_func.__module__.rpartition(".")[2]
        return f"portal_api_{FORMER_MODULE_NAMES.get(module, module)}_{operation.view_func.__name__}"

    def get_openapi_schema(self, **options: Any) -> Any:
        """The schema is cached, since anyone may ask for it and it takes half a second to build."""
        key = repr(options)
        if key not in self._schemas:
            self._schemas = {**self._schemas, key: self._described(super().get_openapi_schema(**options))}
        return self._schemas[key]

    @staticmethod
    def _described(schema: Any) -> Any:
        components = schema["components"]
        components["securitySchemes"] = {"TokenAuth": components["securitySchemes"]["TokenAuth"]}
        components["schemas"]["Failure"] = FAILURE
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}}
        for operation in (each for methods in schema["paths"].values() for each in methods.values()):
            operation["responses"]["4XX"] = {"description": "Refused", "content": content}
            operation["summary"] = operation["summary"].capitalize()
            operation.setdefault("tags", ["contest"])
            for (check,) in operation.get("security", []):
                operation["security"], who = SECURITY[check]
                operation["description"] = f"{who} {operation.get('description', '')}".strip()
        return schema


class DocsPage(DocsBase):
    """Swagger UI from django-ninja's own files, with no inline script or style."""

    def render_page(self, request: HttpRequest, api: NinjaAPI, **arguments: Any) -> HttpResponse:
        return render(request, "portal/api_docs.html", {"schema_url": self.get_openapi_url(api, arguments)})
