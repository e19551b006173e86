"""Pack the programs that run on sites into single files."""

import functools
import io
import zipfile
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable

PACKAGES = ("agent", "pilot", "runner")
SHEBANG = b"#!/usr/bin/env python3\n"
ENTRY_POINT = "from {package}.__main__ import main\n\nraise SystemExit(main())\n"


@functools.cache
def build(package: str) -> bytes:
    """Return `testbed/onsite/<package>` as an executable zipapp.

    The same sources give the same bytes on any machine, so that an administrator can compare checksums.
    Nothing is compressed: the code can be read with `less`.
    """
    if package not in PACKAGES:
        raise ValueError(f"{package!r} does not run on sites; choose from {', '.join(PACKAGES)}")
    members = dict(_sources(resources.files("testbed.onsite") / package, package))
    members["__main__.py"] = ENTRY_POINT.format(package=package).encode()
    output = io.BytesIO()
    output.write(SHEBANG)
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in sorted(members.items()):
            member = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
            member.create_system = 3  # Unix, wherever it is built.
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content)
    return output.getvalue()


def _sources(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.name == "__pycache__" or entry.name.startswith(".") or entry.name.endswith(("~", ".pyc")):
            continue
        if entry.is_dir():
            yield from _sources(entry, f"{prefix}/{entry.name}")
        else:
            yield f"{prefix}/{entry.name}", entry.read_bytes()
