"""Read and check `problem.toml`, the manifest of a problem package."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from testbed.schedulers import shapes

FILE_NAME = "problem.toml"
FORMAT = 1
WAIVERS = ("empty", "garbage", "other_answer", "sample", "seeds", "build")
WORD = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
PROGRAM = r"([\w.-]+/)*\w[\w.-]*\.(c|cpp|f90|py)"
A_PROGRAM = "the name of a .c, .cpp, .f90 or .py file, with no spaces"
A_WORD = "a word of letters, digits, dots, hyphens and underscores"


class PackageError(Exception):
    """A problem package can't be used. The message tells its author why."""


# A field's description completes the sentence "It must be ..." in an error message.
def _text(pattern: str, description: str = "") -> Any:
    return Field(pattern=re.compile(rf"\A(?:{pattern})\Z"), description=description)


def _list_of(description: str) -> Any:
    return Field(max_length=100, description=f"a list of up to 100 {description}")


def _whole(low: int, high: int) -> Any:
    return Field(ge=low, le=high, description=f"a whole number from {low} to {high}")


def _seconds(high: int) -> Any:
    return Field(ge=0.1, le=high, description=f"a number from 0.1 to {high}")


Program = Annotated[str, _text(PROGRAM, A_PROGRAM)]
Flags = Annotated[
    list[Annotated[str, _text(r"[!-~]{1,200}")]], _list_of('single arguments, such as ["-O2", "-fopenmp"]')
]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class Programs(Section):
    generator: Program
    checker: Program
    reference: Program


class Build(Section):
    c: Flags = ["-O2"]
    cpp: Flags = ["-O2"]
    fortran: Flags = ["-O2"]
    libraries: Flags = ["-lm"]


class Limits(Section):
    seconds: Annotated[int | float, _seconds(86_400)] = 10  # An int is kept, so that pages show "10 s".
    memory_mb: Annotated[int, _whole(16, 16_777_216)] = 1024
    output_kb: Annotated[int, _whole(1, 1_048_576)] = 64
    processes: Annotated[int, _whole(1, 65_536)] = 128
    scratch_mb: Annotated[int, _whole(1, 1_048_576)] = 256
    build_seconds: Annotated[int | float, _seconds(3600)] = 60


class ShapeSettings(Section):
    type: Annotated[str, _text("|".join(shapes.TYPES), f"one of {', '.join(shapes.TYPES)}")] = "single"
    count: Annotated[int, _whole(1, 65_536)] = 1
    nodes: Annotated[int, _whole(1, 4096)] = 1
    cpus: Annotated[int, _whole(0, 65_536)] = 0
    network: Annotated[bool, Field(description="true or false")] = False
    sites: Annotated[int, _whole(1, 16)] = 1

    @property
    def at_each_site(self) -> shapes.Shape:
        return shapes.Shape(self.type, self.count, self.nodes, self.cpus)


class Inputs(Section):
    ranked: Annotated[str, _text(WORD, A_WORD)] = "ranked"
    gate: Annotated[list[Annotated[str, _text(WORD)]], _list_of('words, such as ["empty", "huge"]')] = []
    sample: Annotated[str, _text(WORD, A_WORD)] = "sample"
    file_name: Annotated[str, _text(WORD, "a plain file name, such as input.txt")] = "input.txt"


class Validation(Section):
    waive: Annotated[
        list[Annotated[str, _text("|".join(WAIVERS))]], _list_of(f"of these words: {', '.join(WAIVERS)}")
    ] = []


class Kit(Section):
    include: Annotated[list[Annotated[str, _text(".+")]], _list_of("file names")] = []
    answers_from: Annotated[str, _text(f"({PROGRAM})?", A_PROGRAM)] = ""


