import re

from accounts.credentials.text import INVISIBLE, unicode_encoding
from accounts.patterns import OR_STOP
from testbed.job_files import condor, rsl, ws_gram
from testbed.job_files.records import Findings, JobFile, JobFileError
from testbed.jobs.shapes import MAX_PER_NODE, Shape

MAX_BYTES = 1_000_000
MAX_NOTES = 30
# What word processors and web pages do to quotation marks and blanks.
_TYPOGRAPHY = str.maketrans("“”„‘’\u00a0\u202f\u3000", '"""\'\'   ')


def read_job(data: bytes) -> JobFile:
    if len(data) > MAX_BYTES:
        raise JobFileError("The file is larger than the limit of 1 MB for a job description.")
    text, found = _text(data), Findings()
    # The text that people give to globusrun is often still in the shell's quotation marks.
    bare = re.sub(r"\A\s*+(['\"])\s*+([&(].*)\1\s*+\Z", r"\2", text, flags=re.DOTALL)
    start = re.sub(r"(?m)^[ \t]*+#.*", "", bare).lstrip()
    if not start:
        raise JobFileError("The file is empty." if not text.strip() else "The file has only comments.")
    if start.startswith("<"):
        ws_gram.read(text.encode(), found)
    elif re.match(r"[&(]|[+|]\s*\(", start):
        heading = rf"\A(?:[ \t]*+(?:#.*)?\n{OR_STOP})*+"
        rsl.read(re.sub(heading, lambda lines: "\n" * lines[0].count("\n"), bare), found)
    else:
        condor.read(text, found)
    if not found.values:
        raise JobFileError("The file describes no job: it gives no executable, type or count.")
    return JobFile(
        shape=_shape(found),
        executable=found.values.get("executable", ""),
        arguments=found.values.get("arguments", ()),
        environment=found.environment,
        wall_seconds=found.values.get("wall time in seconds"),
        memory_mb=found.values.get("memory in MB"),
        notes=tuple(found.notes[:MAX_NOTES]),
        sets_nodes="nodes" in found.values,
    )


def _text(data: bytes) -> str:
    try:
        text = data.decode(unicode_encoding(data) or "cp1252")
    except UnicodeDecodeError:
        raise JobFileError("The file is not text. Save it as UTF-8.") from None
    text = re.sub("\r*\n|\r", "\n", INVISIBLE.sub("", text).rstrip("\0\x1a")).translate(_TYPOGRAPHY)
    if "\0" in text:
        raise JobFileError("The file is not text. Save it as UTF-8.")
    return text


def _shape(found: Findings) -> Shape:
    nodes = found.values.get("nodes", 1)
    count = found.values.get("count", nodes)
    if "type" not in found.values and count > 1:
        found.notes.append(f"No type is given, so it is multiple, as in Globus: {count} separate processes.")
    if "nodes" not in found.values:
        nodes = -(-count // MAX_PER_NODE)
    shape = Shape(found.values.get("type", "multiple" if count > 1 else "single"), count, nodes)
    if shape.fault:
        raise JobFileError(shape.fault)
    return shape
