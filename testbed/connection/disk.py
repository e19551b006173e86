"""Whether the disk of a site's work folder can take jobs, from the facts that its front end reports."""

from typing import Literal

from testbed.connection.untrusted import number, text
from testbed.onsite.frontend import Answer

MIN_FREE_BYTES = 16 << 20  # Below this a job can't be unpacked and built.
MIN_FREE_INODES = 1000


def defect(facts: Answer) -> Literal["unexamined", "space", "inodes", "unwritable"] | None:
    free, inodes = number(facts, "free_bytes"), number(facts, "free_inodes")
    if free is None:
        return "unexamined"
    if free < MIN_FREE_BYTES:
        return "space"
    if inodes is not None and inodes < MIN_FREE_INODES:
        return "inodes"
    return "unwritable" if text(facts, "write_error") else None
