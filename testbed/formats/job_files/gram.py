"""What GRAM's attributes mean. RSL and WS-GRAM XML are two ways to write them."""

from collections.abc import Sequence

from testbed.formats.job_files import records
from testbed.formats.job_files.records import (
    Findings,
    JobFileError,
    not_honoured,
    plain_name,
    quoted,
    whole_number,
)
from testbed.schedulers.shapes import TYPES

Value = str | list["Value"]

HONOURED = (
    *("executable", "arguments", "environment", "jobType", "count", "hostCount"),
    *("maxWallTime", "maxTime", "maxMemory"),
)
PASSED_OVER = {
    **dict.fromkeys(("stdout", "stderr"), records.OUTPUT),
    **dict.fromkeys(("queue", "project"), records.SITE_SETTINGS),
    **dict.fromkeys(("resourcemanagercontact", "factoryendpoint"), records.SITE_CHOICE),
    **dict.fromkeys(("filestagein", "filestageout", "filecleanup"), records.FILES),
    **dict.fromkeys(("label", "jobname"), records.NAME),
    **dict.fromkeys(("minmemory", "maxcputime"), records.LIMITS),
    "directory": records.FOLDER,
}


def record(found: Findings, name: str, values: list[Value], source: str, unknown: Sequence[str] = ()) -> None:
    """`unknown` are the variables in `values` that could not be expanded."""
    with found.attempt():
        key = plain_name(name)
        if key in PASSED_OVER:
            found.pass_over(source, PASSED_OVER[key])
        elif key == "stdin" and values != ["/dev/null"]:
            raise records.refusal(source, records.NO_INPUT)
        elif unknown:
            raise records.not_expanded(source, unknown)
        elif key == "arguments":
            found.set("arguments", tuple(_words(values, source)), source)
        elif key == "environment":
            for pair in values:
                if isinstance(pair, str) or len(pair) != 2:
                    raise JobFileError(f"{source} needs pairs of a name and a value, such as (THREADS 4).")
                variable, value = _words(pair, source)
                found.set_variable(variable, value, source)
        elif key == "executable":
            found.set("executable", _word(values, source), source)
        elif key == "jobtype":
            found.set("type", _job_type(_word(values, source).lower(), source), source)
        elif key in ("maxwalltime", "maxtime"):
            found.set("wall_seconds", 60 * whole_number(_word(values, source), source), source)
        elif counted := {"count": "count", "hostcount": "nodes", "maxmemory": "memory_mb"}.get(key):
            found.set(counted, whole_number(_word(values, source), source), source)
        elif key != "stdin":
            raise not_honoured(source, name, HONOURED)


def _job_type(word: str, source: str) -> str:
    if word == "condor":
        raise JobFileError(
            f"{source} is condor, which meant the standard universe. HTCondor no longer has it. Use single."
        )
    if word not in TYPES:
        raise JobFileError(f"{source} is {quoted(word)}. Use one of: {', '.join(TYPES)}.")
    return word


def _words(values: list[Value], source: str) -> list[str]:
    words = [value for value in values if isinstance(value, str)]
    if len(words) < len(values):
        raise JobFileError(f"{source} has brackets in its value. Put quotation marks around it.")
    return words


def _word(values: list[Value], source: str) -> str:
    words = _words(values, source)
    if len(words) != 1:
        raise JobFileError(f"{source} needs one value, and has {len(words)}.")
    return words[0].strip()
