"""Command-line options, and the further directives that people paste into a site's settings."""

import re
from collections.abc import Iterable, Mapping

from testbed.schedulers.adapter import SubmitError


def options(lines: Iterable[str], *, marker: str, program: str, example: str, reserved: str) -> list[str]:
    """Each line's options, without the `marker` that may lead it. Any that match `reserved` are refused."""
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


def pairs(values: Mapping[str, str]) -> list[str]:
    """Each option that has a value, followed by that value."""
    return [word for option, value in values.items() if value for word in (option, value)]


def tidy(line: str) -> str:
    return " ".join(line.lstrip("\ufeff").split())


def refusal(line: str, problem: str) -> SubmitError:
    return SubmitError(f"The site's directive {line!r} {problem}.", permanent=True)
