"""Parse XML as leniently as Swift did, keeping line numbers. No entity is ever declared or expanded."""

import contextlib
import re
from dataclasses import dataclass, field
from xml.parsers import expat

from accounts.formats import decoding
from testbed.formats.catalogue.records import CatalogueError

_MAX_DEPTH = 100
_UNPARSED = re.compile(r"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)", re.DOTALL)
_DECLARED = re.compile(r"""\s*<\?xml[^>]{0,100}encoding\s*=\s*["']([\w.-]{1,40})""")
_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]*+)([^<>]*+)>")
_EMPTY_ELEMENTS = ("execution", "jobmanager", "gridftp", "filesystem")
_ATTRIBUTE = re.compile(
    r"""(=\s*+)(?:("[^"]*+"|'[^']*+')|[“”]([^"“”]*+)[“”"]|([\w:./-]*\w)(?=\s|/?$))([A-Za-z]?)"""
)
_BARE_SIGN = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&nbsp;|&(?!#?\w+;)|<(?= )", re.DOTALL)
_ESCAPED = {"&": "&amp;", "<": "&lt;", "&nbsp;": " "}


@dataclass
class Element:
    tag: str
    """In lower case and without a prefix, as are the attributes' names."""
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()


def decode(data: bytes, encoding: str | None) -> str:
    """Raise Undecodable if anything but a comment can't be decoded."""
    text = decoding.decode(data, encoding, errors="replace")
    # Editors save as UTF-8 without changing the declaration, so it counts only for a file that isn't that.
    if not encoding and decoding.LOST in text and (declared := _DECLARED.match(text)):
        with contextlib.suppress(decoding.UnknownEncoding):
            text, encoding = decoding.decode(data, declared[1], errors="replace"), declared[1]
    decoding.require_whole(_UNPARSED.sub(_drop_comment, text), data, encoding)
    return text


def parse(text: str, warnings: list[str]) -> Element:
    """Return a made-up root around the file's own elements, since some files are a bare run of pools."""
    text = re.sub("\r\n?", "\n", text).replace("\ufeff", "").rstrip("\0\x1a\n")
    if not text.strip():
        raise CatalogueError("The file is empty.")
    # Comments go first: people put "--" in them, which XML forbids.
    text = _UNPARSED.sub(_drop_comment, text)
    if re.search(r"<!ENTITY", text, re.IGNORECASE):
        raise CatalogueError("The file declares entities, which are not expanded. Write their values out.")
    text = re.sub(r"<!DOCTYPE[^<>\[]*+>", lambda match: "\n" * match[0].count("\n"), text)
    try:
        return _parse(text)
    except CatalogueError:
        return _parse(_repair(text, warnings))


def _drop_comment(match: re.Match[str]) -> str:
    dropped = match[0].endswith(">") and not match[0].startswith("<![")
    return "\n" * match[0].count("\n") if dropped else match[0]


def _repair(text: str, warnings: list[str]) -> str:
    """Fix only the syntax errors that have one reading. No line is added or removed."""

    def attribute(match: re.Match[str]) -> str:
        return (
            match[1]
            + (match[2] or '"' + (match[3] or match[4] or "") + '"')
            + (f" {match[5]}" if match[5] else "")
        )

    def tag(match: re.Match[str]) -> str:
        name = match[2].lower()
        rest = _ATTRIBUTE.sub(attribute, match[3].replace("\u00a0", " "))
        slash = "/" if name in never_closed and not rest.endswith("/") else ""
        return f"<{match[1]}{spellings.setdefault(name, match[2])}{rest}{slash}>"

    spellings: dict[str, str] = {}
    never_closed = [name for name in _EMPTY_ELEMENTS if f"</{name}" not in text.lower()]
    mended = _BARE_SIGN.sub(lambda match: _ESCAPED.get(match[0], match[0]), _TAG.sub(tag, text))
    for number, (before, after) in enumerate(zip(text.split("\n"), mended.split("\n"), strict=True), 1):
        if before != after:
            warnings.append(
                f"A tag, space, quotation mark or & on line {number} is not valid XML, and was mended."
            )
    return mended


def _parse(text: str) -> Element:
    parser = expat.ParserCreate()  # With no namespace handling, so that an unbound prefix is harmless.
    parser.buffer_text = True
    stack = [Element("", {}, 1)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > _MAX_DEPTH:
            raise CatalogueError(f"Elements are nested more than {_MAX_DEPTH} deep.")
        plain = {name.lower(): value.strip() for name, value in attributes.items() if ":" not in name}
        element = Element(tag.rpartition(":")[2].lower(), plain, parser.CurrentLineNumber)
        stack[-1].children.append(element)
        stack.append(element)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda text: stack[-1].pieces.append(text)
    try:
        # Inside an element a DOCTYPE is a syntax error, so nothing can declare an entity.
        parser.Parse(f"<file>{text}</file>".encode(errors="replace"), True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        if reason == expat.errors.XML_ERROR_TAG_MISMATCH and len(stack) > 2:
            reason = f"<{stack[-1].tag}> from line {stack[-1].line} is not closed"
        if re.search(r"<[^<>]*+\Z", text):
            reason += ". It ends inside a tag, so it may have been cut short"
        raise CatalogueError(f"The file is not valid XML on line {error.lineno}: {reason}.") from None
    return stack[0]
