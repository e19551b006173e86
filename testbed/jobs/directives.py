"""A site's further directives, as people paste them."""

import re
from collections.abc import Iterable

from testbed.jobs.adapter import SubmitError


def options(lines: Iterable[str], *, marker: str, program: str, example: str, reserved: str) -> list[str]:
    """Each line's options, without the `marker` that may lead it. The pattern `reserved` may match none."""
    found = []
    for line in lines:
        option = re.sub(rf"^#\s?{marker}", "", tidy(line)).strip()
        if not option or option.startswith("#"):
            continue
        if not (option.startswith("-") and option.isprintable()):
            raise refusal(line, f"is not an option of {program}, such as {example}")
        if used := re.search(reserved, re.sub(r"\"[^\"]*\"|'[^']*'|\s#.*", "", option)):
            raise refusal(line, f"uses {used[1]}, which a timed job can't have")
        found.append(option)
    return found


def tidy(line: str) -> str:
    return " ".join(line.lstrip("\ufeff").split())


def refusal(line: str, problem: str) -> SubmitError:
    return SubmitError(f"The site's directive {line!r} {problem}.", permanent=True)
