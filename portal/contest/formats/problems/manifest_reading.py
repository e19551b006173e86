"""Read `problem.toml` as far as it can be read, and name every setting that can't."""

import dataclasses
import difflib
import re
import tomllib
import typing
import unicodedata
from collections.abc import Collection
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from portal.contest.formats.problems.manifests import (
    FILE_NAME,
    FORMAT,
    MAX_MISTAKES,
    WORD,
    Manifest,
    PackageError,
    Section,
)

# The keys that lead to a setting, with positions from 0 for [[case]] and [[data]].
Place = tuple[str | int, ...]


@dataclasses.dataclass
class Reading:
    """With mistakes, `manifest` has defaults or blanks in their places, and serves only to find more."""

    given: dict[str, Any]
    manifest: Manifest = dataclasses.field(init=False)
    mistakes: list[str] = dataclasses.field(default_factory=list)
    unread: set[Place] = dataclasses.field(default_factory=set)

    def has_read(self, *settings: str | Place) -> bool:
        """Whether these hold what their author meant. "case.work" stands for that of every case."""
        for setting in settings:
            wanted = tuple(setting.split(".")) if isinstance(setting, str) else setting
            for place in self.unread:
                keys = (
                    tuple(key for key in place if isinstance(key, str)) if isinstance(setting, str) else place
                )
                if keys[: len(wanted)] == wanted[: len(keys)]:
                    return False
        return True

    def name(self, *place: str | int) -> str:
        """Such as `limits.seconds` or `case["n512"].cpus`. A case with no usable name is counted from 1."""
        if len(place) > 1 and isinstance(index := place[1], int):
            names = [one.get("name") if isinstance(one, dict) else None for one in self.given[str(place[0])]]
            own = names[index]
            is_usable = isinstance(own, str) and re.fullmatch(WORD, own) and names.count(own) == 1
            place = (f'{place[0]}["{own}"]' if is_usable else f"{place[0]}[{index + 1}]", *place[2:])
        return ".".join(str(key)[:100] for key in place)


def read_manifest(text: str) -> Reading:
    """Raises only if nothing can be read."""
    try:
        given = tomllib.loads(text)
    except RecursionError as error:
        raise PackageError(f"{FILE_NAME} is nested deeper than the limit of 100 levels.") from error
    except ValueError as error:
        raise PackageError(f"{FILE_NAME} is not valid TOML: {error}.{_hint(error, text)}") from error
    if type(given.get("format")) is int and given["format"] > FORMAT:
        raise PackageError(f"{FILE_NAME} is in a newer format than this release reads, which is {FORMAT}.")
    # Without [programs], the messages should still name the settings that belong there.
    reading = Reading({"programs": {}} | given)
    try:
        reading.manifest = Manifest.model_validate(reading.given)
    except ValidationError as error:
        # Misspelt keys come first, because each also makes a setting seem missing.
        for mistake in sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden"):
            if len(reading.mistakes) > MAX_MISTAKES:
                raise PackageError(*reading.mistakes) from error
            if explanation := _explain(reading, mistake["loc"]):
                reading.mistakes.append(f"{FILE_NAME}: {explanation}")
        reading.manifest = _readable_part(Manifest, reading.given, (), reading.unread)
    return reading


def suggestion(wrong: str, known: Collection[str]) -> str:
    return f" Did you mean {close}?" if (close := _closest(wrong, known)) else ""


def _closest(wrong: str, known: Collection[str]) -> str:
    return next(iter(difflib.get_close_matches(wrong.lower()[:200], known, n=1)), "")


def _explain(reading: Reading, location: Place) -> str:
    """Describe one mistake, unless it follows from an earlier one, and note which setting it spoils."""
    section: type[Section] = Manifest
    given: Any = reading.given
    for depth, key in enumerate(location):
        place = location[: depth + 1]
        if isinstance(key, int):
            given = given[key]
            continue
        if (field := section.model_fields.get(key)) is None:
            return _explain_unknown(reading, place, section)
        if place == ("environment",) and len(location) > 1:
            return _explain_variable(reading, location)
        if not (inner := _section_of(field)):
            is_explained = place in reading.unread or (key not in given and not reading.has_read(place))
            reading.unread.add(place)
            if is_explained:
                return ""
            if key not in given:
                return f"{reading.name(*place)} is missing. It must be {field.description}."
            return f"{reading.name(*place)} must be {field.description}, not {_shown(given[key])}."
        section, given = inner, given[key]
    name = str(location[0])
    if (name,) in reading.unread:
        return ""
    reading.unread.add((name,))
    if _is_list(field := Manifest.model_fields[name]):
        return (
            f"{name} must be up to {field.metadata[0].max_length} sections that each start with [[{name}]]."
        )
    return f"{name} must be a section that starts with [{name}]."


