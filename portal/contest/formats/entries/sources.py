"""Tell what kind a file is, and undo what editors and zip tools do to its text and name."""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePosixPath

from accounts.formats import decoding
from testbed.onsite.runner.building import recipes

LANGUAGE_NAMES = {
    "c": "C",
    "cpp": "C++",
    "fortran": "Fortran",
    "java": "Java",
    "python": "Python",
    "cuda": "CUDA",
    "rust": "Rust",
}
LANGUAGES = {suffix: LANGUAGE_NAMES[key] for suffix, key in recipes.LANGUAGES.items()}
SUFFIX_ALIASES = {
    ".cc": ".cpp",
    ".cxx": ".cpp",
    ".c++": ".cpp",
    ".f95": ".f90",
    ".f03": ".f90",
    ".f08": ".f90",
    ".for": ".f",
    ".f77": ".f",
}
MAKE_ONLY_SUFFIXES = frozenset({".s"})  # Sources that need a build file.
HEADER_SUFFIXES = frozenset({".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp", ".tpp", ".cuh"})
SCRIPT_SUFFIXES = frozenset({".mk", ".mak", ".sh", ".bash"})
CRATE_CHECKSUMS = ".cargo-checksum.json"  # `cargo vendor` leaves one in each crate's folder.

BUILD_SCRIPT = re.compile(r"(?:build|compile|make)[\w-]*\.(?:sh|bash|bat|cmd|ps1)")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")
LINUX_MAGIC = (b"\x7fELF", b"!<arch>\n")
EXECUTABLE_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\0")
BUILD_PRODUCT_SUFFIXES = frozenset({".o", ".obj", ".exe", ".class", ".pyc", ".mod", ".smod", ".gch"})
DEPENDENCY_LIST = re.compile(rb"\S{1,1024}\.o\b[^\n:]{0,1024}:")
# Folders that package managers, CMake and editors keep for themselves.
TOOL_FOLDER = re.compile(
    r"(?:^|/)(?:CMakeFiles|\.ipynb_checkpoints|\.history|\.metadata|\.ccls-cache|node_modules|[^/]+\.dSYM)/"
)
# Files that mark their folder as a Python or Conda environment.
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta/history", "bin/activate", "Scripts/activate")

PYTHON_CODING_LINE = re.compile(rb"(?:[^\n]*\n)?[ \t]*#[^\n]*?coding[:=]")
# The second byte of some East Asian characters is that of a backslash.
FALSE_BACKSLASH = rb"(?<=[\x81-\xfe])\\"


