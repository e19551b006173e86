"""Turn what a participant uploads into the files that a site builds."""

import io
import re
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, BinaryIO

from portal.contest import letter_case, sources, unpacking
from portal.contest.unpacking import MB, ArchiveError, Member, quoted

__all__ = ["LIMITS", "ArchiveError", "Entry", "read_entry"]

LIMITS = unpacking.Limits(packed_mb=50, unpacked_mb=500, files=10_000)
MAX_TEXT_BYTES = 4 * MB  # A larger file was written by a program, not an editor, and passes unchanged.
MAX_MAKEFILE_BYTES = MB
PROGRAM = "solve"
MODIFIED = 1_000_000_000  # Long ago, so that make sees no clock skew on any site.

MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")  # In the order that make looks for them.
BUILD_PRODUCT_SUFFIXES = frozenset({".o", ".obj", ".exe", ".class", ".pyc", ".mod", ".gch"})
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")
EXECUTABLE_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\0")
WHAT_TO_SEND = (
    "Send one .c, .cpp, .f90, .java or .py file, or a zip or tar archive whose Makefile builds `solve`."
)


@dataclass(frozen=True)
class Entry:
    """Either one source file, or a tree with a Makefile at its top."""

    files: tuple[str, ...]
    language: str
    _data: bytes = field(repr=False)
    # For a tree: the path to write for each of the archive's members that is kept, by its position.
    _paths: dict[int, str] | None = field(default=None, repr=False)
    _legacy_encoding: str | None = field(default=None, repr=False)

    def write_tar(self, tar: tarfile.TarFile, prefix: str) -> None:
        """Add the files under the folder `prefix`. Only regular files are added, no folders or links."""
        for path, size, content in self._contents():
            info = tarfile.TarInfo(str(PurePosixPath(prefix, path)))
            info.size = size
            # Zip tools lose execute bits, and nothing says which files had them.
            info.mode = 0o644 if self._paths is None else 0o755
            info.mtime = MODIFIED
            tar.addfile(info, content)

    def _contents(self) -> Iterator[tuple[str, int, IO[bytes]]]:
        if self._paths is None:
            yield self.files[0], len(self._data), io.BytesIO(self._data)
            return
        for position, member in enumerate(unpacking.members(self._data, LIMITS)):
            if (path := self._paths.get(position)) is None:
                continue
            if member.size > MAX_TEXT_BYTES:
                yield path, member.size, member.source
                continue
            content = member.read(member.size)
            if _is_build_text(path, content):
                content = sources.clean_text(path, content, self._legacy_encoding)
            yield path, len(content), io.BytesIO(content)


def read_entry(name: str, stream: BinaryIO) -> Entry:
    """Read an upload called `name`. The entry doesn't need the stream afterwards."""
    upload = unpacking.read_upload(stream, LIMITS)
    data = unpacking.without_gzip(upload, LIMITS)
    if unpacking.is_archive(data):
        return _read_archive(data)
    if data is not upload and sources.source_suffix(name.removesuffix(".gz")):
        name = name.removesuffix(".gz")
    return _read_source(re.split(r"[/\\]", name)[-1], data)


