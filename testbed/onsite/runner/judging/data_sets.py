"""Data sets on a site: made or found once, verified against their checksums, and then only mounted."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..faults import DATA_MISSING, ProblemFault, SiteFault
from ..host import contents, files
from ..host.contents import OnDisk
from ..job import MB, DataSet, Job, Progress
from ..sandbox.executor import Sink

SLOWEST_MB_PER_SECOND = 10
REPORT_EVERY = 64 * MB


def seconds_to_place(size_mb: int) -> int:
    return 60 + size_mb // SLOWEST_MB_PER_SECOND


def place(job: Job, data: DataSet, generate: Callable[[DataSet, Sink], None], progress: Progress) -> OnDisk:
    """The data set, whose content has been checked since it last changed."""
    home = (job.cache_dir or job.folder) / "data" / data.sha256
    home.mkdir(parents=True, exist_ok=True)
    content = OnDisk(Path(data.path).resolve() if data.path else home / "content")

    def report(size: int) -> None:
        progress("placing", size // MB, data.size_mb)

    with (home / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another job may be placing it.
        if data.generate and not content.path.exists():
            _generate(data, home, generate, report)
        if not content.path.exists():
            where = f"at {data.path}" if data.path else "on the site"
            raise SiteFault(
                f"The data set {data.name} is not {where}.", code="" if data.path else DATA_MISSING
            )
        stamp = _stamp(content)
        with suppress(OSError, ValueError):
            if json.loads((home / "verified.json").read_text()) == stamp:
                return content
        if (found := checksum(content, report)) != data.sha256:
            if not data.path:
                content.path.unlink()
            raise ProblemFault(
                f"The data set {data.name} has the checksum {found}, not the one in problem.toml."
            )
        files.write_json(home / "verified.json", stamp)
    return content


def checksum(content: OnDisk, report: Callable[[int], object] = id) -> str:
    """A file's SHA-256. For a folder, that of a list of its files as `sha256sum` prints it."""
    lines, done = [], 0
    for path in content.files:
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while chunk := file.read(MB):
                digest.update(chunk)
                if (done := done + len(chunk)) % REPORT_EVERY < len(chunk):
                    report(done)
        if path == content.path:
            return digest.hexdigest()
        lines.append(f"{digest.hexdigest()}  ".encode() + os.fsencode(path.relative_to(content.path)) + b"\n")
    return hashlib.sha256(b"".join(lines)).hexdigest()


def _generate(
    data: DataSet, home: Path, generate: Callable[[DataSet, Sink], None], report: Callable[[int], None]
) -> None:
    (home / "draft").unlink(missing_ok=True)
    if not contents.has_room(home, data.size_mb * MB):
        raise SiteFault(
            f"The data set {data.name} needs {data.size_mb} MB, which the work folder's disk lacks."
        )
    with (home / "draft").open("wb") as file:

        def write(chunk: bytes) -> None:
            file.write(chunk)
            if file.tell() > data.size_mb * MB:
                raise ProblemFault(f"The data set {data.name} is larger than its size_mb of {data.size_mb}.")
            if file.tell() % REPORT_EVERY < len(chunk):
                report(file.tell())

        generate(data, write)
        contents.flush(file)
    (home / "draft").rename(home / "content")


def _stamp(content: OnDisk) -> str:
    """Changes with any of the files. No account can set a file's ctime back."""
    facts = [
        (str(path), found.st_size, found.st_ctime_ns) for path in content.files for found in [path.stat()]
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()
