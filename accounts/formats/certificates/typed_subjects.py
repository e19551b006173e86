"""Find every valid reading of a subject that was typed, or copied from a tool's output or a message."""

import contextlib
import re
import unicodedata
from dataclasses import replace
from functools import partial

from accounts.formats.certificates import der, dn, mentions
from accounts.formats.certificates.dn_forms import COMMA_FORM, SLASH_FORM, UPLOAD, parse_commas, parse_slash
from accounts.formats.certificates.mentions import NOT_FOUND, QUOTES, Mention
from accounts.formats.certificates.reader import LEGACY_PROXY_RDNS
from accounts.formats.credentials.debris import without_debris
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.decoding import LOST

_GAP = "A blank line splits the subject."
_MIXED = "The subject mixes two notations, one with slashes and one with commas."
DOUBTS = (_GAP, _MIXED)
"""Notes after which the person has to confirm the subject, even if it has one reading."""

_ROOTS = ("C", "DC", "O")
_PERSONAL = ("CN", "UID", "emailAddress", "serialNumber", "GN", "SN")

_SLASH_PART = re.compile(rf"(?<!\\)/(?= ?{dn.ATTRIBUTE} *=)")
_COMMA_PART = re.compile(rf"(?<!\\)[,;] *+(?={dn.ATTRIBUTE} *=)")
_COMMA_ESCAPE = re.compile(r"\\(?:[,;]|2[Cc])")
# OpenSSL 1.0 put commas only before the shortest names: "O=Grid, CN=Ann/emailAddress=ann@example.org".
_OLD_OPENSSL = re.compile(r"(?:C|DC|O)=[^=/]+(?:, [A-Z]{1,2}=[^=/]+)+/emailAddress=[^=/,]+")
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN_PUNCTUATION = str.maketrans("“”‘’–‐‑", "\"\"''---")
_LOOSE_WIDE_SPACE = re.compile("(?<![^\0-\u2fff])\u3000|\u3000(?![^\0-\u2fff])")


def read_typed(text: str, notes: list[str]) -> list[dn.Name]:
    """Return the readings, likeliest first, and add to `notes` why there are several."""
    wide = bool(
        re.search("(?:^|[/／,，])[ \u3000]*[A-Za-zＡ-Ｚａ-ｚ]{1,12}＝|／[A-Za-z]{1,12}=", text, re.MULTILINE)
    )
    if wide:
        text = _LOOSE_WIDE_SPACE.sub(" ", text.translate(_HALF_WIDTH))
    found = mentions.find(text)
    if any(LOST in line for mention in found for line in (mention.text, *mention.continuation)):
        raise CredentialError(f"Some letters of the subject were lost in copying. {UPLOAD}")
    if len(found) > 1:
        notes.append("There is more than one subject here.")
    return [name for mention in found for name in _read_mention(mention, wide, notes)]


def without_proxy(name: dn.Name, notes: list[str]) -> list[dn.Name]:
    """Remove the CNs that proxies add. A numeric CN may be the person's own, so it gives both readings."""
    while len(name) > 1 and name[-1] in LEGACY_PROXY_RDNS:
        name = name[:-1]
        notes.append("The last CN belongs to a proxy and was left off.")
    numbered = len(name[-1]) == 1 and name[-1][0].type == "CN" and name[-1][0].value.isdigit()
    if numbered and any(part.type == "CN" for rdn in name[:-1] for part in rdn):
        notes.append("A number as the last CN may come from a proxy, or be part of your own subject.")
        return [*without_proxy(name[:-1], notes), name]
    return [name]


