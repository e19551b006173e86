"""The one way in which a person's file becomes text. Nothing is guessed.

Starter kits carry this file, so it keeps to Python 3.9 and imports nothing of the project.
"""

from __future__ import annotations

import codecs
import re

import webencodings

FIRST_CHOICE = "windows-1252"  # Pages show an undecodable file in this encoding until the person chooses.
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
LOST = "\ufffd"  # What `errors="replace"` leaves in place of bytes that it can't decode.
BINARY = re.compile("[\x01-\x08\x10-\x19]")


class UnknownEncoding(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name!r} is not the name of an encoding. Examples are windows-1250 and shift_jis.")


class Undecodable(ValueError):
    """The file is ambiguous: only its owner can say which encoding it is in."""

    def __init__(self, encoding: str, line: int) -> None:
        super().__init__(f"Line {line} is not {encoding.upper()} text.")
        self.encoding, self.line = encoding, line


def decode(data: bytes, encoding: str | None = None, *, errors: str = "strict") -> str:
    """Decode by the byte-order mark, else by `encoding`, else as UTF-8.

    `errors` is for readers that can do without some bytes, such as those of a comment.
    """
    name = encoding or "utf-8"
    try:
        "a".encode(name)  # Python also has codecs that aren't for text, such as zlib.
        named = webencodings.Encoding(name, codecs.lookup(name))
    except (LookupError, ValueError):
        raise UnknownEncoding(name) from None
    try:
        return webencodings.decode(data, named, errors)[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Undecodable(error.encoding if error.encoding.startswith("utf") else name, line) from None


def require_whole(needed: str, data: bytes, encoding: str | None) -> None:
    """Raise Undecodable if the text that a reader needs lost any characters in decoding.

    `needed` is that part of `decode(data, encoding, errors="replace")`, with its line numbers unchanged.
    Binary data passes, so that the reader can refuse it with a better message.
    """
    if BINARY.search(needed):
        return
    if "\0" in needed.rstrip("\0\n"):  # As in UTF-16 that has no byte-order mark.
        raise Undecodable(encoding or "utf-8", needed.count("\n", 0, needed.index("\0")) + 1)
    if LOST in needed:
        try:
            decode(data, encoding)  # The replacement character may really be in the file.
        except Undecodable as error:
            raise Undecodable(error.encoding, needed.count("\n", 0, needed.index(LOST)) + 1) from None
