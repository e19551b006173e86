"""A backup's zip file, and the data folder's files in it.

This module can't use Django, since a restore has to extract the keys before the settings can load.
"""

import contextlib
import json
import shutil
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from accounts import private_files
from portal.server.errors import CommandError
from portal.server.operations import encryption

FORMAT = 1
MANIFEST = "backup.json"
UNFINISHED = "restore-unfinished"
# The database is saved as rows. The other names belong to running processes, or to the demo's lab.
EXCLUDED = (
    *("portal.sqlite3*", "serve.lock", "runtime.json", "redis-*.sock", "pulse", "cache", "spool", "tmp"),
    *("lab", "demo.json", "lost+found", ".*"),
)
DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError)


def add_files(archive: zipfile.ZipFile, data_dir: Path) -> int:
    count = 0
    for top in sorted(data_dir.iterdir()):
        if any(top.match(pattern) for pattern in EXCLUDED):
            continue
        for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
            if path.is_file() and not path.name.startswith(".draft-"):
                with contextlib.suppress(FileNotFoundError):  # A job's files are deleted when the job ends.
                    archive.write(path, f"files/{path.relative_to(data_dir)}")
                    count += 1
    return count


def new_member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name, time.localtime()[:6])
    member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o600 << 16
    return member


@contextlib.contextmanager
def opened(
    path: Path, key_file: Path | None, data_dir: Path
) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """The backup and its manifest, once every byte of it has been checked."""
    with contextlib.ExitStack() as stack:
        try:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise CommandError(f"Can't read {path}: {error.strerror}.") from error
        if file.read(len(encryption.MAGIC)) == encryption.MAGIC:
            # Reading a zip file needs seeking. The copy has no name, so a kill can't leave it behind.
            file = stack.enter_context(tempfile.TemporaryFile(dir=data_dir))
            encryption.decrypt(path, file, key_file)
        try:
            archive = stack.enter_context(zipfile.ZipFile(file))
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise CommandError(f"{path} was made by a later release. Upgrade, then restore it.")
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} has changed")
        except (*DAMAGE_ERRORS, TypeError, OSError) as error:
            raise CommandError(f"{path} is damaged, cut short or not a backup: {error}.") from error
        yield archive, manifest


def extract_files(archive: zipfile.ZipFile, data_dir: Path) -> int:
    names = [name for name in archive.namelist() if name.startswith("files/") and not name.endswith("/")]
    for name in names:
        parts = PurePosixPath(name).parts[1:]
        if ".." in parts:
            raise CommandError(f"The backup names a file outside the data folder: {name}.")
        for depth in range(1, len(parts)):
            data_dir.joinpath(*parts[:depth]).mkdir(mode=0o700, exist_ok=True)
        with archive.open(name) as source, private_files.writing(data_dir.joinpath(*parts)) as copy:
            shutil.copyfileobj(source, copy)
    return len(names)


@contextlib.contextmanager
def restoring_into(data_dir: Path) -> Iterator[None]:
    """Require an empty folder, and empty it again on failure. A marker file keeps portals from starting."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    before = set(data_dir.iterdir())
    if before - {data_dir / "lost+found"}:
        raise CommandError(f"{data_dir} is not empty. Restore into a new folder, so that nothing is lost.")
    data_dir.chmod(0o700)
    private_files.write(data_dir / UNFINISHED, b"")
    try:
        yield
    except BaseException:
        for path in set(data_dir.iterdir()) - before:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise
    (data_dir / UNFINISHED).unlink()
