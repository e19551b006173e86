"""Read and check `problem.toml`, the manifest of a problem package."""

import copy
import difflib
import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from testbed.jobs import shapes

FILE_NAME = "problem.toml"
FORMAT = 1
SHAPE_TYPES = shapes.TYPES
PROGRAM_SUFFIXES = (".c", ".cpp", ".f90", ".py")
NAME = re.compile(r"[a-z][a-z0-9-]{0,39}")
WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class PackageError(Exception):
    """A problem package can't be used. The message tells its author why."""


@dataclass(frozen=True)
class Setting:
    expected: str
    is_valid: Callable[[Any], object]
    default: Any = None  # None: the setting is required.


def _text(expected: str, pattern: str | re.Pattern[str], default: str | None = None) -> Setting:
    return Setting(expected, lambda value: isinstance(value, str) and re.fullmatch(pattern, value), default)


def _texts(expected: str, pattern: str | re.Pattern[str], default: list[str]) -> Setting:
    item = _text(expected, pattern)
    return Setting(
        f"a list of up to 100 {expected}",
        lambda value: isinstance(value, list) and len(value) <= 100 and all(map(item.is_valid, value)),
        default,
    )


def _whole(low: int, high: int, default: int) -> Setting:
    return Setting(
        f"a whole number from {low} to {high}",
        lambda value: type(value) is int and low <= value <= high,
        default,
    )


def _seconds(high: int, default: int) -> Setting:
    return Setting(
        f"a number from 0.1 to {high}",
        lambda value: type(value) in (int, float) and 0.1 <= value <= high,
        default,
    )


def _flags(default: list[str]) -> Setting:
    return _texts('single arguments, such as ["-O2", "-fopenmp"]', r"[!-~]{1,200}", default)


_PROGRAM_PATTERN = rf"([\w.-]+/)*\w[\w.-]*({'|'.join(map(re.escape, PROGRAM_SUFFIXES))})"
_PROGRAM = f"the name of a {', '.join(PROGRAM_SUFFIXES[:-1])} or {PROGRAM_SUFFIXES[-1]} file, with no spaces"
_KIND = "a word of letters, digits, dots, hyphens and underscores"

SCHEMA: dict[str, Any] = {
    "format": Setting(str(FORMAT), lambda value: type(value) is int and value == FORMAT),
    "name": _text("up to 40 small letters, digits and hyphens, starting with a letter", NAME),
    "title": _text("one line of up to 100 characters", r"(?=.*\S)[^\x00-\x1f\x7f]{1,100}"),
    "statement": _text("the name of a Markdown file", r".+", "statement.md"),
    "programs": {role: _text(_PROGRAM, _PROGRAM_PATTERN) for role in ("generator", "checker", "reference")},
    "build": {
        "c": _flags(["-O2"]),
        "cpp": _flags(["-O2"]),
        "fortran": _flags(["-O2"]),
        "libraries": _flags(["-lm"]),
    },
    "limits": {
        "seconds": _seconds(86_400, 10),
        "memory_mb": _whole(16, 16_777_216, 1024),
        "output_kb": _whole(1, 1_048_576, 64),
        "processes": _whole(1, 65_536, 128),
        "scratch_mb": _whole(1, 1_048_576, 256),
        "build_seconds": _seconds(3600, 60),
    },
    "shape": {
        "type": _text(f"one of {', '.join(SHAPE_TYPES)}", "|".join(SHAPE_TYPES), "single"),
        "count": _whole(1, 65_536, 1),
        "nodes": _whole(1, 4096, 1),
        "cpus": _whole(0, 65_536, 0),
        "network": Setting("true or false", lambda value: type(value) is bool, default=False),
        "sites": _whole(1, 16, 1),
    },
    "inputs": {
        "ranked": _text(_KIND, WORD, "ranked"),
        "gate": _texts('words, such as ["empty", "huge"]', WORD, []),
        "sample": _text(_KIND, WORD, "sample"),
        "file_name": _text("a plain file name, such as input.txt", WORD, "input.txt"),
    },
    "kit": {
        "include": _texts("file names", r".+", []),
        "answers_from": _text(_PROGRAM, f"({_PROGRAM_PATTERN})?", ""),
    },
}


def read_manifest(text: str) -> dict[str, Any]:
    """Return every setting, with defaults for those left out."""
    try:
        given = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise PackageError(f"{FILE_NAME} is not valid TOML: {error}.{_hint(error, text)}") from error
    if type(given.get("format")) is int and given["format"] > FORMAT:
        raise PackageError(f"{FILE_NAME} is in a newer format than this release reads, which is {FORMAT}.")
    manifest = _read_table(given, SCHEMA, "")
    if fault := _shape_fault(manifest):
        raise PackageError(f"{FILE_NAME}: {fault}")
    return manifest


def shape_of(manifest: dict[str, Any]) -> shapes.Shape:
    return shapes.Shape(*(manifest["shape"][key] for key in ("type", "count", "nodes")))


def _shape_fault(manifest: dict[str, Any]) -> str:
    shape, settings = shape_of(manifest), manifest["shape"]
    if shape.type == "single" and shape.count != 1:
        return 'shape.count must be 1 when shape.type is "single".'
    if shape.fault:
        return f"[shape] can't be run. {shape.fault}"
    if settings["sites"] > 1 and (shape.type in ("mpi", "java") or shape.count != shape.nodes):
        return (
            "a problem on several sites has one process on each node. shape.type must be "
            '"single" or "multiple", and shape.count the same as shape.nodes.'
        )
    if shape.needs_network and not settings["network"]:
        return (
            "MPI on several nodes needs the network, through which an entry can reach whatever the nodes "
            "can. To accept that, set shape.network = true. The board will say so."
        )
    if 0 < settings["cpus"] < shape.per_node:
        return f"shape.cpus is {settings['cpus']}, too few for {shape.per_node} processes on a node."
    if manifest["limits"]["processes"] < shape.per_node:
        return f"limits.processes is too low for {shape.per_node} processes on a node."
    return ""


def suggestion(wrong: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(wrong.lower()[:200], known, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _hint(error: Exception, text: str) -> str:
    """Name what word processors and web pages put in, which is hard to see."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    culprit = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if culprit and culprit in "“”„‘’":
        return " Use straight quotes, not curly ones."
    return (
        f" Retype the {unicodedata.name(culprit, 'character').lower()} there."
        if not culprit.isascii()
        else ""
    )


def _read_table(given: dict[str, Any], schema: dict[str, Any], prefix: str) -> dict[str, Any]:
    for key in given:
        if key not in schema:
            hint = suggestion(key, schema) or f" The settings here are {', '.join(schema)}."
            raise PackageError(f"{FILE_NAME}: {prefix + key[:80]!r} is not a setting.{hint}")
    table = {}
    for key, rule in schema.items():
        name = prefix + key
        if isinstance(rule, dict):
            if not isinstance(given.get(key, {}), dict):
                raise PackageError(f"{FILE_NAME}: {name} must be a section that starts with [{name}].")
            table[key] = _read_table(given.get(key, {}), rule, f"{name}.")
        elif key not in given and rule.default is None:
            raise PackageError(f"{FILE_NAME}: {name} is missing. It must be {rule.expected}.")
        elif key in given and not rule.is_valid(given[key]):
            raise PackageError(f"{FILE_NAME}: {name} must be {rule.expected}, not {_shown(given[key])}.")
        else:
            table[key] = given.get(key, copy.copy(rule.default))
    return table


def _shown(value: object) -> str:
    try:
        return repr(value)[:80]
    except ValueError:  # Python won't write an integer of thousands of digits.
        return "such a large number"
