"""Problem packages: read from a folder or an archive, and checked. Their code is never run here."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from accounts.formats import decoding
from portal.contest.formats.entries import sources, unpacking
from portal.contest.formats.entries.unpacking import MB, ArchiveError, quoted
from portal.contest.formats.problems import file_checks, manifests, setting_checks
from portal.contest.formats.problems.manifest_reading import read_manifest
from portal.contest.formats.problems.manifests import PackageError
from portal.contest.formats.problems.package_contents import KIT as KIT
from portal.contest.formats.problems.package_contents import Package as Package
from portal.contest.formats.problems.package_contents import zip_files as zip_files

# A package is kept in memory and sent to every site. Large inputs come from its generator.
LIMITS = unpacking.Limits(packed_mb=50, unpacked_mb=50, files=1000)
MAX_TEXT_BYTES = MB
BUNDLED_FOLDER = Path(__file__).parents[3] / "problems"
# The files whose line ends are repaired. Another suffix here would change the digests of stored packages.
CODE_SUFFIXES = (
    *(".c", ".cpp", ".cc", ".cxx", ".c++", ".cu", ".s", ".java", ".py", ".mk", ".mak", ".sh", ".bash"),
    *(".f90", ".f95", ".f03", ".f08", ".f", ".for", ".f77"),
    *(".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tpp", ".cuh"),
)


def read_package(stream: BinaryIO, *, is_new: bool = False) -> Package:
    """Read a zip or tar archive of a problem's folder. A new one is also refused for what stops no run."""
    try:
        unpacking.check_upload(stream, LIMITS)
        if not unpacking.is_archive(stream):
            raise PackageError(
                "This is not a zip or tar archive. Make one with `gridchallenge problem pack`."
            )
        found = [
            (each.name, each.link is not None, each.read(each.size))
            for each in unpacking.members(stream, LIMITS)
            if not each.is_folder
        ]
        LIMITS.check_count(len(found))
        return _from_files(_without_top_folder(_by_path(found)), is_new=is_new)
    except ArchiveError as error:
        raise PackageError(str(error)) from error


def read_folder(path: str | os.PathLike[str], encoding: str | None = None) -> Package:
    """Read a problem's folder. `encoding` is for a manifest and a statement that aren't in UTF-8."""
    folder = Path(path)
    if not (folder / manifests.FILE_NAME).is_file():
        raise PackageError(f"{folder} is not a problem's folder: it has no {manifests.FILE_NAME}.")
    try:
        return _from_files(_by_path(list(_folder_members(folder))), encoding)
    except ArchiveError as error:
        raise PackageError(str(error)) from error
    except OSError as error:
        raise PackageError(f"Can't read {error.filename}: {error.strerror}.") from error


def bundled() -> dict[str, Package]:
    """The problems that come with the portal, by name."""
    packages = (
        read_folder(path.parent) for path in sorted(BUNDLED_FOLDER.glob(f"[!_]*/{manifests.FILE_NAME}"))
    )
    return {package.name: package for package in packages}


def skeleton(name: str) -> dict[str, bytes]:
    """The files of a small working problem, for an author to change."""
    files = read_folder(BUNDLED_FOLDER / "_skeleton").files
    manifest = files[manifests.FILE_NAME].replace(b'"skeleton"', f'"{name}"'.encode())
    return _from_files(files | {manifests.FILE_NAME: manifest}).files


def _folder_members(folder: Path) -> Iterator[tuple[bytes, bool, bytes]]:
    count = size = 0
    waiting = [folder]
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            name = path.relative_to(folder).as_posix()
            if unpacking.is_clutter(name):
                continue
            if path.is_symlink():
                yield os.fsencode(name), True, b""
            elif path.is_dir():
                waiting.append(path)
            elif path.is_file():
                count, size = count + 1, size + path.stat().st_size
                if count > LIMITS.files or size > LIMITS.unpacked_mb * MB:
                    raise PackageError(
                        f"{folder} holds more than the limit of {LIMITS.files:,} files "
                        f"or {LIMITS.unpacked_mb} MB."
                    )
                yield os.fsencode(name), False, path.read_bytes()


def _by_path(found: list[tuple[bytes, bool, bytes]]) -> dict[str, bytes]:
    names = sources.decode_names([name for name, _, _ in found])
    # A package is stored as a zip with names in UTF-8.
    paths = [unpacking.safe_path(sources.printable_name(name)) for name in names]
    unpacking.refuse_clashes(paths)
    files = {}
    for path, (_, is_link, content) in zip(paths, found, strict=True):
        if is_link:
            raise unpacking.link_error(path)
        files[path] = content
    return files


def _without_top_folder(files: dict[str, bytes]) -> dict[str, bytes]:
    found = sorted((path for path in files if PurePosixPath(path).name == manifests.FILE_NAME), key=len)
    if not found:
        raise PackageError(f"The archive has no {manifests.FILE_NAME}.")
    root = found[0].removesuffix(manifests.FILE_NAME)
    if not all(path.startswith(root) for path in found):
        raise PackageError(
            f"The archive has more than one {manifests.FILE_NAME}. Send one problem at a time."
        )
    return {path.removeprefix(root): content for path, content in files.items() if path.startswith(root)}


def _from_files(files: dict[str, bytes], encoding: str | None = None, *, is_new: bool = True) -> Package:
    files = {
        path: sources.clean_text(path, content) if sources.suffix_of(path) in CODE_SUFFIXES else content
        for path, content in sorted(files.items())
    }
    reading = read_manifest(_clean_document(files, manifests.FILE_NAME, encoding))
    package, statement = Package(reading.manifest, files), reading.manifest.statement
    mistakes = [*reading.mistakes, *setting_checks.mistakes(reading)]
    if is_new:
        mistakes += setting_checks.unused_data_sets(reading)
    if statement in files and reading.has_read("statement"):
        try:
            if not _clean_document(files, statement, encoding).strip():
                mistakes.append(f"The statement, {quoted(statement)}, is empty.")
            if is_new:
                mistakes += file_checks.image_mistakes(package)
        except PackageError as error:
            mistakes += error.mistakes
    if mistakes := [*mistakes, *file_checks.mistakes(package, reading)]:
        raise PackageError(*mistakes)
    return package


def _clean_document(files: dict[str, bytes], path: str, encoding: str | None) -> str:
    """Clean the file in place, so that the digest is the same whichever editor saved it."""
    if len(files[path]) > MAX_TEXT_BYTES:
        raise PackageError(f"{quoted(path)} is larger than the limit of {MAX_TEXT_BYTES // MB} MB.")
    try:
        is_text = not files[path].startswith((b"%PDF", b"{\\rtf", unpacking.ZIP))
        if not is_text or "\0" in (text := decoding.decode(files[path], encoding)):
            raise PackageError(f"{quoted(path)} is not plain text. Save it as plain text, in UTF-8.")
    except decoding.Undecodable as error:
        raise PackageError(
            f"{quoted(path)}: {error} Save it in UTF-8, or pack the folder with "
            "`gridchallenge problem pack --encoding NAME`."
        ) from error
    except decoding.UnknownEncoding as error:
        raise PackageError(str(error)) from error
    files[path] = sources.unix_lines(text.encode())
    return files[path].decode()
