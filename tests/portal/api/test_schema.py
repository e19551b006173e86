"""The committed schema is a promise, and all routes keep to the same conventions."""

import collections
import copy
import json

import pytest
from pydantic import BaseModel

from portal.api.v1 import api
from scripts import openapi


@pytest.fixture(scope="module")
def schema():
    return openapi.current()


def test_nothing_breaks_a_client_of_the_committed_schema(schema):
    assert openapi.breaks(json.loads(openapi.COMMITTED.read_text()), schema) == []


def test_the_committed_schema_is_current(schema):
    """What it lacks would have no such protection."""
    assert json.loads(openapi.COMMITTED.read_text()) == schema, "Run scripts/openapi.py"


def test_the_schema_is_made_once():
    assert api.get_openapi_schema() is api.get_openapi_schema()


def _model(schema, name):
    return schema["components"]["schemas"][name]


def _fields(schema, name):
    return _model(schema, name)["properties"]


def _listing(schema):
    return schema["paths"]["/api/v1/announcements"]["get"]


TEXT, NULL = {"type": "string"}, {"type": "null"}
NEW_ARGUMENT = {"in": "query", "name": "tag", "schema": TEXT}
BREAKING = {
    "GET /api/v1/me: the route is gone": lambda s: s["paths"]["/api/v1/me"].pop("get"),
    "reply.rows[].team is gone": lambda s: _fields(s, "BoardRow").pop("team"),
    "reply.id was integer, and is string": lambda s: _fields(s, "FullEntry").update(id=TEXT),
    "reply.name was string, and is string or null": lambda s: _fields(s, "Me").update(
        name={"anyOf": [TEXT, NULL]}
    ),
    "reply.email may be missing": lambda s: _model(s, "Me")["required"].remove("email"),
    "arguments.tag is newly required": lambda s: _listing(s)["parameters"].append(
        NEW_ARGUMENT | {"required": True}
    ),
    "arguments.page is gone": lambda s: _listing(s)["parameters"].pop(),
    "body.reason is newly required": lambda s: _model(s, "Decision")["required"].append("reason"),
    "body.decision takes fewer values": lambda s: _fields(s, "Decision")["decision"]["enum"].pop(),
    "body.teams has a stricter maxItems": lambda s: _fields(s, "Finalists")["teams"].update(maxItems=5),
    "fewer people may use it": lambda s: _listing(s)["security"].remove({}),
    "its operationId has changed": lambda s: _listing(s).update(operationId="announcements"),
    "status 200 is gone": lambda s: _listing(s)["responses"].pop("200"),
}


@pytest.mark.parametrize("fault", BREAKING)
def test_a_breaking_change_is_named(fault, schema):
    changed = copy.deepcopy(schema)
    BREAKING[fault](changed)
    found = openapi.breaks(schema, changed)
    assert any(each.endswith(fault) for each in found), found


def test_additions_break_nothing(schema):
    changed = copy.deepcopy(schema)
    changed["paths"]["/api/v1/new"] = {"get": _listing(schema)}
    _listing(changed)["parameters"].append(NEW_ARGUMENT)
    _fields(changed, "Me")["nickname"] = TEXT
    _model(changed, "Me")["required"].append("nickname")
    _fields(changed, "Decision")["note"] = TEXT
    _fields(changed, "Decision")["decision"]["enum"].append("defer")
    assert openapi.breaks(schema, changed) == []


def test_lists_are_paged_in_one_way(schema):
    paged = 0
    for path, methods in schema["paths"].items():
        if operation := methods.get("get"):
            reply = operation["responses"]["200"].get("content", {}).get("application/json", {})
            name = reply.get("schema", {}).get("$ref", "").rpartition("/")[2]
            has_next = bool(name) and "next_page" in _fields(schema, name)
            assert has_next == ("page" in [each["name"] for each in operation["parameters"]]), path
            paged += has_next
    assert paged > 25


def _descendants(kind):
    for each in kind.__subclasses__():
        yield each
        yield from _descendants(each)


def test_no_two_models_share_a_name(schema):
    """The schema would describe both as whichever came last."""
    homes = collections.defaultdict(set)
    for model in _descendants(BaseModel):
        if model.__module__.startswith("portal.api."):
            homes[model.__name__].add(model.__module__)
    assert "Me" in homes
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}