def _read_source(name: str, data: bytes) -> Entry:
    name = _without_notepad_suffix(name.strip())
    suffix = sources.source_suffix(name)
    if data.startswith(EXECUTABLE_MAGIC):
        raise ArchiveError(
            f"{quoted(name)} is a compiled program. Send its source: entries are built on site."
        )
    if name.lower().endswith(ARCHIVE_SUFFIXES):
        raise ArchiveError(f"{quoted(name)} is named like an archive, but it is not a zip or tar file.")
    if suffix is None:
        raise ArchiveError(f"The name {quoted(name)} doesn't say what language this is. {WHAT_TO_SEND}")
    is_small = len(data) <= MAX_TEXT_BYTES
    if is_small:
        data = sources.clean_text(suffix, data)
    if not data or data.isspace():
        raise ArchiveError(f"{quoted(name)} is empty.")
    if b"\0" in data or data.startswith((b"{\\rtf", b"%PDF")):
        raise ArchiveError(f"{quoted(name)} is not plain text. Save it as plain text, in UTF-8.")

    stem = PurePosixPath(name).stem
    if suffix == ".java":
        class_name = sources.java_class(data.decode()) if is_small else None
        stem = class_name or stem
        if not re.fullmatch(r"[A-Za-z_$][\w$]{0,99}", stem, re.ASCII):
            if class_name:
                raise ArchiveError(f"Give the class {quoted(class_name)} a short name in ASCII letters.")
            stem = "Main"
    # A Python file called random.py would hide the module that it imports.
    elif suffix == ".py" or not re.fullmatch(r"[A-Za-z][\w-]{0,63}", stem, re.ASCII):
        stem = PROGRAM
    asks_for_preprocessor = name.endswith((".F90", ".F95", ".F03", ".F08"))
    return Entry((stem + (".F90" if asks_for_preprocessor else suffix),), sources.LANGUAGES[suffix], data)


class _Survey:
    """One pass over an archive, which also proves that all of it can be read."""

    def __init__(self, data: bytes) -> None:
        self.names: list[bytes] = []
        self.checksums: list[tuple[int, int]] = []
        self.includes: set[bytes] = set()
        self.links: list[int] = []
        self.build_products: set[int] = set()
        self.makefiles: list[bytes] = []
        self.legacy_text = bytearray()
        for position, member in enumerate(unpacking.members(data, LIMITS)):
            self._note(position, member)

    def _note(self, position: int, member: Member) -> None:
        self.names.append(member.name)
        path = member.name.decode("latin-1").replace("\\", "/")
        content = member.read(MAX_TEXT_BYTES)
        size, checksum = len(content), zlib.crc32(content)
        while chunk := member.read(MB):
            size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
        self.checksums.append((size, checksum))
        if size != member.size:
            raise ArchiveError("The archive is damaged: a file is shorter than it says. Pack it afresh.")
        if member.is_link:
            self.links.append(position)
        elif _is_build_product(path, content):
            self.build_products.add(position)
        elif size <= MAX_TEXT_BYTES and _is_build_text(path, content):
            if len(self.includes) < letter_case.MAX_INCLUDES:
                self.includes.update(letter_case.INCLUDE.findall(content[: sources.SAMPLE_BYTES]))
            if _is_makefile(path) and sum(map(len, self.makefiles)) + size <= MAX_MAKEFILE_BYTES:
                self.makefiles.append(content)
            if (
                len(self.legacy_text) < sources.SAMPLE_BYTES
                and not sources.is_utf8(content)
                and not sources.is_utf16(content)
            ):
                self.legacy_text += sources.telling_lines(content)


def _read_archive(data: bytes, *, is_inner: bool = False) -> Entry:
    survey = _Survey(data)
    encoding = sources.guess_encoding(bytes(survey.legacy_text)) if survey.legacy_text else None
    makefiles = b"\n".join(sources.clean_text("Makefile", text, encoding) for text in survey.makefiles)
    names = sources.decode_names(survey.names, mentioned_in="Makefile " + makefiles.decode())
    paths = {position: unpacking.safe_path(name) for position, name in enumerate(names)}
    if survey.links:
        raise unpacking.link_error(paths[survey.links[0]])
    # A file that was named twice on tar's command line counts once.
    distinct = {(path, survey.checksums[position]): position for position, path in paths.items()}
    paths = {position: path for (path, _), position in distinct.items()}
    unpacking.refuse_clashes(list(paths.values()))
    paths = {position: path for position, path in paths.items() if position not in survey.build_products}
    if len(paths) == 1 and not is_inner and min(paths.values()).lower().endswith(ARCHIVE_SUFFIXES):
        inner = _read_member(data, *min(paths.items()))
        if unpacking.is_archive(inner):
            return _read_archive(inner, is_inner=True)
    if not any(map(_is_makefile, paths.values())):
        return _read_only_source(data, paths)
    mentions = b"\n".join([makefiles, *survey.includes]).decode()
    paths = letter_case.as_mentioned(_from_makefile_down(paths), mentions)
    unpacking.refuse_clashes(list(paths.values()))
    return Entry(tuple(sorted(paths.values())), _language(paths), data, paths, encoding)


