"""Check that the requirements files pin what pyproject.toml asks for.

To add or upgrade a dependency, edit pyproject.toml, run `.venv/bin/pip install -e '.[dev,bench]'`, and then
run this with --write.
"""

import argparse
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# Each file, and the extra that it is for. A file leaves out what an earlier one pins.
FILES = {"requirements.txt": None, "requirements-dev.txt": "dev", "requirements-bench.txt": "bench"}
PIN = re.compile(r"([A-Za-z0-9._-]+)==([A-Za-z0-9.!+]+)")
# What a package needs depends on Python's version. The files are for the oldest, whichever one checks them.
OLDEST_PYTHON = {"python_version": "3.11", "python_full_version": "3.11.0", "sys_platform": "linux"}


def direct_requirements(root: Path, extra: str | None) -> list[Requirement]:
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    return list(applying(project["optional-dependencies"][extra] if extra else project["dependencies"]))


def applying(lines: Iterable[str], extras: Iterable[str] = ()) -> Iterator[Requirement]:
    for requirement in map(Requirement, lines):
        marker = requirement.marker
        if not marker or any(marker.evaluate(OLDEST_PYTHON | {"extra": extra}) for extra in ("", *extras)):
            yield requirement


def installed_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def with_dependencies(requirements: list[Requirement]) -> set[Requirement]:
    """Follow the installed packages' own requirements."""
    found: set[Requirement] = set()
    waiting = list(requirements)
    while waiting:
        requirement = waiting.pop()
        if requirement not in found and installed_version(requirement.name):
            waiting += applying(metadata.requires(requirement.name) or [], requirement.extras)
        found.add(requirement)
    return found


def faults(root: Path) -> Iterator[str]:
    pins: dict[str, str] = {}
    for file, extra in FILES.items():
        here: dict[str, str] = {}
        for number, line in enumerate((root / file).read_text().splitlines(), start=1):
            if pin := PIN.fullmatch(line.strip()):
                here[canonicalize_name(pin[1])] = pin[2]
            elif line.strip():
                yield f"{file}, line {number}: only name==version belongs here, with no address or option"
        yield from (f"{file} pins {name} again" for name in sorted(here.keys() & pins.keys()))
        pins |= here
        needed = with_dependencies(direct_requirements(root, extra))
        for requirement in sorted(needed, key=str):
            version = pins.get(canonicalize_name(requirement.name))
            if version is None:
                yield f"{file} lacks {requirement.name}"
            elif not requirement.specifier.contains(version, prereleases=True):
                yield f"{file} needs {requirement.name}{requirement.specifier}, but {version} is pinned"
        names = {canonicalize_name(requirement.name) for requirement in needed}
        if all(map(installed_version, names)):
            yield from (f"{file} pins {name}, which nothing needs" for name in sorted(here.keys() - names))


def write(root: Path) -> None:
    pinned: set[str] = set()
    for file, extra in FILES.items():
        names = {canonicalize_name(each.name) for each in with_dependencies(direct_requirements(root, extra))}
        if absent := sorted(name for name in names if not installed_version(name)):
            print(f"{file} is left as it is, because these are not installed: {', '.join(absent)}")
            continue
        (root / file).write_text("".join(f"{n}=={installed_version(n)}\n" for n in sorted(names - pinned)))
        pinned |= names


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="first pin the versions that are installed")
    root = Path(__file__).resolve().parent.parent
    if parser.parse_args().write:
        write(root)
    found = list(dict.fromkeys(faults(root)))
    print("\n".join([*found, "", __doc__]) if found else "The requirements files match pyproject.toml.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
