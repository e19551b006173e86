"""Rewrite docs/openapi.json from the code, unless that would break a client of the committed schema."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
COMMITTED = ROOT / "docs" / "openapi.json"
Json = dict[str, Any]
PROSE = ("title", "summary", "description")
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def breaks(old: Json, new: Json) -> list[str]:
    """What a client written for `old` can no longer rely on."""
    comparison, found = _Comparison(old, new), []
    for path, methods in old["paths"].items():
        for method, before in methods.items():
            after = new["paths"].get(path, {}).get(method)
            faults = comparison.operation(before, after) if after else ["the route is gone"]
            found += [f"{method.upper()} {path}: {fault}" for fault in faults]
    return found


class _Comparison:
    def __init__(self, old: Json, new: Json) -> None:
        self.old, self.new = old, new

    def operation(self, before: Json, after: Json) -> Iterator[str]:
        if after["operationId"] != before["operationId"]:
            yield "its operationId has changed"
        if _reach(after) < _reach(before):
            yield "fewer people may use it"
        yield from self.values(_arguments(before), _arguments(after), "arguments", is_sent=True)
        body, new_body = before.get("requestBody", {}), after.get("requestBody", {})
        if new_body.get("required") and not body.get("required"):
            yield "body is newly required"
        yield from self.contents(body, new_body, "body", is_sent=True)
        for status, reply in before["responses"].items():
            if status in after["responses"]:
                yield from self.contents(reply, after["responses"][status], "reply", is_sent=False)
            else:
                yield f"status {status} is gone"

    def contents(self, before: Json, after: Json, place: str, *, is_sent: bool) -> Iterator[str]:
        for kind, content in before.get("content", {}).items():
            if other := after.get("content", {}).get(kind):
                yield from self.values(content["schema"], other["schema"], place, is_sent=is_sent)
            else:
                yield f"{place} is no longer {kind}"

    def values(self, before: Json, after: Json, place: str, *, is_sent: bool) -> Iterator[str]:
        """All that a client sent has to be taken still, and all that it gets has to be known to it."""
        was, now = _by_type(self.old, before), _by_type(self.new, after)
        given, understood = (was, now) if is_sent else (now, was)
        if "any" not in understood and given.keys() - understood.keys():
            yield f"{place} was {' or '.join(was)}, and is {' or '.join(now)}"
        for kind in was.keys() & now.keys():
            old, new = was[kind], now[kind]
            if is_sent:
                yield from _tightened(old, new, place)
            for inner in ("items", "additionalProperties"):
                if isinstance(old.get(inner), dict) and isinstance(new.get(inner), dict):
                    yield from self.values(old[inner], new[inner], f"{place}[]", is_sent=is_sent)
            yield from self.fields(old, new, place, is_sent=is_sent)

    def fields(self, old: Json, new: Json, place: str, *, is_sent: bool) -> Iterator[str]:
        kept = new.get("properties", {})
        for name, field in old.get("properties", {}).items():
            if name in kept:
                yield from self.values(field, kept[name], f"{place}.{name}", is_sent=is_sent)
            else:
                yield f"{place}.{name} is gone"
        was, now = set(old.get("required", ())), set(new.get("required", ()))
        for name in sorted(now - was if is_sent else (was - now) & kept.keys()):
            yield f"{place}.{name} {'is newly required' if is_sent else 'may be missing'}"


def _by_type(document: Json, schema: Json) -> dict[str, Json]:
    if "$ref" in schema:
        return _by_type(document, document["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    if options := schema.get("anyOf") or schema.get("allOf"):
        return {kind: each for option in options for kind, each in _by_type(document, option).items()}
    return {schema.get("format") or schema.get("type", "any"): schema}


def _tightened(old: Json, new: Json, place: str) -> Iterator[str]:
    if "enum" in new and not ("enum" in old and set(old["enum"]) <= set(new["enum"])):
        yield f"{place} takes fewer values"
    for sign, names in ((1, LOWER_BOUNDS), (-1, UPPER_BOUNDS)):
        for name in names:
            if name in new and (name not in old or sign * new[name] > sign * old[name]):
                yield f"{place} has a stricter {name}"


def _arguments(operation: Json) -> Json:
    listed = operation.get("parameters", [])
    return {
        "type": "object",
        "properties": {each["name"]: each["schema"] for each in listed},
        "required": [each["name"] for each in listed if each.get("required")],
    }


def _reach(operation: Json) -> int:
    """2 for anyone, 1 for any token, 0 for a role."""
    return max(2 if not way else int(not any(way.values())) for way in operation.get("security", [{}]))


def current() -> Json:
    from portal.api.v1 import api

    schema: Json = json.loads(json.dumps(api.get_openapi_schema()), object_hook=_without_prose)
    return schema


def _without_prose(value: Json) -> Json:
    """No client relies on the prose. A field that is called `title` has a schema as its value, and stays."""
    return {key: each for key, each in value.items() if not (key in PROSE and isinstance(each, str))}


def _dumped(value: Any, levels: int = 3) -> str:
    """JSON with one line for each route and each model, so that a diff names the ones that changed."""
    if not (levels and isinstance(value, dict)):
        return json.dumps(value, sort_keys=True, separators=(",", ":"))
    members = (f"{json.dumps(key)}:{_dumped(each, levels - 1)}" for key, each in sorted(value.items()))
    return "{" + ",\n".join(members) + "}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--allow-breaking", action="store_true", help="for routes that no release has had")
    allowed = parser.parse_args().allow_breaking
    sys.path.insert(0, str(ROOT))
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DJANGO_SETTINGS_MODULE="portal.settings", GRIDCHALLENGE_DATA=folder)
        import django

        django.setup()
        schema = current()
    if not allowed and (found := breaks(json.loads(COMMITTED.read_text()), schema)):
        print("\n".join([*found, "These would break clients, so nothing is written."]), file=sys.stderr)
        return 1
    COMMITTED.write_text(_dumped(schema) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