def _read_only_source(data: bytes, paths: dict[int, str]) -> Entry:
    """An archive with one source file needs no Makefile."""
    code = [position for position, path in paths.items() if sources.is_code(path)]
    if not code:
        raise ArchiveError(f"The archive has no Makefile and no source file. {WHAT_TO_SEND}")
    if len(code) > 1 or not sources.source_suffix(paths[code[0]]):
        shown = ", ".join(quoted(paths[position]) for position in code[:3]) + (", ..." if code[3:] else "")
        raise ArchiveError(f"The archive has no Makefile to say how to build `solve` from {shown}. Add one.")
    return _read_source(PurePosixPath(paths[code[0]]).name, _read_member(data, code[0], paths[code[0]]))


def _read_member(data: bytes, wanted: int, path: str) -> bytes:
    for position, member in enumerate(unpacking.members(data, LIMITS)):
        if position == wanted and member.size <= LIMITS.packed_mb * MB:
            return member.read(member.size)
    raise ArchiveError(f"{quoted(path)} is larger than the limit of {LIMITS.packed_mb} MB.")


def _from_makefile_down(paths: dict[int, str]) -> dict[int, str]:
    """Drop the folders that wrap the uppermost Makefile, and give that file its usual name."""
    makefiles = [path for path in paths.values() if _is_makefile(path)]
    depth = min(path.count("/") for path in makefiles)
    uppermost = sorted((path for path in makefiles if path.count("/") == depth), key=_make_preference)
    chosen = uppermost[0]
    root = chosen[: chosen.rfind("/") + 1]
    for path in paths.values():
        if not path.startswith(root) and (sources.is_code(path) or _is_makefile(path)):
            raise ArchiveError(
                f"{quoted(path)} is outside the folder of {quoted(chosen)}. "
                "Pack one program, with its Makefile at the top."
            )
    return {
        position: "Makefile" if path == chosen else path.removeprefix(root)
        for position, path in paths.items()
        if path.startswith(root) and (path == chosen or path not in uppermost)
    }


def _language(paths: dict[int, str]) -> str:
    suffixes = set(map(sources.source_suffix, paths.values()))
    names = [language for suffix, language in sources.LANGUAGES.items() if suffix in suffixes]
    return f"{', '.join(names[:2])} (Makefile)" if names else "Makefile"


def _make_preference(path: str) -> int:
    name = PurePosixPath(path).name
    return MAKEFILE_NAMES.index(name) if name in MAKEFILE_NAMES else len(MAKEFILE_NAMES)


def _without_notepad_suffix(name: str) -> str:
    return name[:-4] if name.lower().endswith(".txt") else name


def _is_makefile(path: str) -> bool:
    return _without_notepad_suffix(path.rpartition("/")[2]).lower() in ("makefile", "gnumakefile")


def _is_build_text(path: str, content: bytes) -> bool:
    """Whether a compiler, make or a shell reads the file. Anything else is data and stays as it is."""
    name = path.rpartition("/")[2].lower()
    is_script = content.startswith((b"#!", b"\xef\xbb\xbf#!", b"\xff\xfe#\0!\0")) and (
        b"\0" not in content or sources.is_utf16(content)
    )
    return is_script or sources.is_code(path) or name.startswith(("makefile", "gnumakefile", "make."))


def _is_build_product(path: str, content: bytes) -> bool:
    """Whether the participant's own machine compiled it, so that it is of no use on a site."""
    if PurePosixPath(path).name == PROGRAM:
        return content.startswith(EXECUTABLE_MAGIC)
    return PurePosixPath(path).suffix.lower() in BUILD_PRODUCT_SUFFIXES and b"\0" in content
