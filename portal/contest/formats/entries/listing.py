"""List an upload's files in one pass, which proves that all can be read and keeps a few facts about each."""

from __future__ import annotations

import bisect
import itertools
import posixpath
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO

from portal.contest.formats.entries import sources, unpacking
from portal.contest.formats.entries.unpacking import MB, ArchiveError, Member

LIMITS = unpacking.Limits(packed_mb=50, unpacked_mb=500, files=10_000)
MAX_TEXT_BYTES = 4 * MB  # A larger file was written by a program, not an editor, and passes unchanged.
MAX_RULES_BYTES = 128 * 1024  # How much of each build file is kept.
MAX_KEPT_BYTES = 4 * MB  # How much is kept of all build files, includes and imports together.

INCLUDE = re.compile(rb"""include[ \t]*(["'<][^\0-\x1f"'<>]{1,200})["'>]""", re.IGNORECASE)
IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+([\w.]{1,200})[ \t]+)?import[ \t]+([\w., ]{0,200})", re.MULTILINE)
READS_ARGUMENTS = re.compile(rb"\b(?:argv|argparse|optparse|fileinput|click|typer|docopt|fire)\b")
READS_STDIN = re.compile(rb"\b(?:stdin\b|fileinput\b|input\s*\(|(?:open|read)\s*\(\s*0)")
COMMENT_OR_STRING = re.compile(rb'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"?', re.DOTALL)
MAIN = re.compile(rb"(?<![\w.>:])main\s{0,9}\(")
FORTRAN_MAIN = re.compile(rb"(?im)^[ \t]*program[ \t]+\w")


@dataclass
class File:
    position: int  # Among the archive's members.
    path: str
    size: int = 0
    checksum: int = 0
    modified: float | None = None
    link: str | None = None
    is_compiled: bool = False  # A compiler wrote it, on the participant's own machine.
    suits_linux: bool = False  # It is compiled, and a site could link or load it.
    is_executable: bool = False
    is_plain_text: bool = True
    is_blank: bool = False
    rules: str = ""  # The start of a build file.
    includes: tuple[str, ...] = ()  # Each with its opening quote or bracket.
    imports: tuple[str, ...] = ()
    reads_arguments: bool = True  # Only Python files are checked for this, and for the next.
    reads_stdin: bool = True
    has_main: bool = False  # Python files are not checked for this.

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def folder(self) -> str:
        """The folder's path with its final slash, or nothing at the top."""
        return self.path.removesuffix(self.name)


@dataclass(frozen=True)
class Upload:
    """An upload whose members can be streamed again, so that no content has to stay in memory."""

    stream: IO[bytes]
    inner: int | None = None  # The position of the archive to read, if it was packed into another.

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream = stack.enter_context(unpacking.without_gzip(self.stream, LIMITS))
            if self.inner is not None:
                for position, member in enumerate(unpacking.members(stream, LIMITS)):
                    if position == self.inner:
                        stream = stack.enter_context(unpacking.spooled(member.source, LIMITS))
                        break
            yield stream

    def members(self) -> Iterator[Member]:
        with self.opened() as stream:
            is_archive = unpacking.is_archive(stream)
            yield from unpacking.members(stream, LIMITS) if is_archive else [_only_member(stream)]

    def text(self, file: File) -> str:
        """Return the text of one file, or its start if it is very large."""
        for member in itertools.islice(self.members(), file.position, None):
            content = member.read(member.size if member.size <= MAX_TEXT_BYTES else unpacking.CHUNK)
            return sources.clean_text(file.name, content).decode(errors="replace")
        return ""


@dataclass(frozen=True)
class Listing:
    upload: Upload
    files: list[File]
    folders: dict[str, float | None] = field(default_factory=dict)  # With their modification times.
    is_archive: bool = True


def list_files(name: str, stream: IO[bytes]) -> Listing:
    """An upload that is not an archive has one file. An archive that is alone in another is opened too."""
    unpacking.check_upload(stream, LIMITS)
    upload = Upload(stream)
    with upload.opened() as opened:
        if not unpacking.is_archive(opened):
            if opened is not stream and sources.source_suffix(name.removesuffix(".gz")):
                name = name.removesuffix(".gz")
            name = sources.without_notepad_suffix(re.split(r"[/\\]", name)[-1].strip())
            return Listing(upload, [_Scanner().scan(0, name, _only_member(opened))], is_archive=False)
        outer = _list_archive(upload, opened)
    own = [file for file in outer.files if not file.is_compiled]
    if len(own) == 1 and own[0].link is None and own[0].name.lower().endswith(sources.ARCHIVE_SUFFIXES):
        upload = Upload(stream, own[0].position)
        with upload.opened() as opened:
            if unpacking.is_archive(opened):
                return _list_archive(upload, opened)
    return outer


def _only_member(stream: IO[bytes]) -> Member:
    return Member(b"", stream, unpacking.check_upload(stream, LIMITS))