def _read_mention(mention: Mention, wide: bool, notes: list[str]) -> list[dn.Name]:
    if mention.has_gap:
        notes.append(_GAP)
    if not mention.continuation:
        return _read_line(mention, wide, notes)
    # A fold either replaced a space or split a word, and the last lines may not belong to the subject at all.
    lines = [mention.text, *mention.continuation]
    fewest = max((count for count, line in enumerate(lines, 1) if "=" in line), default=1)
    names: list[dn.Name] = []
    errors = []
    for count in dict.fromkeys([len(lines), min(fewest + 1, len(lines)), fewest]):
        for joint in (" ", ""):
            text = _joined(lines[:count], joint)
            try:
                names += _read_line(replace(mention, text=text), wide, notes)
            except CredentialError as error:
                if joint and lines[0][0] not in QUOTES and '"' in text:
                    raise
                errors.append(error)
    if not names:
        raise errors[0]
    notes.append("The subject seems to run over several lines.")
    return names


def _joined(lines: list[str], joint: str) -> str:
    text = lines[0]
    for line in lines[1:]:
        text = text.removesuffix(" \\") if joint else text  # As a shell's line is continued.
        at_separator = text.endswith("/") or re.match(rf"[/,]{dn.ATTRIBUTE}=|, ", line)
        text += ("" if at_separator else " " if text.endswith(",") else joint) + line
    return text


def _read_line(mention: Mention, wide: bool, notes: list[str]) -> list[dn.Name]:
    if len(mention.text) > 2 * dn.MAX_DN_LENGTH:
        raise CredentialError(f"The subject is longer than the limit of {dn.MAX_DN_LENGTH} characters.")
    text = _unquote(mention.text, notes)
    if dn.has_control(text):
        raise CredentialError(der.CONTROL_CHARACTER)
    plain = unicodedata.normalize("NFC", text).translate(_HALF_WIDTH).translate(_PLAIN_PUNCTUATION)
    plain = plain.replace("\u3000", " ") if wide else _LOOSE_WIDE_SPACE.sub(" ", plain)
    names = _read_form(mention.label, text, notes)
    if plain != text:
        with contextlib.suppress(CredentialError):
            names = _read_form(mention.label, plain, notes) + names
            notes.append("Some characters may have been changed by a keyboard or an editor.")
    if (clean := without_debris(text)) != text and not dn.has_control(clean):
        with contextlib.suppress(CredentialError):
            names = _read_form(mention.label, clean, notes) + names
            notes.append("Some characters may have been added or changed in copying.")
    for name in names:
        _check(name)
    # grid-proxy-info has already taken the proxy's parts off an identity.
    if "identity" in mention.label.lower() and all(name[-1] not in LEGACY_PROXY_RDNS for name in names):
        return names
    return [owner for name in names for owner in without_proxy(name, notes)]


def _unquote(text: str, notes: list[str]) -> str:
    quoted = text[0] in QUOTES
    if quoted:
        closing = QUOTES[text[0]]
        inner = re.fullmatch(rf".(.*){closing}(?:[.,;]|[ \t]+([\w.$,# \t-]+))?", text)
        if not inner:
            raise CredentialError(f"The subject has a quotation mark without its partner. {UPLOAD}")
        if inner[2]:
            notes.append("The words after the closing quote were ignored: the portal chooses the account.")
        text = inner[1].strip()
    # Inside a grid-mapfile's quotes, backslashes and quotes are escaped once more.
    if SLASH_FORM.match(text) and (quoted or re.search(r'\\"|\\\\[/+x]', text)):
        text = re.sub(r'\\([\\"])', r"\1", text)
    return text


def _read_form(label: str, text: str, notes: list[str]) -> list[dn.Name]:
    if not (SLASH_FORM.match(text) or COMMA_FORM.match(text)):
        raise CredentialError(NOT_FOUND)
    bare = text if text.startswith("/") else re.sub(r'= ?"(?:\\.|[^"\\])*+"', "=", text)
    has_slashes = text.startswith("/") or _SLASH_PART.search(bare)
    has_commas = _COMMA_PART.search(bare) or (not text.startswith("/") and _COMMA_ESCAPE.search(bare))
    if has_slashes and has_commas:
        return _read_mixed(label, text, notes)
    return _read_slashes(text, notes) if SLASH_FORM.match(bare) else _read_commas(label, text, notes)


