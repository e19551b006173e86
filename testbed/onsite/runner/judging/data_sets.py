"""Data sets on a site: made or found once, verified against their checksums, and then only mounted."""

from __future__ import annotations

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..faults import DATA_MISSING, ProblemFault, SiteFault
from ..host import checksums, contents
from ..host.checksums import REPORT_EVERY, Listing
from ..host.contents import OnDisk
from ..job import MB, DataSet, Job, Progress
from ..sandbox.executor import Sink
from . import exposure

SLOWEST_MB_PER_SECOND = 10
Generate = Callable[[DataSet, Sink], None]


class Placed(OnDisk):
    """A data set, and how its files were when they were verified."""

    def __init__(self, data: DataSet, found: Listing) -> None:
        super().__init__(next(iter(found)))
        self.name, self.stamp = data.name, _stamp(found)

    def require_unchanged(self) -> None:
        with suppress(OSError, checksums.Unfit):
            if _stamp(checksums.listing(self.path)) == self.stamp:
                return
        raise SiteFault(f"The data set {self.name} changed while it was in use.")


def seconds_to_place(size_mb: int) -> int:
    return 60 + size_mb // SLOWEST_MB_PER_SECOND


def place(job: Job, data: DataSet, generate: Generate | None, progress: Progress) -> Placed:
    """The data set, whose content has been checked since it last changed."""
    home = (job.cache_dir or job.folder) / "data" / data.sha256  # The front-end program knows this layout.
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = Path(data.path) if data.path else home / "content"

    def report(size: int) -> None:
        progress("placing", size // MB, data.size_mb)

    if data.generate and generate and not path.exists():
        report(0)
        with _locked(home) as is_alone:
            if not path.exists():  # Otherwise another job has made it meanwhile.
                for draft in home.glob("draft-*") if is_alone else ():  # Left by jobs that were killed.
                    draft.unlink()
                _generate(data, home, generate, report)
    found = _listing(data, path)
    if data.path and not data.public and (reason := exposure.why_exposed(job, found)):
        raise ProblemFault(f"The hidden data set {data.name} isn't hidden. {reason}")
    exposure.record(home, data)
    placed = Placed(data, found)
    if not (home / f"verified-{placed.stamp}").exists():
        report(0)
        with _locked(home):
            if not (home / f"verified-{placed.stamp}").exists():
                _verify(data, found, report)
                placed.require_unchanged()
                (home / f"verified-{placed.stamp}").touch()
    return placed


def _listing(data: DataSet, path: Path) -> Listing:
    try:
        found = checksums.listing(path)
    except checksums.Unfit as error:
        raise ProblemFault(f"The data set {data.name} can't be used. {error}") from error
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not data.path:
            raise SiteFault(f"The data set {data.name} is not on the site.", code=DATA_MISSING) from error
        raise _unreadable(data, error) from error
    if (size_mb := checksums.size_mb(found)) > data.size_mb:
        raise ProblemFault(f"The data set {data.name} has {size_mb} MB, but its size_mb is {data.size_mb}.")
    return found


def _verify(data: DataSet, found: Listing, report: Callable[[int], None]) -> None:
    try:
        checksum = checksums.checksum(found, report)
    except OSError as error:
        raise _unreadable(data, error) from error
    if checksum == data.sha256:
        return
    if data.path:
        raise _wrong_checksum(data, checksum)
    next(iter(found)).unlink(
        missing_ok=True
    )  # It was right when it was sent or made, so the next try mends it.
    raise SiteFault(f"The site's copy of the data set {data.name} was damaged.", code=DATA_MISSING)


def _generate(data: DataSet, home: Path, generate: Generate, report: Callable[[int], None]) -> None:
    if not contents.has_room(home, data.size_mb * MB):
        raise SiteFault(
            f"The data set {data.name} needs {data.size_mb} MB, which the work folder's disk lacks."
        )
    draft, digest = home / f"draft-{os.urandom(8).hex()}", hashlib.sha256()
    try:
        with draft.open("wb") as file:

            def write(chunk: bytes) -> None:
                if file.tell() + len(chunk) > data.size_mb * MB:
                    raise ProblemFault(
                        f"The data set {data.name} is larger than its size_mb, {data.size_mb}."
                    )
                file.write(chunk)
                digest.update(chunk)
                if file.tell() % REPORT_EVERY < len(chunk):
                    report(file.tell())

            generate(data, write)
            contents.flush(file)
        if digest.hexdigest() != data.sha256:
            raise _wrong_checksum(data, digest.hexdigest())
        if not (home / "content").exists():  # Without locks, another job may have made it and be using it.
            draft.rename(home / "content")
            (home / f"verified-{_stamp(checksums.listing(home / 'content'))}").touch()
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _locked(home: Path) -> Iterator[bool]:
    """Yield whether the lock is held. It only saves work, since some cluster file systems have no locks."""
    with (home / "lock").open("a") as file:  # NFS locks only what is open for writing.
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            is_held = True
        except OSError:
            is_held = False
        yield is_held


def _stamp(found: Listing) -> str:
    """Changes with any of the files. No account can set a ctime back. Device numbers differ between nodes."""
    root = next(iter(found))
    facts = [
        (str(path.relative_to(root)), found[path].st_ino, found[path].st_size, found[path].st_ctime_ns)
        for path in checksums.files(found)
    ]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _wrong_checksum(data: DataSet, checksum: str) -> ProblemFault:
    return ProblemFault(f"The data set {data.name} has the checksum {checksum}, not the one in problem.toml.")


def _unreadable(data: DataSet, error: OSError) -> SiteFault:
    return SiteFault(f"The judge account can't read the data set {data.name}: {error}.")
