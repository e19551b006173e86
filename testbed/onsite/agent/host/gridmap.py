"""Read and edit a grid-mapfile as the Globus library reads it. Files are bytes: sites mix encodings."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

SUBJECT = re.compile(r"/[ -~]*[ -\[\]-~]")  # Printable ASCII. A final backslash would escape the quote.
ENTRY = re.compile(rb'[ \t]*(?:"(.*?)(?<!\\)"|([^"#\s][^ \t\n]*))')
ACCOUNT = re.compile(rb"[^, \t\n]+")
ESCAPE = re.compile(rb"\\(?:x([0-9A-Fa-f]{2})|(.))")
UNPRINTABLE = re.compile(rb"[^ -~]")
# `\xHH` can stand as it is only for a byte that Globus turns back into the same four characters.
NEEDS_ESCAPE = re.compile(r'"|\\(?!x(?:[0189A-F][0-9A-F]|7F))')
ALIASES = (("/e=", "/emailaddress="), ("/email=", "/emailaddress="), ("/userid=", "/uid="))


class Line(NamedTuple):
    raw: bytes
    subject: str | None  # None for a comment, a blank line or one that Globus skips.
    accounts: list[str]  # The first is the default. With CRLF the last keeps its CR, as it does for Globus.
    accounts_start: int


def is_subject(dn: str) -> bool:
    return SUBJECT.fullmatch(dn) is not None


def format_line(dn: str, account: str) -> str:
    """Return the line, with its newline, that maps `dn` (the string that Globus looks up) to `account`."""
    if not is_subject(dn):
        raise ValueError(f"{dn!r} is not a subject that Globus could look up")
    if not re.fullmatch(r"[\w.-]+", account, re.ASCII):
        raise ValueError(f"{account!r} is not an account name")
    escaped = NEEDS_ESCAPE.sub(r"\\\g<0>", dn)
    return f'"{escaped}" {account}\n'


def fold(dn: str) -> str:
    """Return a string that is equal for any two subjects that Globus takes for the same."""
    dn = dn.lower()
    for alias, name in ALIASES:
        dn = dn.replace(alias, name)
    return dn


def parse(content: bytes) -> list[Line]:
    return [_line(raw) for raw in re.findall(rb"[^\n]*\n|[^\n]+", content)]


def edit(content: bytes, unmap: Callable[[str, str], bool], add: Iterable[tuple[str, str]]) -> bytes:
    """Drop the mappings that `unmap(subject, account)` picks and append `add`. Every other byte stays."""
    kept = b"".join(_without(line, unmap) for line in parse(content))
    added = "".join(format_line(dn, account) for dn, account in add).encode()
    if added and kept and not kept.endswith(b"\n"):
        kept += b"\n"
    return kept + added


def _line(raw: bytes) -> Line:
    match = ENTRY.match(raw)
    if not match:
        return Line(raw, None, [], 0)
    subject = match[2] or match[1]
    if b"\\" in subject:
        subject = ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 16)]), subject)
    subject = UNPRINTABLE.sub(lambda found: b"\\x%02X" % found[0][0], subject)
    accounts = [name.decode("latin-1") for name in ACCOUNT.findall(raw, match.end())]
    return Line(raw, subject.decode(), accounts, match.end())


def _without(line: Line, unmap: Callable[[str, str], bool]) -> bytes:
    kept = [name for name in line.accounts if line.subject is None or not unmap(line.subject, name)]
    if kept == line.accounts:
        return line.raw
    if not "".join(kept).strip():
        return b""
    # grid-mapfile-add-entry merges accounts into one line, so the site's may share a line with ours.
    return line.raw[: line.accounts_start] + b" " + ",".join(kept).encode("latin-1") + b"\n"
