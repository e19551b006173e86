"""Recognises a job file's format, and hands the text to that format's reader."""

import re

from accounts.formats import decoding
from accounts.formats.credentials.text import INVISIBLE
from accounts.formats.messages import first_notes
from accounts.formats.patterns import POSSESSIVE_WORKAROUND
from testbed.formats.catalogue import markup
from testbed.formats.job_files import condor, launchers, rsl, scripts, submit_language, ws_gram
from testbed.formats.job_files.records import Findings, JobFile, JobFileError
from testbed.schedulers.shapes import MAX_PER_NODE, Shape

MAX_BYTES = 1_000_000
MAX_NOTES = 50
# What word processors and web pages do to quotation marks and blanks.
_TYPOGRAPHY = str.maketrans("“”„‘’\u00a0\u202f\u3000", '"""\'\'   ')
_COMMENT = re.compile(r"(?<!\S)#(?!SBATCH|PBS).*|\(\*(?s:.*?)(?:\*\)|\Z)")
_LAUNCH = re.compile(rf"(?m)^[ \t]*+(?:srun|{launchers.MPI.pattern})[ \t]++[^=\s]")


def read_job(data: bytes, encoding: str | None = None) -> JobFile:
    """Raise JobFileError with every cause, or Undecodable if bytes that matter can't be decoded."""
    if len(data) > MAX_BYTES:
        raise JobFileError("The file is larger than the limit of 1 MB for a job description.")
    text, found = _tidy(decoding.decode(data, encoding, errors="replace")), Findings()
    if text.lstrip().startswith("<"):
        text = _tidy(markup.decode(data, encoding))
    if decoding.BINARY.search(text):
        raise JobFileError("The file is not text. Save it as plain text, in UTF-8.")
    if "\0" in text:
        decoding.require_whole(text, data, encoding)
    with found.attempt():
        _read(text, found)
    with found.attempt():
        shape = _shape(found)
    if found.causes or decoding.LOST in repr((found.values, found.environment, found.notes)):
        # A word that starts with # is a comment in a script, but not in a submit file.
        needed = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
        decoding.require_whole(needed if found.causes or decoding.LOST in needed else text, data, encoding)
    found.check()
    if not (found.values or found.environment):
        raise JobFileError("The file describes no job: it gives no executable, type or count.")
    notes = first_notes(list(dict.fromkeys(found.notes)), MAX_NOTES)
    return JobFile(
        shape=shape,
        executable=found.values.get("executable", ""),
        arguments=found.values.get("arguments", ()),
        environment=found.environment,
        wall_seconds=found.values.get("wall_seconds"),
        memory_mb=found.values.get("memory_mb"),
        notes=tuple(notes),
        sets_nodes="nodes" in found.values,
    )


def _tidy(text: str) -> str:
    text = INVISIBLE.sub("", text).rstrip("\0\x1a")
    # In Shift JIS and Big5, a letter's second byte can be a backslash, which would continue the line.
    text = text.replace(f"{decoding.LOST}\\", decoding.LOST)
    return re.sub("\r{0,2}\n|\r", "\n", text).translate(_TYPOGRAPHY)


def _read(text: str, found: Findings) -> None:
    # The text that people give to globusrun is often still in the shell's quotation marks.
    bare = re.sub(r"\A\s*+(['\"])\s*+([&(].*)\1\s*+\Z", r"\2", text, flags=re.DOTALL)
    start = re.sub(r"(?m)^[ \t]*+#.*", "", bare).lstrip()
    is_script = scripts.SHELL.match(text) or _LAUNCH.search(text) or scripts.DIRECTIVE.search(text)
    if is_script and not start.startswith(("<", "&")) and not submit_language.QUEUE.search(text):
        scripts.read(text, found)
    elif not start:
        raise JobFileError("The file is empty." if not text.strip() else "The file has only comments.")
    elif start.startswith("<"):
        ws_gram.read(text, found)
    elif re.match(r"[&(]|[+|]\s*\(", start):
        heading = rf"\A(?:[ \t]*+(?:#.*)?\n{POSSESSIVE_WORKAROUND})*+"
        rsl.read(re.sub(heading, lambda lines: "\n" * lines[0].count("\n"), bare), found)
    else:
        condor.read(text, found)


def _shape(found: Findings) -> Shape:
    nodes = found.values.get("nodes", 1)
    count = found.values.get("count", nodes)
    if "type" not in found.values and count > 1:
        found.notes.append(f"No type is given, so it is multiple, as in Globus: {count} separate processes.")
    if "nodes" not in found.values:
        nodes = -(-count // MAX_PER_NODE)
    kind = found.values.get("type", "multiple" if count > 1 else "single")
    shape = Shape(kind, count, nodes, gpus=found.values.get("gpus", 0))
    if shape.why_invalid:
        raise JobFileError(shape.why_invalid)
    return shape