def suffix_of(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def source_suffix(path: str) -> str | None:
    """Return the key of `LANGUAGES` that the file's name stands for."""
    suffix = SUFFIX_ALIASES.get(suffix_of(path), suffix_of(path))
    return suffix if suffix in LANGUAGES else None


def build_suffix(path: str) -> str:
    """Return the suffix that a site builds a source under. Capitals ask for Fortran's preprocessor."""
    suffix = source_suffix(path) or ""
    return suffix.upper() if suffix[:2] == ".f" and PurePosixPath(path).suffix.isupper() else suffix


def language_of(path: str) -> str | None:
    """Return a key of `LANGUAGE_NAMES`."""
    return recipes.LANGUAGES.get(source_suffix(path) or "")


def language_names(paths: Iterable[str]) -> list[str]:
    found = set(map(language_of, paths))
    return [name for key, name in LANGUAGE_NAMES.items() if key in found]


def is_source(path: str) -> bool:
    return source_suffix(path) is not None or suffix_of(path) in MAKE_ONLY_SUFFIXES


def is_code(path: str) -> bool:
    return is_source(path) or suffix_of(path) in HEADER_SUFFIXES | SCRIPT_SUFFIXES


def without_notepad_suffix(name: str) -> str:
    return name[:-4] if name.lower().endswith(".txt") else name


def is_makefile(path: str) -> bool:
    return without_notepad_suffix(posixpath.basename(path)).lower() in ("makefile", "gnumakefile")


def is_cmake_file(path: str) -> bool:
    return posixpath.basename(path).lower() in (recipes.CMAKE_FILE.lower(), "cmakelists.txt.txt")


def build_tool(path: str) -> str | None:
    """Return the tool whose build this file would start."""
    if posixpath.basename(path).lower() == recipes.CARGO_FILE.lower():
        return "Cargo"
    return "CMake" if is_cmake_file(path) else "Makefile" if is_makefile(path) else None


def is_build_file(path: str) -> bool:
    """Whether make, CMake or Cargo reads the file."""
    name = posixpath.basename(path).lower()
    is_for_make = name.startswith(("makefile", "gnumakefile", "make.")) or name.endswith((".mk", ".mak"))
    return is_for_make or build_tool(path) is not None


def is_build_text(path: str, start: bytes) -> bool:
    """Whether a compiler, make or a shell reads the file. Anything else is data and stays as it is."""
    is_script = start.startswith((b"#!", b"\xef\xbb\xbf#!", b"\xff\xfe#\0!\0"))
    is_batch_file = BUILD_SCRIPT.fullmatch(posixpath.basename(path).lower()) is not None
    return is_script or is_batch_file or is_code(path) or is_build_file(path)


def is_build_product(path: str, start: bytes) -> bool:
    suffix = suffix_of(path)
    if suffix == ".d":
        return DEPENDENCY_LIST.match(start) is not None
    is_known = suffix in BUILD_PRODUCT_SUFFIXES and b"\0" in start
    return is_known or start.startswith((*EXECUTABLE_MAGIC, *LINUX_MAGIC))


def unix_lines(data: bytes) -> bytes:
    # Windows' `copy` ends a file with Ctrl-Z.
    return data.removesuffix(b"\x1a").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def clean_text(path: str, data: bytes) -> bytes:
    """Return the text as compilers and make expect it: with no byte-order mark, and with Unix line ends."""
    if data.startswith(decoding.BYTE_ORDER_MARKS):
        return unix_lines(decoding.decode(data, errors="replace").encode())
    if b"\0" in data:
        return data
    data = unix_lines(data)
    if _is_utf8(data):
        return data
    suffix = source_suffix(path)
    if suffix == ".java" or (suffix == ".py" and not PYTHON_CODING_LINE.match(data[:1024])):
        # Java and Python refuse invalid UTF-8 even in a comment, so each byte becomes a character.
        return decoding.decode(data, "latin-1").encode()
    # A false backslash at the end of a comment would make the next line a part of the comment.
    return re.sub(FALSE_BACKSLASH + rb"\n", rb"\\.\n", data)


def clean_code(path: str, data: bytes) -> bytes:
    """Clean what a compiler, make or a shell reads. Data stays as it is."""
    return clean_text(path, data) if is_build_text(path, data) else data


def decode_names(stored: list[bytes]) -> list[str]:
    """Decode an archive's names. Bytes that aren't UTF-8 become surrogates, as they do in `os`."""
    # A first backslash that all names share ends the top folder, even if it looks like half a character.
    first = stored[0][: stored[0].find(b"\\") + 1] if stored else b""
    wrapping = len(first) if all(name.startswith(first) for name in stored) else 0

    def text(name: bytes) -> str:
        if not _is_utf8(name):
            name = name[:wrapping] + re.sub(FALSE_BACKSLASH + rb"(?!\Z)", b"_", name[wrapping:])
        return decode_name(name)

    return [text(name) for name in stored]


def rough_name(stored: bytes) -> str:
    """Decode a name well enough to tell the file's kind, before the archive's other names are known."""
    return re.sub(FALSE_BACKSLASH + rb"(?=\.\w+\Z)", b"_", stored).decode("latin-1").replace("\\", "/")


def decode_name(stored: bytes) -> str:
    # macOS stores a letter and its accent as two characters, and editors store them as one.
    return unicodedata.normalize("NFC", stored.decode(errors="surrogateescape"))


def printable_name(name: str) -> str:
    """Write the bytes of a name that aren't UTF-8 as `%e9`, so that it can be stored and printed."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace").replace("\\x", "%")


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
