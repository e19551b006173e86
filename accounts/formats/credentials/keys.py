"""Read SSH public keys as people paste or upload them."""

import re
import unicodedata
from dataclasses import dataclass, field

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from accounts.formats.credentials import text as texts
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.credentials.key_blobs import DAMAGED, PublicKey, from_blob, from_key, read_blob, type_at
from accounts.formats.credentials.wrappings import unwrap
from accounts.formats.messages import printable_line
from accounts.formats.patterns import POSSESSIVE_WORKAROUND

MAX_KEYS = 100
MAX_COMMENT_LENGTH = 200

_WHERE = "Give the contents of your .pub file, which start with something like 'ssh-ed25519 AAAA'."
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-") | dict.fromkeys("\u200c\u200d"))
_TYPE = (
    r"(?:(?:sk-)?(?:ssh-(?:rsa|dss|ed25519|ed448)|ecdsa-sha2-nistp\d{3})|rsa-sha2-(?:256|512))"
    r"(?:-cert-v01)?(?:@openssh\.com)?"
)
_LABEL_AT_END = re.compile(rf"({_TYPE})\\?$", re.IGNORECASE)
_LABELLED_KEY = re.compile(rf"{_TYPE}\s+[A-Za-z0-9+/]{{8}}", re.IGNORECASE)
_BLOB_START = re.compile(r"(?<![A-Za-z0-9+/])A(?=\s*A\s*A\s*A\s*[B-Q])")
_QUOTED = r'"(?:\\"|[^"])*+"'
_OPTION = (
    r"(?:(?:command|environment|expiry-time|from|permitlisten|permitopen|principals|tunnel)"
    rf'=(?:{_QUOTED}|[^\s,"]++)'
    r"|(?:no-)?(?:(?:agent|port|x11)-forwarding|pty|user-rc|touch-required|verify-required)"
    r"|cert-authority|restrict)"
)
_OPTIONS = re.compile(
    rf"[ \t]*{_OPTION}(?:,\s*(?:{_OPTION}|[\w-]+(?:={_QUOTED})?){POSSESSIVE_WORKAROUND})*+(?=\s)",
    re.IGNORECASE,
)
_KNOWN_HOST = re.compile(
    rf"\s*(?:@revoked\s|(?:\|1\|\S+|\[\S+\]:\d+|[\w,-]+\.[\w.,-]*\w(?<!\.pub))\s+{_TYPE}\s)"
)
_HEADER = re.compile(rf"([\w-]{{1,64}}): ?({_QUOTED}(?= +AAAA)|.*)")


