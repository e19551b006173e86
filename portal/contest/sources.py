"""Source files as editors save them, and the languages that they are in."""

import codecs
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePosixPath

import charset_normalizer

LANGUAGES = {".c": "C", ".cpp": "C++", ".f90": "Fortran", ".java": "Java", ".py": "Python"}
SUFFIX_ALIASES = {
    ".cc": ".cpp",
    ".cxx": ".cpp",
    ".c++": ".cpp",
    ".f95": ".f90",
    ".f03": ".f90",
    ".f08": ".f90",
}
# What only a Makefile can build or use.
OTHER_CODE_SUFFIXES = frozenset(
    {".h", ".hh", ".hpp", ".hxx", ".inc", ".f", ".for", ".s", ".cu", ".mk", ".sh"}
    | {".inl", ".ipp", ".tpp", ".cuh", ".f77", ".mak", ".bash"}
)

# Code pages of Windows, its zip tool and older Unix systems. All of them leave ASCII alone.
LEGACY_ENCODINGS = [
    *("cp1252", "cp850", "cp932", "euc_jp", "gbk", "cp949", "cp950"),
    *("cp1250", "cp852", "cp1251", "cp866", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
]
SAMPLE_BYTES = 16384

JAVA_NON_CODE = re.compile(
    r'//[^\n]*|/\*.*?(?:\*/|\Z)|""".*?(?:"""|\Z)|"(?:\\.|[^"\\\n])*+"?|\'(?:\\.|[^\'\\\n])*+\'?', re.DOTALL
)
JAVA_LANDMARK = re.compile(
    r"[{}]|\bpublic\b|\b(?:class|interface|enum|record)\s++(?P<type>[\w$]++)|\bvoid\s++main\s*+\("
)
PYTHON_CODING_LINE = re.compile(rb"(?:[^\n]*+\n)?[ \t]*+#[^\n]*?coding[:=]")


def source_suffix(path: str) -> str | None:
    """Return the key of `LANGUAGES` that the file's name stands for."""
    suffix = PurePosixPath(path).suffix.lower()
    suffix = SUFFIX_ALIASES.get(suffix, suffix)
    return suffix if suffix in LANGUAGES else None


def is_code(path: str) -> bool:
    return source_suffix(path) is not None or PurePosixPath(path).suffix.lower() in OTHER_CODE_SUFFIXES


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def is_utf16(data: bytes) -> bool:
    return _utf16_encoding(data) is not None


def telling_lines(data: bytes) -> bytes:
    """A sample of the lines that aren't ASCII. In code they are few, and may all come late."""
    lines = (line for line in io.BytesIO(data) if not line.isascii())
    return b"".join(itertools.islice(lines, 500))[:SAMPLE_BYTES]


def guess_encoding(data: bytes) -> str:
    """Guess the code page of text that isn't UTF-8."""
    # A detector takes a lone accented letter and the letter after it for one East Asian character.
    sample = telling_lines(data)
    if not re.search(rb"[\x80-\xbf]|[\xc0-\xff]{3}|(?<![A-Za-z])[\xc0-\xff]{2}(?![A-Za-z])", sample):
        return "cp1252"
    best = charset_normalizer.from_bytes(sample, cp_isolation=LEGACY_ENCODINGS).best()
    return best.encoding if best else "cp1252"


def clean_text(path: str, data: bytes, legacy_encoding: str | None = None) -> bytes:
    """Return the text as compilers and make expect it: UTF-8 with no byte order mark and Unix line ends.

    Old code pages are converted because javac and Python refuse them, and because a Shift JIS comment can
    end in what a C compiler takes for a backslash.
    """
    if encoding := _utf16_encoding(data):
        data = data.decode(encoding, "replace").encode()
    elif not is_utf8(data) and not (path.endswith(".py") and PYTHON_CODING_LINE.match(data[:1024])):
        data = data.removeprefix(codecs.BOM_UTF8)
        data = data.decode(legacy_encoding or guess_encoding(data), "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")  # Windows' `copy` adds that end mark.
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def decode_names(names: Iterable[bytes], mentioned_in: str) -> list[str]:
    """Decode an archive's file names, choosing the code page that spells them as `mentioned_in` does."""
    names = list(names)
    legacy = [name for name in names if not is_utf8(name)][:100]
    words = set(re.findall(r"\w+", mentioned_in))

    def mentions(encoding: str) -> int:
        return len(words.intersection(re.findall(r"\w+", b" ".join(legacy).decode(encoding, "replace"))))

    encoding = (
        max([guess_encoding(b" ".join(legacy)), *LEGACY_ENCODINGS], key=mentions) if legacy else "utf-8"
    )
    # macOS stores an accent apart from its letter; editors don't.
    return [
        unicodedata.normalize("NFC", name.decode("utf-8" if is_utf8(name) else encoding, "replace"))
        for name in names
    ]


def java_class(source: str) -> str | None:
    """Return the class that the file must be named after: the public one, or else the one with `main`."""
    code = JAVA_NON_CODE.sub(" ", source)
    depth, is_public, current, has_main = 0, False, None, None
    for landmark in JAVA_LANDMARK.finditer(code):
        depth += {"{": 1, "}": -1}.get(landmark[0], 0)
        if depth == 0 and landmark["type"]:
            current = landmark["type"]
            if is_public:
                return current
        elif depth == 1 and landmark[0].startswith("void"):
            has_main = has_main or current
        is_public = depth == 0 and landmark[0] == "public"
    return has_main


def _utf16_encoding(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # With no mark: code starts with ASCII characters.
    if re.match(rb"(?:[\t-~]\0){2}", data):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(?:\0[\t-~]){2}", data) else None
