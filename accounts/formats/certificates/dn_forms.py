"""Parse one subject in the slash or comma form, with the escapes of the tools that print it."""

import re

from accounts.formats.certificates import der, dn
from accounts.formats.certificates.reader import parsing
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.patterns import POSSESSIVE_WORKAROUND

UPLOAD = "Upload the certificate itself (usercert.pem) to be sure."

SLASH_FORM = re.compile(rf"/ ?{dn.ATTRIBUTE} *=|{dn.ATTRIBUTE}=[^,=]*/{dn.ATTRIBUTE}=")
COMMA_FORM = re.compile(rf"{dn.ATTRIBUTE} *=")

_SLASH_TYPE = re.compile(rf"(?<!\\)(/ ?| \+ |\+)({dn.ATTRIBUTE})( += *|=)")
_COMMA_TYPE = re.compile(rf"(?:^|([,;+])) *({dn.ATTRIBUTE}) *= *")
_COMMA_VALUE = re.compile(
    rf'"((?:\\.|""|[^"\\])*+)" *(?=[,;+]|$)|((?:\\.|(?![,;+] *{dn.ATTRIBUTE} *=).{POSSESSIVE_WORKAROUND})*+)'
)
_UNKNOWN_TYPE = r"(?<!\\)%s *[A-Za-z][A-Za-z0-9]* *="
_CODE_POINT = r"\\U(?P<point>[0-9A-F]{4})|\\W(?P<wide>00(?:0[0-9A-F]|10)[0-9A-F]{4})"
_UTF8_PAIRS = r"(?P<pairs>\\[C-Fc-f][0-9A-Fa-f](?:\\[89ABab][0-9A-Fa-f]){1,3}%s)"
_SLASH_ESCAPE = re.compile(
    rf"\\x(?P<byte>[0-9A-Fa-f]{{2}})|{_CODE_POINT}|{_UTF8_PAIRS % ''}|\\(?P<same>[/+])|."
)
_COMMA_ESCAPE = re.compile(
    rf"\\x(?P<byte>[0-9A-Fa-f]{{2}})|{_CODE_POINT}|{_UTF8_PAIRS % ('|' + chr(92) * 2 + '[0-7][0-9A-Fa-f]')}"
    r'|\\(?P<latin>[A-F][0-9A-F])|\\(?P<same>[ "#+,;<=>\\/])|.'
)
_PAIRED_QUOTES = re.compile(rb'(?<![A-Za-z0-9])"(?! )[^"]+(?<! )"')


def parse_slash(text: str) -> dn.Name:
    """A slash or plus starts a new part only where an attribute's name follows it."""
    _, *parts = _SLASH_TYPE.split("/" + text.removeprefix("/"))
    rdns: list[dn.Rdn] = []
    for separator, kind, value in zip(parts[::4], parts[1::4], parts[3::4], strict=True):
        _refuse_unknown_type(value, "/")
        joined = rdns.pop() if "+" in separator and rdns else ()
        rdns.append((*joined, dn.Attribute(dn.short_name(kind), _unescape(value, _SLASH_ESCAPE))))
    return tuple(rdns)


def parse_commas(text: str) -> dn.Name:
    """Return the parts in the order written, which may be the reverse of the certificate's."""
    rdns: list[dn.Rdn] = []
    position = 0
    while position < len(text):
        kind = _COMMA_TYPE.match(text, position)
        value = _COMMA_VALUE.match(text, kind.end()) if kind else None
        if not kind or not value:
            raise CredentialError(f"The subject has a part that is not of the form NAME=value. {UPLOAD}")
        stored = _bare_value(value[2]) if value[1] is None else _quoted_value(value[1])
        joined = rdns.pop() if kind[1] == "+" else ()
        rdns.append(tuple(sorted((*joined, dn.Attribute(dn.short_name(kind[2]), stored)), key=der.set_order)))
        position = value.end()
    return tuple(rdns)


def _quoted_value(text: str) -> bytes:
    """Windows doubles a quotation mark where OpenSSL puts a backslash before it."""
    return _unescape(re.sub(r'(\\.)|""', lambda match: match[1] or '"', text), _COMMA_ESCAPE)


def _bare_value(text: str) -> bytes:
    _refuse_unknown_type(text, ",")
    text = text.rstrip(" ") + (" " if text.rstrip(" ").endswith("\\") and text.endswith(" ") else "")
    if not re.fullmatch("#(?:0[cC]|1[2-6cCeE])(?:[0-9A-Fa-f]{2}){2,}", text):
        return _unescape(text, _COMMA_ESCAPE)
    # RFC 4514 gives an attribute that it has no name for, such as an e-mail address, as DER in hex.
    with parsing(f"A value given in hexadecimal is damaged. {UPLOAD}"):
        (string,) = der.elements(bytes.fromhex(text[1:]))
        return der.string_value(string)


def _refuse_unknown_type(value: str, separator: str) -> None:
    if re.search(_UNKNOWN_TYPE % separator, value):
        raise CredentialError(f"The subject has a part whose name is not a known one like O or CN. {UPLOAD}")


def _unescape(text: str, pattern: re.Pattern[str]) -> bytes:
    value = b"".join(map(_stored_bytes, pattern.finditer(text)))
    # A BMPString of Latin or Cyrillic letters is full of low bytes that are not controls.
    wide = len(value) % 2 == 0 and all(byte <= 4 for byte in value[::2])
    if dn.has_control(value.decode("utf-16-be" if wide else "utf-8", errors="replace")):
        raise CredentialError(der.CONTROL_CHARACTER)
    if b'"' in _PAIRED_QUOTES.sub(b"", value.replace(b"\0", b"")):
        raise CredentialError(f"The subject has a quotation mark without its partner. {UPLOAD}")
    return value


def _stored_bytes(match: re.Match[str]) -> bytes:
    if match.lastgroup is None:
        return match[0].encode()
    content = match[match.lastgroup]
    if match.lastgroup == "same":
        return content.encode()
    if match.lastgroup in ("byte", "pairs"):
        return bytes.fromhex(content.replace("\\", ""))
    return chr(int(content, 16)).encode(errors="replace")
