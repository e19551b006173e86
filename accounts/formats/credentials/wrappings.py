"""Get the text out of what mail, chat, word processors and web services wrap around it."""

import html
import json
import re
from collections.abc import Iterator

from accounts.formats.credentials import text as texts
from accounts.formats.credentials.private import refuse_private_key
from accounts.formats.patterns import POSSESSIVE_WORKAROUND

_ADDRESS = r"[\w.+'-]{1,64}+@[\w.-]{1,255}+"
# The forms in which Slack, Markdown and Outlook turn an address into a link.
_MAIL_LINK = re.compile(
    rf"<mailto:{_ADDRESS}\|({_ADDRESS})>|\[({_ADDRESS})\]\(mailto:{_ADDRESS}\)|(?<=\w) ?<mailto:{_ADDRESS}>"
)
_BOLD = re.compile(r"(?<!\S)\*\*([^*\n]++)\*\*(?!\S)")
_HTML_BREAK = re.compile(r"</?(?:br|p|div|pre|li|tr|td|html|body)(?: [^<>]*+)?/?>")
_HTML_INLINE = re.compile(r"</?(?:a|b|i|span|font|code|tt|strong|em|wbr)(?: [^<>]*+)?/?>")
_HTML_ENTITY = re.compile(r"&(?:nbsp|#[0-9]{2,5}|#x[0-9A-Fa-f]{2,4});")
_RTF_TABLE = re.compile(
    r"\{\\(?:\*|fonttbl|colortbl|stylesheet|info)(?:[^{}]|\{[^{}]*+\}" + POSSESSIVE_WORKAROUND + r")*+\}"
)
_RTF_TOKEN = re.compile(
    r"\\'(?P<byte>[0-9a-f]{2})|\\(?P<same>[\\{}\n])|\\(?P<word>[a-z]++)(?P<number>-?[0-9]{1,9})? ?|[{}\n]"
)


def unwrap(text: str) -> str:
    """Return the plain text. A private key that the wrapping hid is refused."""
    plain = _from_json(text) or (_from_rtf(text) if text.startswith("{\\rtf") else _from_html(text))
    plain = _BOLD.sub(r"\1", without_mail_links(plain))
    if plain == text:
        return text
    raw = plain.encode(errors="replace")  # JSON and RTF can spell half of a surrogate pair.
    refuse_private_key(raw)
    return texts.tidy(raw.decode())


def without_mail_links(text: str) -> str:
    return _MAIL_LINK.sub(lambda link: link[1] or link[2] or "", text)


def _from_json(text: str) -> str:
    # A subject in plain quotes may be valid JSON too, but its backslashes are its own.
    if not re.match(r'\s*(?:[{\[]|"(?:\\/|ssh-|ecdsa-|sk-|-----))', text):
        return ""
    try:
        return "\n\n".join(_labelled_strings(json.loads(text), ""))
    except (ValueError, RecursionError):
        return ""


def _labelled_strings(value: object, label: str) -> Iterator[str]:
    if isinstance(value, str):
        # A key's line has to start with its options, if it has any.
        yield f"{label}: {value}" if re.search("issuer|subject|identity", label, re.IGNORECASE) else value
    elif isinstance(value, list):
        for item in value:
            yield from _labelled_strings(item, label)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _labelled_strings(item, name[:40])
            yield "--"  # So that the next field isn't taken for the rest of this one.


def _from_html(text: str) -> str:
    if not (_HTML_BREAK.search(text) or _HTML_ENTITY.search(text)):
        return text
    return html.unescape(_HTML_INLINE.sub("", _HTML_BREAK.sub("\n", text)))


def _from_rtf(text: str) -> str:
    """Strip RTF, which TextEdit and WordPad save by default."""

    def plain(token: re.Match[str]) -> str:
        if token["byte"]:
            # A byte is decoded only for Windows-1252, where it is sure to be a whole letter.
            western = "\\ansicpg1252" in text[:100] and "\\u" not in text[token.start() - 7 : token.start()]
            return bytes.fromhex(token["byte"]).decode("cp1252", "replace") if western else "\ufffd"
        if token["word"] == "u" and token["number"]:
            return chr(int(token["number"]) % 0x10000)
        return token["same"] or ("\n" if token["word"] in ("par", "line") else "")

    text = _RTF_TABLE.sub("", text).rstrip("\0\n")
    return _RTF_TOKEN.sub(plain, text)
