"""WS-GRAM XML: a `<job>`, or a bare run of its elements."""

import re

from testbed.formats.catalogue import CatalogueError, markup
from testbed.formats.job_files import gram
from testbed.formats.job_files.records import Findings, JobFileError, check_length, not_expanded, quoted

_VARIABLE = re.compile(r"\$\{\w+\}")  # Such as ${GLOBUS_USER_HOME}, which GRAM filled in.


def read(text: str, found: Findings, *, first_line: int = 1, within: str = "") -> None:
    try:
        (job,) = markup.parse(text, found.notes).children
    except CatalogueError as error:
        raise JobFileError(str(error)) from None
    tags = [element.tag for element in job.children]
    if "multijob" in tags or tags.count("job") > 1:
        raise JobFileError("A file can describe only one job. Keep one <job>.")
    if tags == ["job"] and not job.text:
        job = job.children[0]
    if job.text:
        found.refuse(
            JobFileError(f"The text {quoted(job.text)} is in no element, so its meaning is unknown.")
        )
    check_length(len(job.children))
    arguments: list[gram.Value] = []
    for element in job.children:
        source = f"<{element.tag[:60]}> {within}on line {element.line + first_line - 1}"
        unknown = _VARIABLE.findall(" ".join(part.text for part in [element, *element.children]))
        parts = {part.tag: part.text for part in element.children}
        if element.tag == "argument":
            arguments.append(element.text)
            if unknown:
                found.refuse(not_expanded(source, unknown))
        elif element.tag != "environment":
            gram.record(found, element.tag, [[]] if element.children else [element.text], source, unknown)
        elif set(parts) == {"name", "value"} and len(element.children) == 2:
            gram.record(found, element.tag, [[parts["name"], parts["value"]]], source, unknown)
        else:
            found.refuse(JobFileError(f"{source} needs one <name> and one <value>."))
    if arguments:
        gram.record(found, "arguments", arguments, f"<argument> {within}".strip())