class Manifest(Section):
    format: Annotated[int, Field(ge=FORMAT, le=FORMAT, description=str(FORMAT))]
    name: Annotated[
        str,
        _text("[a-z][a-z0-9-]{0,39}", "up to 40 small letters, digits and hyphens, starting with a letter"),
    ]
    title: Annotated[str, _text(r"(?=.*\S)[^\x00-\x1f\x7f]{1,100}", "one line of up to 100 characters")]
    statement: Annotated[str, _text(".+", "the name of a Markdown file")] = "statement.md"
    programs: Programs
    build: Build = Build()
    limits: Limits = Limits()
    shape: ShapeSettings = ShapeSettings()
    inputs: Inputs = Inputs()
    validation: Validation = Validation()
    kit: Kit = Kit()


def read_manifest(text: str) -> Manifest:
    try:
        given = tomllib.loads(text)
    except RecursionError as error:
        raise PackageError(f"{FILE_NAME} is nested deeper than the limit of 100 levels.") from error
    except ValueError as error:
        raise PackageError(f"{FILE_NAME} is not valid TOML: {error}.{_hint(error, text)}") from error
    if type(given.get("format")) is int and given["format"] > FORMAT:
        raise PackageError(f"{FILE_NAME} is in a newer format than this release reads, which is {FORMAT}.")
    try:
        # Without [programs], the message should still name the first setting that belongs there.
        manifest = Manifest.model_validate({"programs": {}} | given)
    except ValidationError as error:
        raise PackageError(f"{FILE_NAME}: {_explain(error, given)}") from error
    if reason := _why_unrunnable(manifest):
        raise PackageError(f"{FILE_NAME}: {reason}")
    return manifest


def _why_unrunnable(manifest: Manifest) -> str:
    shape, settings = manifest.shape.at_each_site, manifest.shape
    if shape.type == "single" and shape.count != 1:
        return 'shape.count must be 1 when shape.type is "single".'
    if shape.why_invalid:
        return f"[shape] can't be run. {shape.why_invalid}"
    if settings.sites > 1 and (shape.type in ("mpi", "java") or shape.count != shape.nodes):
        return (
            "a problem on several sites has one process on each node. shape.type must be "
            '"single" or "multiple", and shape.count the same as shape.nodes.'
        )
    if shape.needs_network and not settings.network:
        return (
            "MPI on several nodes needs the network, through which an entry can reach whatever the nodes "
            "can. To accept that, set shape.network = true. The board will say so."
        )
    if 0 < settings.cpus < shape.per_node:
        return f"shape.cpus is {settings.cpus}, too few for {shape.per_node} processes on a node."
    if manifest.limits.processes < shape.per_node:
        return f"limits.processes is too low for {shape.per_node} processes on a node."
    return ""


def suggestion(wrong: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(wrong.lower()[:200], known, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _hint(error: Exception, text: str) -> str:
    """Name the curly quote or unusual space that a word processor put in, which is hard to see."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    culprit = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if culprit.isascii():
        return ""
    if culprit in "“”„‘’":
        return " Use straight quotes, not curly ones."
    return f" Retype the {unicodedata.name(culprit, 'character').lower()} there."


def _explain(error: ValidationError, given: Any) -> str:
    """Describe one mistake. A misspelt key comes first, because it also makes a setting seem missing."""
    mistake = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    section: Any = Manifest
    prefix = ""
    for key in map(str, mistake["loc"]):
        if (field := section.model_fields.get(key)) is None:
            known = section.model_fields
            hint = suggestion(key, known) or f" The settings here are {', '.join(known)}."
            return f"{prefix + key[:80]!r} is not a setting.{hint}"
        if field.description and key not in given:
            return f"{prefix}{key} is missing. It must be {field.description}."
        if field.description:
            return f"{prefix}{key} must be {field.description}, not {_shown(given[key])}."
        section, given, prefix = field.annotation, given.get(key, {}), f"{prefix}{key}."
    return f"{prefix[:-1]} must be a section that starts with [{prefix[:-1]}]."


def _shown(value: object) -> str:
    try:
        return repr(value)[:80]
    except ValueError:  # Python won't write an integer of thousands of digits.
        return "such a large number"
