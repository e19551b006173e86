"""The options of `#PBS` lines, in the dialects of Torque and of PBS Professional."""

import re

from testbed.formats.job_files import records
from testbed.formats.job_files.allocations import Allocation, array_size
from testbed.formats.job_files.records import (
    Findings,
    JobFileError,
    megabytes,
    not_honoured,
    quoted,
    whole_number,
)

HONOURED = ("select", "nodes", "ncpus", "procs", "mpiprocs", "ompthreads", "walltime", "mem", "pmem")
OPTIONS_PASSED_OVER = records.reasons(
    {
        records.OUTPUT: "o e j k R",
        records.MAIL: "m M",
        records.FOLDER: "d w",
        records.SITE_SETTINGS: "A P q u S W",
        records.CPUS: "n",
        records.ENVIRONMENT: "V",
        records.NAME: "N",
        records.STARTING: "a c f h p r z",
    }
)
RESOURCES_PASSED_OVER = records.reasons(
    {
        records.LIMITS: "cput pcput vmem pvmem file scratch scratch_local jobfs storage",
        records.CPUS: "place naccesspolicy",
        records.SITE_CHOICE: "arch host vnode feature model opsys partition",
        records.SITE_SETTINGS: "qos advres software",
        records.FOLDER: "wd",
    }
)
_FLAGS = "Vfhnz"


def read_directive(words: list[str], line: int, wanted: Allocation, found: Findings) -> None:
    words = words[::-1]
    while words:
        option = words.pop()
        if not re.match(r"-[A-Za-z]", option):
            raise JobFileError(f"Line {line} has {quoted(option)}, which is not an option of qsub.")
        letter, source = option[1], f"{option[:2]} on line {line}"
        value = option[2:] or (words.pop() if words and letter not in _FLAGS else "")
        while value.endswith(",") and words:
            value += words.pop()
        if letter == "l":
            for resource in filter(None, value.split(",")):
                with found.attempt():
                    _resource(resource, line, wanted, found)
        elif letter in "tJ":
            wanted.copies = array_size(value, source)
        elif letter == "v":
            wanted.export(value.split(","), source)
        elif letter in OPTIONS_PASSED_OVER:
            wanted.variables |= {"PBS_JOBNAME": value} if letter == "N" else {}
            found.pass_over(source, OPTIONS_PASSED_OVER[letter])
        else:
            raise not_honoured(source, option, ())


def variables(wanted: Allocation) -> dict[str, object]:
    return {"PBS_NP": wanted.count, "PBS_NUM_NODES": wanted.node_count, "PBS_NUM_PPN": wanted.per_node}


def _resource(resource: str, line: int, wanted: Allocation, found: Findings) -> None:
    name, _, value = resource.lower().partition("=")
    source = f"{name[:60]} on line {line}"
    if name in ("select", "nodes"):
        _chunks(name, value, line, wanted, found)
    elif name == "walltime":
        wanted.seconds = _seconds(value, source)
    elif name in ("ncpus", "procs", "mpiprocs"):
        wanted.tasks = whole_number(value, source)
    elif name == "ompthreads":
        wanted.environment["OMP_NUM_THREADS"] = str(whole_number(value, source))
    elif name == "mem":
        wanted.total_mb = megabytes(value, source, unit="B")
    elif name == "pmem":
        wanted.cpu_mb = megabytes(value, source, unit="B")
    elif name in ("gpus", "ngpus"):
        wanted.total_gpus = records.gpu_count(value, source)
    elif records.likely_meant(name, HONOURED) and name not in RESOURCES_PASSED_OVER and "gpus" not in name:
        raise not_honoured(source, name, HONOURED)
    else:  # Each site makes up resources of its own.
        found.pass_over(source, RESOURCES_PASSED_OVER.get(name, records.SITE_CHOICE))


def _chunks(name: str, value: str, line: int, wanted: Allocation, found: Findings) -> None:
    """`select=2:ncpus=8:mpiprocs=4`, or Torque's `nodes=2:ppn=4`."""
    source = f"{name} on line {line}"
    if "+" in value:
        raise JobFileError(f"{source} asks for nodes of several kinds. A run's nodes are all alike.")
    first, *parts = value.split(":")
    if "=" in first or (name == "nodes" and re.fullmatch(r"[a-z][\w.-]*", first)):  # That is a host's name.
        first, parts = "1", [first, *parts]
    chunks, numbers = whole_number(first, source), {}
    for part in parts:
        key, _, setting = part.partition("=")
        with found.attempt():
            if key in ("ppn", "mpiprocs", "ncpus"):
                numbers[key] = whole_number(setting, f"{key} on line {line}")
            elif key == "mem":
                wanted.total_mb = chunks * megabytes(setting, f"mem on line {line}", unit="B")
            elif key in ("gpus", "ngpus"):
                wanted.total_gpus = chunks * records.gpu_count(setting, f"{key} on line {line}")
            elif key not in ("select", "nodes"):
                _resource(part, line, wanted, found)
    wanted.nodes, wanted.per_node = chunks, numbers.get("ppn") or numbers.get("mpiprocs", 1)
    if name == "select":
        wanted.variables["NCPUS"] = numbers.get("ncpus", 1)
        if max(numbers.values(), default=1) == 1 and not wanted.is_scattered:  # Such chunks share a node.
            wanted.tasks, wanted.nodes, wanted.per_node = chunks, None, None


def _seconds(value: str, source: str) -> int | None:
    if not re.fullmatch(r"[0-9]{1,7}(?::[0-9]{1,7}){0,3}", value):
        raise JobFileError(f"{source} is {quoted(value)}. Give a time such as 01:30:00.")
    numbers = reversed(value.split(":"))
    return (
        sum(int(number) * unit for number, unit in zip(numbers, (1, 60, 3600, 86400), strict=False)) or None
    )
