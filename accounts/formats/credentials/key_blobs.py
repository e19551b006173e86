"""The base64 part of an SSH public key: where it ends, and whether the key in it is valid."""

import base64
import hashlib
import re
from dataclasses import dataclass

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from accounts.formats.credentials.errors import CredentialError

MIN_RSA_BITS = 2048
MAX_RSA_BITS = 16384  # OpenSSH's own limit

MAKE_A_KEY = "Make a new key with 'ssh-keygen -t ed25519'."
DAMAGED = "The key is cut short or damaged. Copy all of it again, or upload the .pub file."

# How many length-prefixed fields follow the type's name.
_FIELDS = {
    "ssh-ed25519": 1,
    "ssh-rsa": 2,
    "ecdsa-sha2-nistp256": 2,
    "ecdsa-sha2-nistp384": 2,
    "ecdsa-sha2-nistp521": 2,
    "sk-ssh-ed25519@openssh.com": 2,
    "sk-ecdsa-sha2-nistp256@openssh.com": 3,
}
_MAX_LETTERS = 3000  # A little over the longest RSA key.
_LETTERS = re.compile(r"[A-Za-z0-9+/]+")
# Where a long line was folded: white space, perhaps after a shell's backslash or quoted-printable's `=`.
_FOLD = re.compile(r"(?:[\\=](?=\n))?\s+")
_PADDING = re.compile(r"(?:\s{0,9}=(?:3D)?){0,2}")
_WORD = re.compile(r"[A-Za-z][a-z]{2,}[0-9]*")
# 'cat' of a file with no final newline runs straight into the next prompt.
_PROMPT = re.compile(r"[\w.-]{1,32}@[\w.-]{1,64}[: ][^\n]{0,200}[$%#] *$", re.MULTILINE)


@dataclass(frozen=True)
class PublicKey:
    line: str
    """'type base64', rebuilt from the key itself. Nothing else may reach a site."""
    type: str
    bits: int
    fingerprint: str
    """As 'ssh-keygen -l' prints it."""
    comment: str


@dataclass(frozen=True)
class Blob:
    type: str
    data: bytes
    end: int
    folded: bool


def type_at(text: str, start: int) -> str | None:
    """Return the key type that the base64 at `start` names, if it is the start of an SSH key."""
    data = _decode("".join(piece[0] for piece in _pieces(text, start, 96)))
    length = int.from_bytes(data[:4])
    name = data[4 : 4 + length]
    named = len(name) == length and re.fullmatch(rb"[a-z][a-z0-9]+-[\w@.-]+", name)
    return name.decode() if named else None


def read_blob(text: str, start: int) -> Blob:
    """Take the key that starts at `start`. Its length fields say where it ends, even across folded lines."""
    key_type = type_at(text, start)
    if key_type is None:
        raise CredentialError(DAMAGED)
    _check_type(key_type)
    pieces = _pieces(text, start, _MAX_LETTERS)
    data = _decode("".join(piece[0] for piece in pieces))
    size = 0
    for _ in range(1 + _FIELDS[key_type]):
        size += 4 + int.from_bytes(data[size : size + 4])
    if size > len(data):
        raise CredentialError(DAMAGED)

    missing = -(-size * 4 // 3)
    for last in pieces:
        if missing <= len(last[0]):
            break
        missing -= len(last[0])
    end, folded = last.start() + missing, last is not pieces[0]
    if folded and _may_be_comment(text, last):
        raise CredentialError(DAMAGED)
    if size % 3 and (padding := _PADDING.match(text, end)) and padding[0]:
        end = padding.end()
    elif re.match(r"[\w+/@=]", text[end : end + 1]) and not _PROMPT.match(text, end):
        raise CredentialError(DAMAGED)
    return Blob(key_type, data[:size], end, folded)


def from_blob(blob: Blob, comment: str) -> PublicKey:
    try:
        key = serialization.load_ssh_public_key(blob.type.encode() + b" " + base64.b64encode(blob.data))
    except (ValueError, UnsupportedAlgorithm, NotImplementedError):
        raise CredentialError(DAMAGED) from None
    if not blob.type.startswith("sk-"):
        return from_key(key, comment)
    # cryptography drops a security key's application string, the last field, which is part of its identity.
    application = blob.data[4 + len(blob.type) + (36 if "ed25519" in blob.type else 81) + 4 :]
    if b"\0" in application:
        raise CredentialError(DAMAGED)
    return _describe(blob.type, blob.data, 256, comment)


def from_key(key: PublicKeyTypes | serialization.SSHPublicKeyTypes, comment: str) -> PublicKey:
    """Encode afresh, so that one key has one fingerprint however its numbers were padded."""
    bits = key.key_size if isinstance(key, rsa.RSAPublicKey | ec.EllipticCurvePublicKey) else 256
    if isinstance(key, rsa.RSAPublicKey):
        if not MIN_RSA_BITS <= bits <= MAX_RSA_BITS:
            allowed = f"{MIN_RSA_BITS} to {MAX_RSA_BITS}"
            raise CredentialError(f"This RSA key has {bits} bits, and sites need {allowed}. {MAKE_A_KEY}")
        if key.public_numbers().n % 2 == 0:
            raise CredentialError(DAMAGED)
    try:
        line = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    except (ValueError, UnsupportedAlgorithm):
        raise CredentialError(f"OpenSSH can't use this type of key. {MAKE_A_KEY}") from None
    key_type, letters = line.decode().split()
    _check_type(key_type)
    return _describe(key_type, base64.b64decode(letters), bits, comment)


def _check_type(key_type: str) -> None:
    if "-cert-" in key_type:
        raise CredentialError(
            "This is an OpenSSH certificate, not a plain key. Give the .pub file without '-cert' in its name."
        )
    if key_type == "ssh-dss":
        raise CredentialError(f"DSA keys are obsolete, and sites refuse them. {MAKE_A_KEY}")
    if key_type not in _FIELDS:
        raise CredentialError(
            f"The portal doesn't take keys of type {key_type} yet, since most sites don't. {MAKE_A_KEY}"
        )


def _describe(key_type: str, data: bytes, bits: int, comment: str) -> PublicKey:
    digest = base64.b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    line = f"{key_type} {base64.b64encode(data).decode()}"
    return PublicKey(line, key_type, bits, f"SHA256:{digest}", comment)


def _may_be_comment(text: str, last: re.Match[str]) -> bool:
    """A key that lost its last five letters must not be completed by the comment 'alice'."""
    rest = text[last.end() : last.end() + 200].partition("\n")[0]
    return bool(_WORD.fullmatch(last[0])) and "@" not in rest and not rest.startswith("=")


def _pieces(text: str, position: int, wanted: int) -> list[re.Match[str]]:
    pieces = []
    while wanted > 0 and (piece := _LETTERS.match(text, position, position + wanted)):
        pieces.append(piece)
        wanted -= len(piece[0])
        if not (fold := _FOLD.match(text, piece.end())):
            break
        position = fold.end()
    return pieces


def _decode(letters: str) -> bytes:
    return base64.b64decode((letters[:-1] if len(letters) % 4 == 1 else letters) + "==")
