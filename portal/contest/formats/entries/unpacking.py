"""Stream the files of an untrusted zip or tar archive, in bounded memory and time."""

from __future__ import annotations

import bz2
import calendar
import gzip
import io
import lzma
import re
import stat
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from posixpath import normpath
from typing import IO, cast

MB = 1024 * 1024
CHUNK = 64 * 1024
MAX_TAR_HEADER_BYTES = 64 * 1024
MAX_XZ_MEMORY = 80 * MB  # Enough for `xz -9`.
MAX_NAME_BYTES, MAX_PATH_BYTES = 255, 1024

CLUTTER_FOLDERS = frozenset(
    {"__MACOSX", "__pycache__", ".git", ".hg", ".svn", ".idea", ".vs", ".vscode", ".venv"}
)
CLUTTER_FILES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "Icon\r"})
OTHER_FORMATS = {b"Rar!\x1a\x07": "RAR", b"7z\xbc\xaf\x27\x1c": "7-Zip", b"\x28\xb5\x2f\xfd": "Zstandard"}

ZIP, EMPTY_ZIP, ZIP_DIRECTORY_ENTRY = b"PK\x03\x04", b"PK\x05\x06", b"PK\x01\x02"
GZIP, BZIP2, XZ = b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0"
ZIP_ENCRYPTED, ZIP_UTF8_NAME, ZIP_UNICODE_PATH = 0x1, 0x800, 0x7075
ZIP_DOS_FOLDER = 0x10

# What the standard library raises on damaged data.
DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    IndexError,
    NotImplementedError,
    OSError,
    OverflowError,
    ValueError,
)


class ArchiveError(Exception):
    """An upload can't be used. The message tells the person who sent it why."""


@dataclass(frozen=True)
class Limits:
    packed_mb: int
    unpacked_mb: int
    files: int

    @property
    def members(self) -> int:
        """The limit on all members, including the folders and clutter that don't count as files."""
        return 4 * self.files

    def check_count(self, files: int) -> None:
        if files > self.files:
            raise _too_many(self)


@dataclass(frozen=True)
class Member:
    """One file, link or folder. It can be read only until the iteration moves to the next member."""

    name: bytes  # As stored: archives seldom say which encoding that is in.
    source: IO[bytes]
    size: int = 0
    modified: float | None = None
    is_folder: bool = False
    link: bytes | None = None  # A link's target, relative to the link's folder.

    def read(self, size: int) -> bytes:
        return _read_or_refuse(self.source.read, size)


def check_upload(stream: IO[bytes], limits: Limits) -> int:
    """Rewind a seekable upload and return its size, or refuse it."""
    stream.seek(0, io.SEEK_END)
    if (size := stream.tell()) > limits.packed_mb * MB:
        raise _upload_too_large(limits)
    if not size:
        raise ArchiveError("The file is empty.")
    stream.seek(0)
    return size


def is_archive(stream: IO[bytes]) -> bool:
    """Go by the content, because browsers and people rename files."""
    start = _start(stream)
    has_tar_mark = start[257:263] in (b"ustar\0", b"ustar ")
    return has_tar_mark or start.startswith((ZIP, EMPTY_ZIP, GZIP, BZIP2, XZ, *OTHER_FORMATS))


@contextmanager
def spooled(source: IO[bytes], limits: Limits) -> Iterator[IO[bytes]]:
    """Yield a seekable copy on disk of a file from inside an upload. The size limit of uploads applies."""
    with tempfile.TemporaryFile() as copy:
        while chunk := _read_or_refuse(source.read, CHUNK):
            copy.write(chunk)
            if copy.tell() > limits.packed_mb * MB:
                raise _upload_too_large(limits)
        yield copy


@contextmanager
def without_gzip(stream: IO[bytes], limits: Limits) -> Iterator[IO[bytes]]:
    """Undo gzip around anything but a tar file: one source file, or an archive compressed twice."""
    if _start(stream).startswith(GZIP):
        with gzip.GzipFile(fileobj=stream, mode="rb") as source:
            start = _read_or_refuse(source.read, tarfile.BLOCKSIZE)
            # Every tar header has NULs, and no source file has.
            if b"\0" not in start or start.startswith((GZIP, ZIP)):
                source.seek(0)
                with spooled(cast(IO[bytes], source), limits) as inner:
                    yield inner
                return
    yield stream


