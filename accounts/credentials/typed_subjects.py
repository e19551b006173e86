"""Every sound reading of a subject that was typed, or copied from a tool's output or a message."""

import contextlib
import re
import unicodedata
from dataclasses import dataclass, replace

from accounts.credentials import der, dn
from accounts.credentials.certificates import LEGACY_PROXY_RDNS
from accounts.credentials.debris import without_debris
from accounts.credentials.dn_forms import COMMA_FORM, SLASH_FORM, UPLOAD, parse_commas, parse_slash
from accounts.credentials.errors import CredentialError

MAX_SUBJECTS = 10
NOT_FOUND = (
    "No certificate subject was found. Upload your certificate (usercert.pem), or paste what "
    "'grid-proxy-info -identity' prints, which looks like /C=JP/O=Example Grid/CN=Your Name."
)

_ROOTS = ("C", "DC", "O")
_PERSONAL = ("CN", "UID", "emailAddress", "serialNumber", "GN", "SN")

_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN_PUNCTUATION = str.maketrans("“”‘’–‐‑", "\"\"''---")
_LOOSE_WIDE_SPACE = re.compile("(?<![^\0-\u2fff])\u3000|\u3000(?![^\0-\u2fff])")
_QUOTES = {
    '"': '"',
    "'": "'",
    "`": "`",
    "“": "”",
    "‘": "’",
    "„": "“",
    "«": "»",
    "＂": "＂",
    "「": "」",
    "<": ">",
}
_OPENING = "[" + "".join(_QUOTES) + "]"
_START = re.compile(rf"(?<![^\s:=：])(?:{_OPENING} ?)?(?:/ ?)?{dn.ATTRIBUTE} *=")
_ONE_PART = re.compile(rf"({dn.ATTRIBUTE}) *= *((?:(?![,;/] *{dn.ATTRIBUTE} *=).)*)")
_PROMPT = re.compile(r"[$%#] |PS [A-Z]:|[A-Z]:\\.*>|(?:\(\S+\) )?\[?[\w.-]+@[\w.-]+[: ].*[$%#](?: |$)|[$%#]$")
_OTHER_LINE = re.compile(
    r"[\w .()-]{1,40}(?::| =|=)|--|```|==="
    r"|(?:thanks|thank you|regards|best|cheers|creating proxy|enter grid)\b",
    re.I,
)


@dataclass(frozen=True)
class _Mention:
    label: str
    """What stood before the subject on its line."""
    text: str
    continuation: tuple[str, ...] = ()


def read_typed(text: str, notes: list[str]) -> list[dn.Name]:
    """Return the readings, likeliest first, and add to `notes` why there are several."""
    wide = bool(
        re.search("(?:^|[/／,，])[ \u3000]*[A-Za-zＡ-Ｚａ-ｚ]{1,12}＝|／[A-Za-z]{1,12}=", text, re.MULTILINE)
    )
    if wide:
        text = _LOOSE_WIDE_SPACE.sub(" ", text.translate(_HALF_WIDTH))
    mentions = _choose(_mentions([line.strip() for line in text.split("\n")]))
    if len(mentions) > 1:
        notes.append("There is more than one subject here.")
    return [name for mention in mentions for name in _read_mention(mention, wide, notes)]


def without_proxy(name: dn.Name, notes: list[str]) -> list[dn.Name]:
    """A proxy adds a CN to its owner's subject: a word that is surely a proxy's, or a number that may be."""
    while len(name) > 1 and name[-1] in LEGACY_PROXY_RDNS:
        name = name[:-1]
        notes.append("The last CN belongs to a proxy and was left off.")
    numbered = len(name[-1]) == 1 and name[-1][0].type == "CN" and name[-1][0].value.isdigit()
    if numbered and any(part.type == "CN" for rdn in name[:-1] for part in rdn):
        notes.append("A number as the last CN may come from a proxy, or be part of your own subject.")
        return [*without_proxy(name[:-1], notes), name]
    return [name]


def _mentions(lines: list[str]) -> list[_Mention]:
    mentions: list[_Mention] = []
    index = 0
    while index < len(lines):
        if count := _count_single_parts(lines, index):
            # 'openssl -nameopt multiline' and Windows' certificate dialog give one part a line.
            label = lines[index - 1] if index else ""
            parts = [re.sub(" *= *", " = ", line, count=1) for line in lines[index : index + count]]
            mentions.append(_Mention(label if label.endswith("=") else label.rstrip(": "), ", ".join(parts)))
            index += count
        elif (start := _START.search(lines[index])) and not _PROMPT.match(lines[index]):
            label, text = lines[index][: start.start()].strip(), lines[index][start.start() :]
            if '"' in label:
                raise CredentialError(f"The subject has a quotation mark without its partner. {UPLOAD}")
            following: list[str] = []
            index += 1
            while index < len(lines) and len(following) < 20 and _continues(text, lines[index]):
                following.append(lines[index])
                index += 1
            mentions.append(_Mention(label, text, tuple(following)))
        else:
            index += 1
    return mentions


