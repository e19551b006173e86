"""Every route that the URL resolver knows, with each API operation as one."""

import json
import re
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver

from portal.api.v1 import api

API_ROOT = "api/v1/"
SCHEMA = json.loads(json.dumps(api.get_openapi_schema()))
_ARGUMENT = re.compile(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>")


@dataclass(frozen=True)
class Route:
    name: str  # For the API, the method and the pattern.
    pattern: str
    api_method: str = ""

    def __str__(self):
        return self.name

    @property
    def arguments(self):
        return [first or second for first, second in _ARGUMENT.findall(self.pattern)]

    @property
    def operation(self):
        """What the API's schema says of it."""
        template = "/" + _ARGUMENT.sub(r"{\2}", self.pattern)
        return SCHEMA["paths"].get(template, {}).get(self.api_method.lower(), {})

    def path(self, values):
        return "/" + _ARGUMENT.sub(lambda found: str(values[found[1] or found[2]]), self.pattern)


def _walk(patterns, prefix=""):
    for each in patterns:
        pattern = prefix + str(each.pattern).removeprefix("^").removesuffix("$")
        if isinstance(each, URLResolver):
            yield from _walk(each.url_patterns, pattern)
        else:
            yield pattern, each.name


def _api_routes(patterns):
    methods = {}
    for path, operations in SCHEMA["paths"].items():
        methods[path.removeprefix(f"/{API_ROOT}")] = [method.upper() for method in operations]
    for pattern in dict.fromkeys(patterns):
        short = pattern.removeprefix(API_ROOT)
        for method in methods.get(_ARGUMENT.sub(r"{\2}", short), ["GET"]):
            yield Route(f"{method} {short}", pattern, method)


_found = list(_walk(get_resolver().url_patterns))
PAGES = [Route(name or pattern, pattern) for pattern, name in _found if not pattern.startswith(API_ROOT)]
API = list(_api_routes(pattern for pattern, _ in _found if pattern.startswith(API_ROOT)))