def members(stream: IO[bytes], limits: Limits) -> Iterator[Member]:
    """Yield the archive's members in stored order, without what file managers and editors add."""
    start = _start(stream)
    for magic, name in OTHER_FORMATS.items():
        if start.startswith(magic):
            raise ArchiveError(f"{name} archives can't be read. Pack the files as .zip or .tar.gz.")
    read = _zip_members if start.startswith((ZIP, EMPTY_ZIP)) else _tar_members
    size = 0
    try:
        for seen, member in enumerate(read(stream, limits), start=1):
            if seen > limits.members:
                raise _too_many(limits)
            if member is None:
                continue
            parts = re.split(r"[/\\]", member.name.decode("latin-1"))
            if is_clutter("/".join(parts)):
                # A folder that holds only clutter must still exist, since a Makefile may write to it.
                if CLUTTER_FOLDERS.isdisjoint(parts) and len(parts) > 1:
                    yield Member(member.name[: -len(parts[-1])], io.BytesIO(), is_folder=True)
                continue
            size += member.size
            if size > limits.unpacked_mb * MB:
                raise _too_large(limits)
            yield member
    except DAMAGE as error:
        raise _damaged(error) from error


def is_clutter(path: str) -> bool:
    parts = re.split(r"[/\\]", path)
    return (
        not CLUTTER_FOLDERS.isdisjoint(parts)
        or parts[-1] in CLUTTER_FILES
        or parts[-1].startswith(("._", ".#"))
        or parts[-1].endswith(("~", ":Zone.Identifier"))
    )


def safe_path(name: str) -> str:
    """Return the name as a relative path with forward slashes, or refuse it."""
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    path = "/".join(parts)
    if name.startswith(("/", "\\")) or re.match(r"[A-Za-z]:[/\\]", name) or ".." in parts:
        raise ArchiveError(
            f"The path {quoted(name)} leads outside the archive. Pack the files from inside their folder."
        )
    if not path or re.search(r"[\x00-\x1f\x7f]", path):
        raise ArchiveError(f"The file name {quoted(name)} is empty or has a control character. Rename it.")
    stored = path.encode(errors="surrogateescape")
    if len(stored) > MAX_PATH_BYTES or any(len(part) > MAX_NAME_BYTES for part in stored.split(b"/")):
        raise ArchiveError(
            f"The path {quoted(name)} is too long: the limit is {MAX_NAME_BYTES} bytes for a name "
            f"and {MAX_PATH_BYTES} for a path."
        )
    return path


def refuse_clashes(paths: list[str]) -> None:
    """Refuse paths that can't all exist in one folder, such as `a` twice, or `a` and `a/b`."""
    ordered = sorted(path + "/" for path in paths)
    for at, before in enumerate(ordered[:-1]):
        if ordered[at + 1].startswith(before):
            raise ArchiveError(f"The archive holds {quoted(before[:-1])} twice. Pack it afresh.")


def link_error(path: str) -> ArchiveError:
    return ArchiveError(f"{quoted(path)} is a link. Put a copy of the file in its place.")


def quoted(name: str) -> str:
    """Quote a name for a message, short and on one line."""
    return repr(name if len(name) <= 80 else name[:77] + "...")


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(tarfile.BLOCKSIZE)
    stream.seek(0)
    return start


def _read_or_refuse(read: Callable[[int], bytes], size: int) -> bytes:
    try:
        return read(size)
    except DAMAGE as error:
        raise _damaged(error) from error


def _zip_members(stream: IO[bytes], limits: Limits) -> Iterator[Member]:
    # zipfile loads the whole directory at once, and a million entries take ten times the archive's size.
    entries = sum(chunk.count(ZIP_DIRECTORY_ENTRY) for chunk in iter(partial(stream.read, MB), b""))
    if entries > 2 * limits.members:
        raise _too_many(limits)
    with zipfile.ZipFile(stream) as archive:
        for info in archive.infolist():
            name, mode = _zip_name(info), info.external_attr >> 16
            year, month, *rest = info.date_time
            modified = calendar.timegm((year, min(max(month, 1), 12), *rest))  # Some tools store zeros.
            is_folder = name.endswith(b"\\") or stat.S_ISDIR(mode) or info.external_attr & ZIP_DOS_FOLDER
            if info.orig_filename.endswith("/") or (is_folder and not info.file_size):
                yield Member(name, io.BytesIO(), modified=modified, is_folder=True)
                continue
            if info.flag_bits & ZIP_ENCRYPTED:
                raise ArchiveError("The archive is locked with a password. Pack it without one.")
            # zipfile inflates the other methods with no bound on memory.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ArchiveError("The zip file uses an unusual compression method. Pack it with Deflate.")
            with archive.open(info) as source:
                if stat.S_ISLNK(mode):
                    yield Member(name, io.BytesIO(), link=source.read(MAX_PATH_BYTES))
                else:
                    yield Member(name, source, info.file_size, modified)


def _zip_name(info: zipfile.ZipInfo) -> bytes:
    stored = info.orig_filename.encode("utf-8" if info.flag_bits & ZIP_UTF8_NAME else "cp437")
    at = 0
    while at + 4 <= len(info.extra):
        kind, length = struct.unpack_from("<HH", info.extra, at)
        field, at = info.extra[at + 4 : at + 4 + length], at + 4 + length
        if kind == ZIP_UNICODE_PATH and field.startswith(struct.pack("<BL", 1, zlib.crc32(stored))):
            return field[5:]
    return stored


