"""The software that sites should have, and the versions that they do have."""

import dataclasses
import re
import shlex
import unicodedata
from collections.abc import Sequence

from testbed.connection import untrusted
from testbed.health.checks import Check
from testbed.models import Monitoring, Site, SiteMonitoring
from testbed.onsite.frontend import Answer

MAX_REQUIREMENTS = 40
# These are looked for on every site, but reported as missing only where they are required.
KNOWN = {
    "ssh": "ssh -V",
    "gcc": "gcc --version",
    "g++": "g++ --version",
    "gfortran": "gfortran --version",
    "make": "make --version",
    "Java": "javac -J-XX:TieredStopAtLevel=1 -version",
    "MPICH": "mpichversion",
    "Globus": "globus-version",
    # Any gxpc command starts a daemon, so it is only looked for.
    "GXP": "sh -c 'command -v gxpc >/dev/null'",
    "Ninf-G": "sh -c 'command -v ng_cc >/dev/null && { ng_version 2>/dev/null; true; }'",
}
# What entries are built with. On a batch site, the nodes' sandbox may not have the front end's.
TOOLCHAIN = ("gcc", "g++", "gfortran", "make", "Java", "MPICH")
LINE = re.compile(r"(\w[\w+. -]{0,39}?)\s*(?:(?:>=|≥)\s*([0-9]{1,9}(?:\.[0-9]{1,9})*))?\s*(?::\s*(.+))?")
VERSION = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9}){1,5}")


@dataclasses.dataclass(frozen=True)
class Requirement:
    name: str
    argv: list[str]
    required: bool = True
    at_least: str = ""


@dataclasses.dataclass(frozen=True)
class Found:
    name: str
    installed: bool
    version: str
    required: bool
    problem: str


def read_list(listing: str) -> list[Requirement]:
    """Read lines of `NAME [>= VERSION] [: COMMAND]`, or raise ValueError naming the line."""
    wanted, known = [], {name.lower(): name for name in KNOWN}
    for number, line in enumerate(listing.lstrip("\ufeff").splitlines(), 1):
        line = unicodedata.normalize("NFKC", line).strip()
        if not line or line.startswith("#"):
            continue
        parts = LINE.fullmatch(" ".join(line.split())[:1000])
        if not parts or (" " in parts[1] and not parts[3]):
            raise ValueError(
                f"Line {number} isn't understood. Write one program on each line, like gcc, gcc >= 11 "
                "or Open MPI: mpirun --version."
            )
        name = known.get(parts[1].lower(), parts[1])
        try:
            argv = shlex.split(parts[3] or KNOWN.get(name, f"{name} --version"))
        except ValueError as error:
            raise ValueError(f"Line {number} has a quotation or escape that isn't closed.") from error
        wanted.append(Requirement(name, argv, at_least=parts[2] or ""))
    if len(wanted) > MAX_REQUIREMENTS:
        raise ValueError(f"List at most {MAX_REQUIREMENTS} programs.")
    return wanted


def wanted_on(site: Site) -> list[Requirement]:
    """All that is known or listed. A later line for the same name replaces an earlier one."""
    listings = (Monitoring.get().required_software, SiteMonitoring.of(site).required_software)
    optional = [Requirement(name, shlex.split(command), required=False) for name, command in KNOWN.items()]
    listed = [item for listing in listings for item in read_list(listing)]
    return list({item.name.lower(): item for item in [*optional, *listed]}.values())


def examine(item: Requirement, answer: Answer) -> Found:
    output = untrusted.output(answer)
    installed = output.status == 0
    version = version_in(f"{output.stdout[:1000]}\n{output.stderr[:1000]}") if installed else ""
    problem = ""
    if item.required and not installed:
        problem = f"{item.name} doesn't run ({untrusted.one_line(output.message, 120)})."
    elif item.at_least and _numbers(version) < _numbers(item.at_least):
        problem = f"{item.name} is {version or 'of no stated version'}, and {item.at_least} is needed."
    return Found(item.name, installed, version, item.required, problem)


def version_in(said: str) -> str:
    # Compilers put their packager's version in brackets before their own.
    match = VERSION.search(re.sub(r"\([^()\n]*\)", "", said))
    return match[0] if match else ""


def check(found: Sequence[Found]) -> Check:
    if lacking := [item for item in found if item.problem]:
        return Check(
            "Software",
            "warning",
            " ".join(item.problem for item in lacking),
            "Install it, or load it in the site's preamble.",
            f"Missing or too old: {', '.join(item.name for item in lacking)}.",
        )
    required = ", ".join(f"{item.name} {item.version}".strip() for item in found if item.required)
    return Check("Software", "ok", f"All that is required: {required}." if required else "None is required.")


def _numbers(version: str) -> list[int]:
    numbers = [int(part) for part in version.split(".") if part]
    while numbers and not numbers[-1]:
        numbers.pop()
    return numbers
