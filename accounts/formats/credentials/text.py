"""What every credential reader does first: screen the input, and undo what editors and mail did to it."""

import base64
import binascii
import re
from dataclasses import dataclass

from accounts.formats import decoding, terminal
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.credentials.private import refuse_private_key

MAX_BYTES = 64 * 1024

# The joiners U+200C and U+200D are missing on purpose: Persian and Indic names are spelled with them.
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f]")
_LINE_END = re.compile("\r*\n|[\r\u2028\u2029]")
_MAIL_QUOTE = re.compile(r"^[ \t]*(?:>|\| )[> \t]*", re.MULTILINE)
# Word processors turn runs of hyphens into dashes, and one-line fields turn line ends into spaces.
_DASH = "[-\u2010-\u2015\u2212\ufffd]"  # U+FFFD stands for a dash that could not be decoded.
_BEGIN = re.compile(rf"{_DASH} ?BEGIN\s([A-Z0-9#\s]{{1,40}}?) ?{_DASH}+")
_END = re.compile(rf"{_DASH}{{1,9}} ?END\s[A-Z0-9#\s]{{1,40}}{_DASH}*")


@dataclass(frozen=True)
class Block:
    """Text between BEGIN and END lines, and its position."""

    label: str
    body: str
    start: int
    end: int


def screen(data: bytes | str, limit: int = MAX_BYTES) -> bytes:
    """Return the input as bytes, unless it is empty, too large or secret."""
    raw = data[: limit * 4].encode(errors="replace") if isinstance(data, str) else data[: limit * 4]
    refuse_private_key(raw)
    if len(raw) > limit:
        raise CredentialError(f"This is larger than the limit of {limit // 1024} KiB. Is it the right file?")
    if not raw.strip():
        raise CredentialError("This is empty. Paste the text, or choose a file.")
    return raw


def ascii_text(raw: bytes) -> str:
    """Decode a key or a certificate. Both are ASCII, so undecodable bytes can only damage a comment."""
    if b"\0" in raw and re.search(rb"[A-Za-z0-9+/]{40}", raw):
        # Windows PowerShell's >> appends UTF-16 to a file that isn't, and other programs do the reverse.
        raw = re.sub(rb"\xff\xfe|\0", b"", raw)
    text = decoding.decode(raw, errors="replace").replace("\0", "").lstrip(decoding.LOST)
    # A byte between a key's type and its base64 can only be a space, such as a code page's no-break one.
    return tidy(re.sub(f"{decoding.LOST}(?=AAAA)", " ", text))


def tidy(text: str) -> str:
    """Return the text with plain spaces and line ends, and without mail's quoting."""
    text = INVISIBLE.sub("", terminal.plain(text))
    text = "\n".join(_LINE_END.split(re.sub("\r{2,}", "\r", _ODD_SPACE.sub(" ", text))))
    return _MAIL_QUOTE.sub("", text)


def blocks(text: str) -> list[Block]:
    """Find PEM and RFC 4716 blocks. A block whose END line was lost runs to the next block."""
    begins = list(_BEGIN.finditer(text))
    limits = [begin.start() for begin in begins[1:]] + [len(text)]
    found = []
    for begin, limit in zip(begins, limits, strict=False):
        end = _END.search(text, begin.end(), limit)
        body = text[begin.end() : end.start() if end else limit].rstrip("-")
        found.append(Block(" ".join(begin[1].split()), body, begin.start(), end.end() if end else limit))
    return found


def from_base64(text: str) -> bytes | None:
    """Decode base64 however it was folded or padded, or return None if it is something else."""
    letters = re.sub(r"\s|\\[nr]", "", text).rstrip("=")
    try:
        return base64.b64decode(letters.encode() + b"=" * (-len(letters) % 4), validate=True) or None
    except binascii.Error:
        return None