def _explain_unknown(reading: Reading, place: Place, section: type[Section]) -> str:
    key, known = str(place[-1]), section.model_fields
    homes = [
        name
        for name, field in Manifest.model_fields.items()
        if (inner := _section_of(field)) and not _is_list(field) and key in inner.model_fields
    ]
    # At the top, "name" is there already, so a second one is no misplaced setting.
    if _is_top_level(key) and key not in reading.given:
        return _explain_misplaced(reading, place)
    if homes:
        hint = f" It belongs under [{homes[0]}]."
        reading.unread.add((homes[0], key))
    elif meant := _closest(key, known):
        hint = f" Did you mean {meant}?"
        if not _is_given(reading, (*place[:-1], meant)):
            reading.unread.add((*place[:-1], meant))
    else:
        hint = f" The settings here are {', '.join(known)}."
    return f"{reading.name(*place)!r} is not a setting.{hint}"


def _explain_variable(reading: Reading, location: Place) -> str:
    place, key = location[:2], str(location[1])
    if place in reading.unread:
        return ""
    reading.unread.add(place)
    value = reading.given["environment"][key]
    if location[-1] == "[key]" and len(location) > 2:
        return f"{reading.name(*place)!r} must be named with up to 100 letters, digits and underscores."
    if _is_top_level(key):
        return _explain_misplaced(reading, place)
    return f"{reading.name(*place)} must be up to 1000 characters in quotes, not {_shown(value)}."


def _explain_misplaced(reading: Reading, place: Place) -> str:
    reading.unread.add(place[-1:])
    return (
        f"{reading.name(*place)!r} is not a setting. Move {place[-1]} above the first [section]: "
        "TOML puts every line in the section above it."
    )


def _is_top_level(key: str) -> bool:
    field = Manifest.model_fields.get(key)
    return field is not None and not _section_of(field) and key != "environment"


def _is_given(reading: Reading, place: Place) -> bool:
    given: Any = reading.given
    for key in place[:-1]:
        given = given[key]
    return bool(given.get(place[-1], {}) != {})


def _section_of(field: FieldInfo) -> type[Section] | None:
    """The section that a field holds: once, optionally or in a list."""
    kinds = (field.annotation, *typing.get_args(field.annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)), None)


def _is_list(field: FieldInfo) -> bool:
    return typing.get_origin(field.annotation) is list


def _readable_part(section: type[Section], given: dict[str, Any], place: Place, unread: set[Place]) -> Any:
    values: dict[str, Any] = {}
    for key, field in section.model_fields.items():
        here, inner = (*place, key), _section_of(field)
        if key not in given or here in unread:
            if field.is_required():
                blank: Any = typing.get_origin(field.annotation) or field.annotation
                values[key] = _readable_part(inner, {}, here, unread) if inner else blank()
        elif inner and _is_list(field):
            values[key] = [
                _readable_part(inner, one, (*here, index), unread) for index, one in enumerate(given[key])
            ]
        else:
            values[key] = _readable_part(inner, given[key], here, unread) if inner else given[key]
    return section.model_construct(**values)


def _hint(error: Exception, text: str) -> str:
    """Name the curly quote or unusual space that a word processor put in, which is hard to see."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    culprit = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if culprit.isascii():
        return ""
    if culprit in "“”„‘’":
        return " Use straight quotes, not curly ones."
    return f" Retype the {unicodedata.name(culprit, 'character').lower()} there."


def _shown(value: object) -> str:
    try:
        return repr(value)[:80]
    except ValueError:  # Python won't write an integer of thousands of digits.
        return "such a large number"
