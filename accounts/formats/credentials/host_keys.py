"""The SSH host keys that are trusted for a name: lines of `TYPE BASE64` or `@cert-authority TYPE BASE64`."""

import base64
import fnmatch
import hashlib
import re
import time
from datetime import UTC, datetime

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from accounts.errors import Refused

AUTHORITY = "@cert-authority "
CERTIFICATE_SUFFIX = "-cert-v01@openssh.com"
MIN_RSA_BITS = 2048
_KEY = re.compile(r"(?:^|\s)(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(?:256|384|521))\s+([A-Za-z0-9+/=]+)")
_OPENSSH = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH


class BadCertificate(Exception):
    """The message says why, as the end of a sentence about the certificate."""


class OutOfDate(BadCertificate):
    """Only its dates are wrong, so the host is the right one."""


def lines(trusted: str) -> list[str]:
    return [line.strip() for line in trusted.splitlines() if line.strip()]


def key_of(line: str) -> str:
    return " ".join(line.removeprefix(AUTHORITY).split()[:2])


def keys(trusted: str) -> list[str]:
    return [key_of(line) for line in lines(trusted) if not line.startswith(AUTHORITY)]


def authorities(trusted: str) -> list[str]:
    return [key_of(line) for line in lines(trusted) if line.startswith(AUTHORITY)]


def are_of_several_machines(trusted: str) -> bool:
    """One machine has at most one host key of each type."""
    return len({key.split()[0] for key in keys(trusted)}) < len(keys(trusted))


def fingerprint(line: str) -> str:
    digest = hashlib.sha256(base64.b64decode(key_of(line).split()[1])).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"


def read(text: str) -> list[str]:
    """Read what an administrator sends: `.pub` files, or lines of known_hosts. Host patterns are dropped."""
    found = []
    for number, line in enumerate(map(str.strip, text.lstrip("\ufeff").splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if line.startswith("@") and line.split()[0] != AUTHORITY.strip():
            raise Refused(f"Line {number} has a marker other than @cert-authority.")
        match = _KEY.search(line)
        try:
            key = serialization.load_ssh_public_key(" ".join(match.groups()).encode() if match else b"")
        except (ValueError, UnsupportedAlgorithm, NotImplementedError):
            raise Refused(f"Line {number} is not a whole Ed25519, ECDSA or RSA public key.") from None
        if isinstance(key, rsa.RSAPublicKey) and key.key_size < MIN_RSA_BITS:
            raise Refused(f"The RSA key on line {number} has fewer than {MIN_RSA_BITS} bits.")
        found.append(AUTHORITY * line.startswith("@") + key.public_bytes(*_OPENSSH).decode())
    if not found:
        raise Refused("Give a public key, such as 'ssh-ed25519 AAAA...', or an @cert-authority line.")
    return list(dict.fromkeys(found))


def check(certificate: str, host: str, trusted: list[str] | None = None) -> str:
    """Return the key of the authority that vouches for `host`, or raise. None trusts any authority."""
    try:
        found = serialization.load_ssh_public_identity(certificate.encode())
        if not isinstance(found, serialization.SSHCertificate):
            raise BadCertificate("is not a certificate")
        found.verify_cert_signature()
    except (ValueError, UnsupportedAlgorithm, NotImplementedError, InvalidSignature):
        raise BadCertificate("is damaged or forged") from None
    authority = found.signature_key()
    signer = authority.public_bytes(*_OPENSSH).decode()
    if trusted is not None and signer not in trusted:
        raise BadCertificate("is from another authority")
    if isinstance(authority, rsa.RSAPublicKey):
        # The library accepts SHA-1, and doesn't say which hash was used. Its name precedes the signature.
        before = base64.b64decode(certificate.split()[1])[: -4 - (authority.key_size + 7) // 8]
        if not before.endswith((b"rsa-sha2-256", b"rsa-sha2-512")):
            raise BadCertificate("is signed with SHA-1")
    if found.type != serialization.SSHCertificateType.HOST or found.critical_options:
        raise BadCertificate("is not a plain host certificate")
    patterns = (name.decode(errors="replace").lower().replace("[", "[[]") for name in found.valid_principals)
    if not any(fnmatch.fnmatchcase(host.lower(), pattern) for pattern in patterns):
        raise BadCertificate(f"doesn't name {host}")
    if time.time() >= found.valid_before:
        raise OutOfDate(f"expired on {datetime.fromtimestamp(found.valid_before, UTC):%Y-%m-%d %H:%M %Z}")
    if time.time() < found.valid_after:
        raise OutOfDate("is not valid yet")
    return signer
