"""Condor submit files, with the RSL or XML that Condor-G passed on to Globus."""

import math
import re
from collections.abc import Iterator

from accounts.patterns import OR_STOP
from testbed.job_files import rsl, ws_gram
from testbed.job_files.records import Findings, JobFileError, not_honoured, plain_name, quoted, whole_number

MAX_VALUE = 100_000  # Macros can double one another.
UNIVERSES = {"parallel": "mpi", "mpi": "mpi", "java": "java", "vanilla": "", "grid": "", "globus": ""}
HONOURED = (
    *("universe", "executable", "arguments", "environment", "machine_count", "request_memory"),
    *("allowed_execute_duration", "globus_rsl", "globus_xml"),
)
PASSED_OVER = {
    **dict.fromkeys(("output", "error", "log", "streamoutput", "streamerror"), "output is shown as it comes"),
    **dict.fromkeys(("gridresource", "globusscheduler", "gridtype"), "you choose the site for each run"),
    **dict.fromkeys(
        ("shouldtransferfiles", "whentotransferoutput", "transferexecutable"), "the portal copies your code"
    ),
    **dict.fromkeys(("notification", "notifyuser"), "no mail is sent about a run"),
    **dict.fromkeys(("requestcpus", "requestdisk"), "the site's and the event's limits apply"),
    "initialdir": "a run starts in a new, empty folder",
}
_MACRO = re.compile(r"\$\((\w{1,100})\)")
_QUOTED_WORD = re.compile(rf"(?:'(?:[^']|'')*+'|[^\s']{OR_STOP})++")
_MEGABYTES = {"K": 1 / 1024, "": 1, "M": 1, "G": 1024, "T": 1024**2}


def read(text: str, found: Findings) -> None:
    commands, copies = _commands(text, found)
    used_as_macros = {plain_name(name) for _, value, _ in commands.values() for name in _MACRO.findall(value)}
    macros = {key: value for key, (_, value, _) in commands.items()}
    for key, (name, value, line) in commands.items():
        source = f"{name[:60]} on line {line}"
        if key in PASSED_OVER:
            found.pass_over(source, PASSED_OVER[key])
        elif key in map(plain_name, HONOURED):
            _record(found, key, _expand(value, macros, source), name, line)
        elif key not in used_as_macros:
            raise not_honoured(source, name, HONOURED)
    universe = found.values.get("universe", "vanilla")
    if "machinecount" in commands and found.values.get("type") != "mpi":
        raise JobFileError("machine_count needs universe = parallel.")
    if universe == "java":  # HTCondor's first argument names the main class.
        found.values["arguments"] = found.values.get("arguments", ())[1:]
    if copies > 1:
        if found.values.get("type", "multiple") != "multiple" or "count" in found.values:
            raise JobFileError(f"queue {copies} asks for {copies} separate jobs. A file can describe one.")
        found.values |= {"type": "multiple", "count": copies}


def _commands(text: str, found: Findings) -> tuple[dict[str, tuple[str, str, int]], int]:
    """Each command's name, value and line by its plain name, and the number in `queue`."""
    commands: dict[str, tuple[str, str, int]] = {}
    copies = 0
    for line, statement in _statements(text):
        if copies:
            raise JobFileError(f"Line {line} comes after queue. A file can describe one job: end with queue.")
        if queue := re.fullmatch(r"queue(?:\s++(?!=)(.*))?", statement, re.IGNORECASE):
            copies = whole_number(queue[1] or "1", f"The number after queue on line {line}")
        elif command := re.fullmatch(r"(\+?[\w.]++)\s*+=(.*)", statement):
            if earlier := commands.get(plain_name(command[1])):
                found.pass_over(f"{earlier[0][:60]} on line {earlier[2]}", f"line {line} replaces it")
            commands[plain_name(command[1])] = (command[1], command[2].strip(), line)
        else:
            raise JobFileError(
                f"Line {line}, {quoted(statement)}, is not RSL, XML or a submit file's NAME = VALUE."
            )
    if not copies:
        raise JobFileError("This looks like a submit file, but has no queue line. Was it cut short?")
    return commands, copies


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


def _expand(value: str, macros: dict[str, str], source: str) -> str:
    for _ in range(100):
        if not (macro := _MACRO.search(value)):
            return value
        if plain_name(macro[1]) not in macros:
            raise JobFileError(f"{source} uses {macro[0]}, which the file doesn't set. Write the value out.")
        value = value[: macro.start()] + macros[plain_name(macro[1])] + value[macro.end() :]
        if len(value) > MAX_VALUE:
            break
    raise JobFileError(f"The macros in {source} have no end. Write the value out.")


def _record(found: Findings, key: str, value: str, name: str, line: int) -> None:
    source = f"{name} on line {line}"
    if key == "universe":
        _universe(found, value.lower(), source)
    elif key == "executable":
        found.set("executable", value, source)
    elif key == "arguments":
        words = _quoted_words(value, source) if value.startswith('"') else value.replace('\\"', '"').split()
        found.set("arguments", tuple(words), source)
    elif key == "environment":
        for pair in _quoted_words(value, source) if value.startswith('"') else filter(None, value.split(";")):
            variable, is_pair, setting = pair.partition("=")
            if not is_pair:
                raise JobFileError(f"{source} has {quoted(pair)}, which is not NAME=VALUE.")
            found.set_variable(variable.strip(), setting, source)
    elif key == "machinecount":
        found.set("count", whole_number(value, source), source)
        found.set("nodes", whole_number(value, source), source)
    elif key == "requestmemory":
        found.set("memory in MB", _megabytes(value, source), source)
    elif key == "allowedexecuteduration":
        found.set("wall time in seconds", whole_number(value, source), source)
    elif key == "globusrsl":
        rsl.read(value, found, first_line=line, within=f"in {name} ")
    elif value:
        ws_gram.read(value.encode(), found, first_line=line, within=f"in {name} ")


def _universe(found: Findings, name: str, source: str) -> None:
    if name == "standard":
        raise JobFileError(f"{source} is standard, which HTCondor no longer has. Use vanilla (type single).")
    if name not in UNIVERSES:
        raise JobFileError(f"{source} is {quoted(name)}. Use vanilla, parallel, java or grid.")
    found.set("universe", name, source)
    if UNIVERSES[name]:
        found.set("type", UNIVERSES[name], source)


def _quoted_words(value: str, source: str) -> list[str]:
    """The newer form: all in double quotes, a word with blanks in single ones, a doubled one as itself."""
    inside = value[1:-1]
    if len(value) < 2 or not value.endswith('"') or '"' in inside.replace('""', "") or inside.count("'") % 2:
        raise JobFileError(f"{source} has a quotation mark that is never closed.")
    return [
        re.sub(r"'((?:[^']|'')*+)'", lambda part: part[1].replace("''", "'"), word).replace('""', '"')
        for word in _QUOTED_WORD.findall(inside)
    ]


def _megabytes(value: str, source: str) -> int:
    size = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(?:([KMGT])B?)?", value.upper())
    if not size:
        raise JobFileError(f"{source} is {quoted(value)}. Give a size, such as 512 MB or 2 GB.")
    return whole_number(str(math.ceil(float(size[1]) * _MEGABYTES[size[2] or ""])), f"{source}, in MB,")
