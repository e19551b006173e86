"""WS-GRAM XML: a `<job>`, or a bare run of its elements."""

from testbed.catalogue import CatalogueError, markup
from testbed.job_files import gram
from testbed.job_files.records import Findings, JobFileError, quoted


def read(data: bytes, found: Findings, *, first_line: int = 1, within: str = "") -> None:
    try:
        (job,) = markup.parse(data, found.notes).children
    except CatalogueError as error:
        raise JobFileError(str(error)) from None
    tags = [element.tag for element in job.children]
    if "multijob" in tags or tags.count("job") > 1:
        raise JobFileError("A file can describe only one job. Keep one <job>.")
    if tags == ["job"] and not job.text:
        job = job.children[0]
    if job.text:
        raise JobFileError(f"The text {quoted(job.text)} is in no element, so its meaning is unknown.")
    arguments: list[gram.Value] = []
    for element in job.children:
        source = f"<{element.tag[:60]}> {within}on line {element.line + first_line - 1}"
        if element.tag == "argument":
            arguments.append(element.text)
        elif element.tag == "environment":
            parts = {part.tag: part.text for part in element.children}
            if set(parts) != {"name", "value"} or len(element.children) != 2:
                raise JobFileError(f"{source} needs one <name> and one <value>.")
            found.set_variable(parts["name"], parts["value"], source)
        else:
            values: list[gram.Value] = [[]] if element.children else [element.text]
            gram.record(found, element.tag, values, source)
    if arguments:
        gram.record(found, "arguments", arguments, f"<argument> {within}".strip())