def _tar_members(packed: IO[bytes], limits: Limits) -> Iterator[Member | None]:
    stream = _TarStream(packed, limits)
    with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:", encoding="utf-8") as archive:
        while info := archive.next():
            name = info.name.encode("utf-8", "surrogateescape")
            if info.size < 0 or len(archive.pax_headers) > 100:
                raise tarfile.ReadError("invalid header")
            if info.isdir():
                yield Member(name, io.BytesIO(), modified=info.mtime, is_folder=True)
            # Given a file twice, as in `tar cf x.tar Makefile *`, GNU tar stores a link from it to itself.
            elif info.islnk() and normpath(info.linkname) == normpath(info.name):
                yield None
            elif info.issym() or info.islnk():
                to_top = "../" * normpath(info.name).count("/") if info.islnk() else ""
                link = (to_top + info.linkname).encode("utf-8", "surrogateescape")
                yield Member(name, io.BytesIO(), link=link[:MAX_PATH_BYTES])
            elif info.isreg() and (source := archive.extractfile(info)):
                stream.header_allowance = None
                yield Member(name, source, info.size, info.mtime)
            else:
                raise ArchiveError(f"{quoted(info.name)} is a device or a pipe, not a file. Leave it out.")
            # tarfile keeps every header that it has read, so empty them to bound the memory.
            info.pax_headers, info.sparse, info.name, info.linkname = {}, None, "", ""
            stream.header_allowance = MAX_TAR_HEADER_BYTES
        stream.finish(archive.offset)


class _TarStream:
    """The decompressed bytes, forwards only. It keeps tarfile from reading headers of any size."""

    def __init__(self, packed: IO[bytes], limits: Limits) -> None:
        self.header_allowance: int | None = MAX_TAR_HEADER_BYTES
        self._chunks = _decompressed(packed)
        self._limits = limits
        self._buffer = bytearray()
        self._position = 0
        self._last_read = b""

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("files overlap")
        while self._position < position and self._take(min(CHUNK, position - self._position)):
            pass

    def read(self, size: int) -> bytes:
        if self.header_allowance is None:
            return self._take(size)
        self.header_allowance -= size
        if size < 0 or self.header_allowance < 0:
            raise tarfile.ReadError("a header is too long")
        self._last_read = self._take(size)
        # Before Python 3.11.10, tarfile takes quadratic time over digits (CVE-2024-6232).
        if re.search(rb"(?<!\d)\d{256}", self._last_read):
            raise tarfile.ReadError("invalid header")
        return self._last_read

    def finish(self, end: int) -> None:
        """Read to the real end: tarfile mistakes a bad header for it, and never reaches the checksum."""
        if self._last_read != bytes(tarfile.BLOCKSIZE) or self._position != end + tarfile.BLOCKSIZE:
            raise tarfile.ReadError("it ends too soon")
        while self._take(CHUNK):
            pass

    def _take(self, size: int) -> bytes:
        while len(self._buffer) < size and (chunk := next(self._chunks, None)) is not None:
            self._buffer += chunk
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        self._position += len(taken)
        if self._position > self._limits.unpacked_mb * MB + self._limits.members * 4 * tarfile.BLOCKSIZE:
            raise _too_large(self._limits)
        return taken


def _decompressed(packed: IO[bytes]) -> Iterator[bytes]:
    start = _start(packed)
    if start.startswith(XZ):
        # lzma.open would give the archive as large a dictionary as it asks for.
        decompressor = lzma.LZMADecompressor(memlimit=MAX_XZ_MEMORY)
        while not decompressor.eof:
            more = packed.read(CHUNK) if decompressor.needs_input else b""
            if decompressor.needs_input and not more:
                raise EOFError("it ends too soon")
            yield decompressor.decompress(more, CHUNK)
        return
    read: Callable[[int], bytes] = packed.read
    if start.startswith(GZIP):
        read = gzip.GzipFile(fileobj=packed, mode="rb").read
    elif start.startswith(BZIP2):
        read = bz2.BZ2File(packed).read
    yield from iter(partial(read, CHUNK), b"")


def _upload_too_large(limits: Limits) -> ArchiveError:
    return ArchiveError(f"The file is larger than the limit of {limits.packed_mb} MB.")


def _damaged(error: Exception) -> ArchiveError:
    return ArchiveError(f"The archive is damaged or incomplete ({str(error)[:120]}). Pack it afresh.")


def _too_many(limits: Limits) -> ArchiveError:
    return ArchiveError(f"The archive holds more than the limit of {limits.files:,} files.")


def _too_large(limits: Limits) -> ArchiveError:
    return ArchiveError(f"Unpacked, the archive is larger than the limit of {limits.unpacked_mb} MB.")