def _list_archive(upload: Upload, stream: IO[bytes]) -> Listing:
    scanner, files, stored_names, stored_folders = _Scanner(), [], [], []
    for position, member in enumerate(unpacking.members(stream, LIMITS)):
        if member.is_folder:
            stored_folders.append((member.name, member.modified))
        else:
            files.append(scanner.scan(position, sources.rough_name(member.name), member))
            stored_names.append(member.name)
    names = iter(sources.decode_names(stored_names + [name for name, _ in stored_folders]))
    for file in files:
        file.path = unpacking.safe_path(next(names))
    # A file that was named twice on tar's command line counts once.
    files = list({(file.path, file.size, file.checksum, file.link): file for file in files}.values())
    unpacking.refuse_clashes([file.path for file in files])

    is_in_environment = within(
        file.path.removesuffix(mark)
        for file in files
        for mark in sources.ENVIRONMENT_MARKS
        if file.path.endswith(f"/{mark}")
    )

    def is_own(path: str) -> bool:
        return not is_in_environment(path) and not sources.TOOL_FOLDER.search(path)

    own = [file for file in files if is_own(file.path)]
    if any(sources.is_source(file.path) or sources.is_makefile(file.path) for file in own):
        files = own
    LIMITS.check_count(len(files))

    folders: dict[str, float | None] = {}
    for _, modified in stored_folders:
        try:
            path = unpacking.safe_path(next(names)) + "/"
        except ArchiveError:  # Such as `./`, or the `/` that some file-sharing services add.
            continue
        if is_own(path):
            folders[path] = modified or folders.get(path)
    return Listing(upload, files, folders)


class _Scanner:
    """Gathers the facts about each file of one upload, in bounded memory."""

    def __init__(self) -> None:
        self._bytes_left = MAX_KEPT_BYTES

    def scan(self, position: int, path: str, member: Member) -> File:
        start = member.read(unpacking.CHUNK)
        is_text = member.size <= MAX_TEXT_BYTES and sources.is_build_text(path, start)
        content = start + member.read(member.size) if is_text else start
        text = sources.clean_text(path, content) if is_text else content
        file = File(position, path, len(content), zlib.crc32(content), member.modified)
        file.is_executable = start.startswith(sources.EXECUTABLE_MAGIC)
        file.is_plain_text = b"\0" not in text and not text.startswith((b"{\\rtf", b"%PDF"))
        while chunk := member.read(unpacking.CHUNK):
            file.size, file.checksum = file.size + len(chunk), zlib.crc32(chunk, file.checksum)
            file.is_plain_text = file.is_plain_text and b"\0" not in chunk
        if file.size != member.size:
            raise ArchiveError("The archive is damaged: a file is shorter than it says. Pack it afresh.")
        if member.link is not None:
            file.link = sources.decode_name(member.link)
        elif sources.is_build_product(path, start):
            file.is_compiled = True
            file.suits_linux = start.startswith(sources.LINUX_MAGIC) or path.endswith(".class")
        elif is_text:
            file.is_blank = not text.strip()
            if not sources.TOOL_FOLDER.search(path) and "/site-packages/" not in path:
                self._scan_text(file, text)
        return file

    def _scan_text(self, file: File, text: bytes) -> None:
        if sources.is_build_file(file.path) or sources.BUILD_SCRIPT.fullmatch(file.name.lower()):
            file.rules = "".join(self._keep([text[:MAX_RULES_BYTES]]))
        elif sources.suffix_of(file.path) == ".py":
            file.reads_arguments = bool(READS_ARGUMENTS.search(text))
            file.reads_stdin = bool(READS_STDIN.search(text))
            words = (word for line in IMPORT.finditer(text) for word in re.findall(rb"\w+", line[0]))
            file.imports = self._keep(words)
        else:
            file.includes = self._keep(line[1] for line in INCLUDE.finditer(text))
            if sources.language_of(file.path) == "fortran":
                file.has_main = bool(FORTRAN_MAIN.search(text))
            elif b"main" in text:
                file.has_main = bool(MAIN.search(COMMENT_OR_STRING.sub(b" ", text)))

    def _keep(self, texts: Iterable[bytes]) -> tuple[str, ...]:
        kept = list(dict.fromkeys(itertools.islice(texts, 1000))) if self._bytes_left > 0 else []
        self._bytes_left -= sum(len(text) + 64 for text in kept)
        return tuple(map(sources.decode_name, kept))


def within(folders: Iterable[str]) -> Callable[[str], bool]:
    """Return a quick test of whether a path is in one of the folders, which end with a slash."""
    tops: list[str] = []
    for folder in sorted(folders):
        if not tops or not folder.startswith(tops[-1]):
            tops.append(folder)
    return lambda path: (at := bisect.bisect_right(tops, path)) > 0 and path.startswith(tops[at - 1])