def _count_single_parts(lines: list[str], start: int) -> int:
    end = start
    while end < len(lines) and not lines[end].endswith(",") and _ONE_PART.fullmatch(lines[end]):
        end += 1
    return end - start if end - start > 1 else 0


def _continues(first: str, line: str) -> bool:
    """Tell the rest of a folded subject from a prompt, another field or another subject."""
    if not line or _PROMPT.match(line):
        return False
    start, opening = _START.match(line), _START.match(first)
    if start and opening:
        return start[0].lower() != opening[0].lower() and line[0] not in _QUOTES and not _is_whole(first)
    return bool(re.match(rf"[^=:]*[/,] ?{dn.ATTRIBUTE} ?=", line)) or not _OTHER_LINE.match(line)


def _is_whole(text: str) -> bool:
    return not text.endswith((",", "/", "+")) and bool(re.search("CN ?=", text))


def _choose(mentions: list[_Mention]) -> list[_Mention]:
    """Tools print the issuer, and a proxy's own subject, next to the identity that is wanted."""
    own = [mention for mention in mentions if not re.search(r"issuer|issued by|\bi:$", mention.label, re.I)]
    if mentions and not own:
        raise CredentialError(
            f"This is the issuer, which is the CA's name. Give the subject instead. {UPLOAD}"
        )
    for label in ("identity", "subject|owner", ""):
        if chosen := list(dict.fromkeys(m for m in own if re.search(label, m.label, re.IGNORECASE))):
            if len(chosen) > MAX_SUBJECTS:
                raise CredentialError(
                    f"There are more than {MAX_SUBJECTS} subjects here. Give only your own."
                )
            return chosen
    raise CredentialError(NOT_FOUND)


def _read_mention(mention: _Mention, wide: bool, notes: list[str]) -> list[dn.Name]:
    if not mention.continuation:
        return _read_line(mention, wide, notes)
    # A fold either replaced a space or split a word, and a last line may not belong to the subject at all.
    lines = [mention.text, *mention.continuation]
    names: list[dn.Name] = []
    for joint in (" ", ""):
        text = lines[0]
        for line in lines[1:]:
            at_separator = text.endswith("/") or re.match(rf"/{dn.ATTRIBUTE}=", line)
            text += ("" if at_separator else " " if text.endswith(",") else joint) + line
        try:
            names += _read_line(replace(mention, text=text), wide, notes)
        except CredentialError:
            if joint and not _is_quoted(lines[0]) and '"' in text:
                raise
    if not any("=" in line for line in mention.continuation) or not names:
        with contextlib.suppress(*([CredentialError] if names else [])):
            names += _read_line(mention, wide, notes)
    notes.append("The subject seems to run over several lines.")
    return names


def _read_line(mention: _Mention, wide: bool, notes: list[str]) -> list[dn.Name]:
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


def _is_quoted(text: str) -> bool:
    return text[0] in _QUOTES


def _unquote(text: str, notes: list[str]) -> str:
    quoted = _is_quoted(text)
    if quoted:
        closing = _QUOTES[text[0]]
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
    if SLASH_FORM.match(text):
        stray_slash = text.endswith("/") and not text.endswith("\\/") and "://" not in text
        name = parse_slash(text[:-1] if stray_slash else text)
        trimmed = tuple(tuple(dn.Attribute(kind, _trim(value)) for kind, value in rdn) for rdn in name)
        if trimmed == name:
            return [name]
        notes.append("Spaces count in a subject, and this one has some at the edge of a value.")
        return [trimmed, name]
    if not COMMA_FORM.match(text):
        raise CredentialError(NOT_FOUND)
    # OpenSSL 1.0 put commas only before the shortest names: "O=Grid, CN=Ann/emailAddress=ann@example.org".
    unmixed = re.sub(rf"(?<!\\)/(?=\w{{3}})({dn.ATTRIBUTE}=)", r", \1", text)
    if unmixed != text and " = " not in text:
        return [parse_commas(unmixed)]
    orders = _orders(label, text, parse_commas(text))
    if len(set(orders)) > 1:
        notes.append("Tools list the parts of a subject with commas in either order, and the order matters.")
    return orders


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
