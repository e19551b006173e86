"""Recognise a private key, in any wrapping, without parsing it."""

import base64
import re
import unicodedata

from accounts.formats.credentials.errors import PrivateKeyError

ADVICE = (
    "This holds a private key, which must stay on your own computer. It was not saved. "
    "Give only the public part: for SSH, the file whose name ends in .pub (in PuTTYgen, the text in the top "
    "box); for a certificate, usercert.pem alone. To get that from a .p12 or .pfx file, run "
    "'openssl pkcs12 -in FILE -clcerts -nokeys -out usercert.pem'. "
    "If you have sent the private key to anyone, make a new one."
)

# Matched after white space and mail quoting are removed. Case matters: a comment may say "my private key".
_MARKERS = re.compile(
    rb"(?:BEGIN|END)[A-Z0-9]{0,20}PRIVATEKEY | PRIVATEKEY(?:BLOCK)?-- | SSHPRIVATEKEYFILE | AGE-SECRET-KEY-"
    rb"| PuTTY-User-Key-File | Private-(?:Lines|MAC): | Proc-Type:4,ENCRYPTED | DEK-Info:"
    rb"| Private-Key:(?:\(|priv:) | privateExponent: | <InverseQ | \"d\":\"[\w-]{40}",
    re.VERBOSE,
)

_LENGTH = rb"(?:[\x00-\x80]|\x81.|\x82..|\x83...)"
_SEQUENCE = rb"\x30" + _LENGTH
_PKCS = rb"\x2a\x86\x48\x86\xf7\x0d\x01"
_STRUCTURES = re.compile(
    b"|".join(
        [
            rb"openssh-key-v1\x00",
            rb"PRIVATE KEY-----",  # A whole PEM file in base64, as secret stores keep it
            rb"\x3f\x6f\xf9\xeb\x00\x00",  # ssh.com
            rb"(?:\xfe\xed\xfe\xed|\xce\xce\xce\xce)\x00\x00\x00[\x01\x02]",  # Java key stores
            rb"\x07\x02\x00\x00....RSA2",  # Microsoft key blobs
            _SEQUENCE + rb"\x02\x01\x00\x02(?:\x41\x00|\x81.\x00|\x82[\x01-\x08])",  # PKCS#1 and DSA
            _SEQUENCE + rb"\x02\x01\x01\x04[\x18\x1c\x20\x30\x40\x41\x42]",  # SEC 1
            _SEQUENCE + rb"\x02\x01\x00" + _SEQUENCE + rb"\x06[\x03-\x0b][\x2a\x2b\x60]",  # PKCS#8
            rb"\x02\x01\x01\x30\x05\x06\x03\x2b\x65.\x04",  # PKCS#8 version 2
            _SEQUENCE + rb"\x06[\x09\x0a]" + _PKCS + rb"(?:\x05|\x0c\x01)",  # password-based encryption
            rb"\x02\x01\x03" + _SEQUENCE + rb"\x06\x09" + _PKCS + rb"\x07\x01",  # PKCS#12
            # The secret half of an OpenSSH file repeats a check number, and survives losing the first lines.
            rb"(?P<check>[^\x00]...)(?P=check)\x00\x00\x00.(?:ssh|ecdsa|sk)-",
        ]
    ),
    re.DOTALL,
)


def refuse_private_key(raw: bytes) -> None:
    if holds_private_key(raw):
        raise PrivateKeyError(ADVICE)


def holds_private_key(raw: bytes) -> bool:
    """Whether there is a private key anywhere in `raw`."""
    # Dropping NULs reads UTF-16 and UTF-32 of either byte order, even when appended to another file.
    text = unicodedata.normalize("NFKC", raw.replace(b"\0", b"").decode(errors="ignore"))
    squeezed = re.sub(rb"\\[nr]|[\s>|]", b"", text.encode("ascii", errors="ignore"))
    return bool(_MARKERS.search(squeezed)) or any(map(_STRUCTURES.search, [raw, *_base64_readings(squeezed)]))


def _base64_readings(squeezed: bytes) -> list[bytes]:
    """Decode at every alignment, since words before a headerless key shift it."""
    letters = re.sub(rb"[^A-Za-z0-9+/]", b"", squeezed)
    shifted = (letters[offset:] for offset in range(4))
    return [base64.b64decode(part[: len(part) // 4 * 4]) for part in shifted]