def _read_slashes(text: str, notes: list[str]) -> list[dn.Name]:
    stray_slash = text.endswith("/") and not text.endswith("\\/") and "://" not in text
    name = parse_slash(text[:-1] if stray_slash else text)
    trimmed = tuple(tuple(dn.Attribute(kind, _trim(value)) for kind, value in rdn) for rdn in name)
    if trimmed != name:
        notes.append("Spaces count in a subject, and this one has some at the edge of a value.")
        return [trimmed, name]
    if not text.startswith("/") and _starts_at_root(name[::-1]):
        notes.append(_MIXED)  # It has the comma form's order and the slash form's separators.
        return [name[::-1], name]
    return [name]


def _read_commas(label: str, text: str, notes: list[str]) -> list[dn.Name]:
    orders = _orders(label, text, parse_commas(text))
    if len(set(orders)) > 1:
        notes.append("Tools list the parts of a subject with commas in either order, and the order matters.")
    return orders


def _read_mixed(label: str, text: str, notes: list[str]) -> list[dn.Name]:
    """Slashes and commas may both separate parts, or either may belong to a value."""
    if _OLD_OPENSSL.fullmatch(text):
        return [parse_commas(_SLASH_PART.sub(", ", text))]
    notes.append(_MIXED)
    names: list[dn.Name] = []
    errors = []
    if text.startswith("/"):
        readings = [partial(_read_slashes, each) for each in (_COMMA_PART.sub("/", text), text)]
    else:
        readings = [partial(_read_commas, label, each) for each in (text, _SLASH_PART.sub(",", text))]
        readings.append(partial(_read_slashes, text))
    for reading in readings:
        try:
            for name in reading(notes):
                _check(name)
                names.append(name)
        except CredentialError as error:
            errors.append(error)
    if not names:
        raise errors[0]
    return names


def _trim(value: bytes) -> bytes:
    return value if b"\0" in value or b"\x04" in value else value.strip(b" ")


def _orders(label: str, text: str, written: dn.Name) -> list[dn.Name]:
    """OpenSSL prints the certificate's order. RFC 4514, Java and Windows print the reverse."""
    backwards = written[::-1]
    spaced_equals = bool(re.match(rf"{dn.ATTRIBUTE} += ", text))
    spaced_commas = bool(re.search(rf", {dn.ATTRIBUTE} *=", text))
    if (label.endswith("subject=") and spaced_commas) or (label == "Subject:" and spaced_equals):
        return [written]
    if _starts_at_root(written) and (spaced_equals or (label == "Subject:" and spaced_commas)):
        return [written]
    if _starts_at_root(backwards):
        return [backwards, written] if spaced_equals else [backwards]
    return [written, backwards]


def _starts_at_root(name: dn.Name) -> bool:
    kinds = [rdn[0].type for rdn in name]
    rooted = kinds[0] in _ROOTS and (kinds[0] != "O" or not {"C", "DC"} & set(kinds))
    return rooted and any(part.type in _PERSONAL for part in name[-1])


def _check(name: dn.Name) -> None:
    parts = [part for rdn in name for part in rdn]
    if any(b"*" in part.value and b"\x04" not in part.value for part in parts):
        raise CredentialError("This is a pattern. Sites match one whole subject, with no wildcards.")
    if any(re.search(rb"\?\?|[A-Za-z]\?[a-z]|(?:\.\.\.|\xe2\x80\xa6)$", part.value) for part in parts):
        raise CredentialError(f"Some letters of the subject were lost in copying. {UPLOAD}")
    if not all(part.value for part in parts):
        raise CredentialError(f"A part of the subject has no value. {UPLOAD}")
    if any(part.type == "C" and len(part.value.strip()) != 2 for part in parts):
        raise CredentialError(f"The country, C, must be two letters such as JP. {UPLOAD}")
    if not any(part.type in _PERSONAL for part in parts):
        raise CredentialError(f"The subject names no person: it has no CN. Is it cut short? {UPLOAD}")