@dataclass
class KeyReading:
    keys: list[PublicKey] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was repaired or left out, for the person to see before saving."""
    ambiguous: bool = False
    """Something was left out or inferred, so the person has to confirm these keys."""


def read_keys(data: bytes | str) -> KeyReading:
    """Return every valid key in `data`, in order and once each, or raise CredentialError if there is none."""
    raw = texts.screen(data)
    text = unicodedata.normalize("NFKC", unwrap(texts.ascii_text(raw))).translate(_DASHES)
    reader = _Reader()
    position = 0
    for block in texts.blocks(text):
        reader.read_lines(text[position : block.start])
        reader.read_block(block)
        position = block.end
    reader.read_lines(text[position:])
    if reader.reading.keys or reader.refusals:
        return reader.finish()
    return KeyReading([_from_der(texts.from_base64(text) or raw, _diagnose(text))])


class _Reader:
    def __init__(self) -> None:
        self.reading = KeyReading()
        self.refusals: list[str] = []

    def finish(self) -> KeyReading:
        if not self.reading.keys:
            raise CredentialError(" ".join(dict.fromkeys(self.refusals)))
        for refusal in self.refusals:
            self.note(f"Part of this was left out. {refusal}", ambiguous=True)
        return self.reading

    def note(self, note: str, *, ambiguous: bool = False) -> None:
        self.reading.ambiguous |= ambiguous
        if note not in self.reading.notes:
            self.reading.notes.append(note)

    def add(self, key: PublicKey) -> None:
        if all(key.line != other.line for other in self.reading.keys):
            self.reading.keys.append(key)

    def check_count(self) -> None:
        if len(self.reading.keys) + len(self.refusals) > MAX_KEYS:
            raise CredentialError(f"This holds more than {MAX_KEYS} keys. Give only your own.")

    def read_block(self, block: texts.Block) -> None:
        try:
            self.add(_from_block(block))
        except CredentialError as error:
            self.refusals.append(str(error))
        self.check_count()

    def read_lines(self, text: str) -> None:
        position = 0
        while position < len(text):
            try:
                position = self.read_line(text, position) + 1
            except CredentialError as error:
                self.refusals.append(str(error))
                position = _after_refused(text, position) + 1
            self.check_count()

    def read_line(self, text: str, start: int) -> int:
        """Read at most one key, as sshd would, and return where the last line that it used ends."""
        if text[start : _line_end(text, start)].lstrip().startswith("#"):
            return _line_end(text, start)
        # Options are stepped over, because a quoted command may itself contain a key.
        options = _OPTIONS.match(text, start)
        position = options.end() if options else start
        while options and text[position : position + 1].isspace():
            position += 1
        line = text[position : _line_end(text, position)]
        found = _find_blob(text, position, position + len(line))
        before = text[position:found] if found is not None else line
        prefix = text[start:position] + (before if re.search(_TYPE, line) else "")
        if "cert-authority" in re.sub(_QUOTED, "", prefix).lower():
            raise CredentialError(
                "The cert-authority option would let in everyone that this key signs for. Give your own key."
            )
        if _KNOWN_HOST.match(line):
            raise CredentialError(f"This is a server's key, from a known_hosts file. {_WHERE}")
        if options:
            self.note("The options before the key were dropped: sites get only the key itself.")
        if found is None:
            if _LABELLED_KEY.search(line) and re.search("[A-Za-z0-9+/]{30}", line):
                raise CredentialError(DAMAGED)
            return position + len(line)
        return self.read_key(text, found, before)

    def read_key(self, text: str, start: int, before: str) -> int:
        blob = read_blob(text, start)
        label = _LABEL_AT_END.search("".join(text[max(0, start - 200) : start].split()))
        if label and re.sub(r"rsa-sha2-\d+", "ssh-rsa", label[1].lower()) != blob.type:
            raise CredentialError(
                f"The key is of type {blob.type}, but is labelled as another. Copy it again, unedited."
            )
        end = _line_end(text, blob.end)
        comment = text[blob.end : end]
        if opening := re.search(rf"""(["'`“‘]){_TYPE}\s*$""", before[-100:]):
            comment = comment.partition({"“": "”", "‘": "’"}.get(opening[1], opening[1]))[0]
        following = text[end + 1 : _line_end(text, end + 1)].strip()
        if not comment.strip() and re.fullmatch(r"(?!sk-)[\w.-]+@[\w.-]+", following):
            comment = following
        second = _LABELLED_KEY.search(comment)
        self.add(from_blob(blob, _tidy_comment(comment[: second.start()] if second else comment)))
        if _LABELLED_KEY.search(text, blob.end, end):
            self.note(
                "Only the first key on a line counts. Put each key on a line of its own.", ambiguous=True
            )
        if not label:
            self.note(f"The type was missing. The key itself says that it is {blob.type}.", ambiguous=True)
        if blob.folded:
            self.note(
                "The key was joined from several pieces. Compare its fingerprint with 'ssh-keygen -lf FILE'."
            )
        return end


def _after_refused(text: str, start: int) -> int:
    """Skip a refused line together with its key, which mail may have folded onto the next lines."""
    options = _OPTIONS.match(text, start)
    position = options.end() if options else start
    folded = re.compile(rf"\s*{_TYPE}\s+|[^\n]{{0,300}}?{_TYPE}\s+(?=AAAA)").match(text, position)
    return _line_end(text, folded.end() if folded else position)


def _find_blob(text: str, start: int, end: int) -> int | None:
    starts = (match.start() for match in _BLOB_START.finditer(text, start, min(end + 16, len(text))))
    return next((position for position in starts if position < end and type_at(text, position)), None)


def _from_block(block: texts.Block) -> PublicKey:
    if block.label == "SSH2 PUBLIC KEY":
        body = block.body.replace("\\\n", "")
        headers = {name.lower(): value for name, value in _HEADER.findall(body)}
        body = _HEADER.sub("", body).strip()
        # Mail may have folded a long header without the backslash.
        blob = read_blob(body, _find_blob(body, 0, len(body)) or 0)
        return from_blob(blob, _tidy_comment(headers.get("comment", "").strip().strip('"')))
    if block.label in ("PUBLIC KEY", "RSA PUBLIC KEY"):
        return _from_der(texts.from_base64(block.body) or b"", DAMAGED)
    if "PGP" in block.label:
        raise CredentialError(f"This is a PGP block, not an SSH key. {_WHERE}")
    if "CERTIFICATE" in block.label:
        raise CredentialError(f"This is an X.509 certificate or request, not an SSH key. {_WHERE}")
    raise CredentialError(f"This block is not an SSH public key. {_WHERE}")


def _from_der(der: bytes, refusal: str) -> PublicKey:
    try:
        key = serialization.load_der_public_key(der)
    except (ValueError, UnsupportedAlgorithm):
        raise CredentialError(refusal) from None
    return from_key(key, "")


def _diagnose(text: str) -> str:
    if re.search(r"SHA256:[A-Za-z0-9+/]{20}|(?:[0-9a-f]{2}:){15}|\[SHA256\]", text):
        return f"This is a key's fingerprint, from which the key can't be recovered. {_WHERE}"
    if re.search(_TYPE, text):
        return DAMAGED
    if re.search(r"\.pub\b|\.ppk\b|\bid_[a-z]", text):
        return f"This is the name of a file, not what is in it. {_WHERE}"
    return f"No SSH public key was found. {_WHERE}"


def _tidy_comment(comment: str) -> str:
    return printable_line(comment)[:MAX_COMMENT_LENGTH].rstrip()


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end
