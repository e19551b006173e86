"""The language of Condor's submit files: commands, macros and queue."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from testbed.formats.job_files.records import (
    MAX_VALUE,
    Findings,
    JobFileError,
    check_length,
    not_expanded,
    quoted,
    whole_number,
)

MAX_EXPANSIONS = 500
QUEUE = re.compile(r"^[ \t]*+queue(?:[ \t]++(?!=)(.*))?$", re.IGNORECASE | re.MULTILINE)
# $(name), $(name:default), and what only Condor can work out: $ENV(HOME), $$(Memory), $RANDOM_CHOICE(a,b).
_MACRO = re.compile(r"\$(\$?\w{0,40}+)\(([^()]*+)\)")
_UNFINISHED = re.compile(r"\$\$?\w{0,40}+\(\S{0,60}")
_SINGLE_JOB_MACROS = dict.fromkeys(("process", "procid", "step", "row", "itemindex"), "0")


@dataclass(frozen=True)
class Command:
    name: str
    value: str
    line: int

    @property
    def source(self) -> str:
        return f"{self.name[:60]} on line {self.line}"


@dataclass
class SubmitFile:
    commands: dict[str, Command] = field(default_factory=dict)
    """By name in lower case. Each is also a macro."""
    copies: int = 0
    """The number after queue, or 0 if that can't be read."""

    @property
    def used_as_macros(self) -> set[str]:
        values = " ".join(command.value for command in self.commands.values())
        return set(re.findall(r"\$\w{0,40}+\(([\w.]+)", values.lower()))

    def expand(self, value: str, source: str) -> str:
        values = (_SINGLE_JOB_MACROS if self.copies == 1 else {}) | {"dollar": "\0"}
        unknown: list[str] = []
        for _ in range(MAX_EXPANSIONS):
            if not (macro := _MACRO.search(value)):
                if unknown := unknown + _UNFINISHED.findall(value):
                    raise not_expanded(source, unknown)
                return value.replace("\0", "$")
            name, has_default, default = macro[2].partition(":")
            command = self.commands.get(name.lower())
            is_automatic = name.lower() in (*_SINGLE_JOB_MACROS, "cluster", "clusterid", "node")
            fallback = default if has_default and not is_automatic else None
            replacement = command.value if command else values.get(name.lower(), fallback)
            if macro[1] or replacement is None:
                unknown.append(macro[0])
                replacement = ""
            value = value[: macro.start()] + replacement + value[macro.end() :]
            if len(value) > MAX_VALUE:
                break
        raise JobFileError(f"The macros in {source}, such as {macro and macro[0][:60]}, have no end.")

    def define(self, command: Command, found: Findings) -> None:
        """A command may use its own earlier value, which is put in at once."""
        key, value = command.name.lower(), command.value
        if earlier := self.commands.get(key):
            pieces = re.split(rf"(?i)(?<!\$)\$\({re.escape(key)}(?::[^()]*+)?\)", value)
            if len(pieces) == 1:
                found.pass_over(earlier.source, f"line {command.line} replaces it")
            elif len(pieces) * len(earlier.value) > MAX_VALUE:
                raise JobFileError(f"{command.source} is longer than the limit of {MAX_VALUE:,} characters.")
            value = earlier.value.join(pieces)
        elif ":" in value:
            value = re.sub(rf"(?i)(?<!\$)\$\({re.escape(key)}:([^()]*+)\)", r"\1", value)
        self.commands[key] = Command(command.name, value, command.line)


def read(text: str, found: Findings) -> SubmitFile:
    file, queued_on = SubmitFile(), 0
    statements, has_queue = _statements(text), QUEUE.search(text)
    for count, (line, statement) in enumerate(statements):
        check_length(count)
        if queued_on:
            found.refuse(
                JobFileError(f"Line {line} comes after queue. A file can describe one job: end with queue.")
            )
            break
        with found.attempt():
            if queue := QUEUE.fullmatch(statement):
                queued_on = line
                if statement.count("(") > statement.count(")"):  # A list of items follows.
                    next((None for _, item in statements if item.endswith(")")), None)
                file.copies = _copies(file, queue[1] or "1", line)
            elif command := re.fullmatch(r"(\+?[\w.]{1,100}+)\s*+=(.*)", statement):
                file.define(Command(command[1], command[2].strip(), line), found)
            elif keyword := re.match(r"(?i)(?:if|elif|else|endif|include)\b", statement):
                raise JobFileError(f"{keyword[0]} on line {line} can't be followed. Write out what applies.")
            elif not file.commands and not has_queue:
                break
            else:
                raise JobFileError(f"Line {line}, {quoted(statement)}, is not a submit file's NAME = VALUE.")
    if not (file.commands or queued_on):
        raise JobFileError("This is not a Slurm or PBS script, a Condor submit file, RSL or WS-GRAM XML.")
    if not queued_on:
        found.refuse(JobFileError("This looks like a submit file, but has no queue line. Was it cut short?"))
    return file


def _copies(file: SubmitFile, text: str, line: int) -> int:
    if re.search(r"(?i)\b(?:in|from|matching)\b", text):
        raise JobFileError(
            f"queue on line {line} makes a job for each item of a list. A file can describe one."
        )
    source = f"The number after queue on line {line}"
    return whole_number(file.expand(text, source).strip(), source)


def _statements(text: str) -> Iterator[tuple[int, str]]:
    pieces: list[str] = []
    first = 0
    for number, line in enumerate([*map(str.strip, text.split("\n")), ""], 1):
        if line.startswith("#"):
            continue
        first = first if pieces else number
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if statement := "".join(pieces).strip():
                yield first, statement
            pieces = []
