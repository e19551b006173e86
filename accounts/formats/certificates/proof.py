"""Proof that a person holds a certificate's key: the certificate alone is public and proves nothing.

The caller stores a challenge for one person, lets it expire, and accepts it once.
"""

import contextlib
import re
import secrets
from base64 import b64encode
from collections.abc import Sequence
from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from accounts.formats.certificates import reader
from accounts.formats.certificates.subjects import Subject, subject_from_certificate
from accounts.formats.certificates.trust import TrustedCA, verify_chain
from accounts.formats.credentials import text as texts
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.credentials.key_blobs import MIN_RSA_BITS

MAX_CERTIFICATES = 10

_UNSAFE = r"[^A-Za-z0-9@._-]"
_CHALLENGE = re.compile(r"gridchallenge-proof-v1:[A-Za-z0-9@._-]{0,254}:[0-9a-f]{32}")
_KEY_TYPES = f"Only RSA keys of at least {MIN_RSA_BITS} bits and elliptic-curve (ECDSA) keys can be proven."


class PassphraseError(CredentialError):
    """The key's passphrase is missing or wrong."""


def new_challenge(email: str) -> str:
    """A challenge names the account that gets the subject, so that nobody signs for someone else."""
    return f"gridchallenge-proof-v1:{re.sub(_UNSAFE, '_', email)[:254]}:{secrets.token_hex(16)}"


def openssl_command(challenge: str) -> str:
    """Return a command line that prints the signature, for a person who has only OpenSSL and a shell."""
    _check_challenge(challenge)
    return f"echo {challenge} | openssl dgst -sha256 -sign ~/.globus/userkey.pem | openssl base64"


def sign_challenge(challenge: str, key_file: bytes, passphrase: str | None = None) -> str:
    """Sign on the person's own machine, with a key in PEM or PKCS#12, and return base64."""
    # Signing whatever a server sent could hand it a proxy certificate.
    _check_challenge(challenge)
    key = _load_key(key_file, passphrase.encode() if passphrase else None)
    message = f"{challenge}\n".encode()
    if isinstance(key, rsa.RSAPrivateKey):
        return b64encode(key.sign(message, padding.PKCS1v15(), hashes.SHA256())).decode()
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return b64encode(key.sign(message, ec.ECDSA(hashes.SHA256()))).decode()
    raise CredentialError(_KEY_TYPES)


def public_part(certificate_file: bytes, passphrase: str | None = None) -> str:
    """Return only the certificates of a file that may hold the key too, in PEM."""
    if b"-----BEGIN" not in certificate_file:
        with contextlib.suppress(ValueError, UnsupportedAlgorithm):  # Not PKCS#12.
            password = passphrase.encode() if passphrase else None
            _, own, others = pkcs12.load_key_and_certificates(certificate_file, password)
            return "".join(map(reader.to_pem, [own, *others] if own else others))
    found = reader.find_certificates(certificate_file)
    if not found:
        raise CredentialError("This file holds no certificate. It is usually ~/.globus/usercert.pem.")
    return "".join(map(reader.to_pem, found))


def verify_proof(
    challenge: str, certificate: bytes | str, signature: bytes | str, trusted: Sequence[TrustedCA]
) -> Subject:
    """Return the proven subject, or raise CredentialError. `certificate` may include intermediate CAs."""
    _check_challenge(challenge)
    now = datetime.now(UTC)
    signatures = _read_signatures(texts.screen(signature))
    found = reader.find_certificates(texts.screen(certificate))
    own = [c for c in found if not reader.is_ca(c) and not reader.is_proxy(c)]
    if not own or len(found) > MAX_CERTIFICATES:
        raise CredentialError("Give your own certificate (usercert.pem), not a subject, a proxy or a CA's.")
    with reader.parsing():
        signers = [c for c in own if any(_verifies(c, signed, challenge) for signed in signatures)]
        if not signers:
            raise CredentialError(
                "The signature does not match. Sign this very challenge with this certificate's key, "
                "and copy all of the output."
            )
        leaf = max(signers, key=lambda signer: signer.not_valid_after_utc)
        if problem := reader.why_invalid(leaf, now):
            raise CredentialError(f"The certificate {problem}.")
        verify_chain(leaf, [c for c in found if reader.is_ca(c)], trusted, now)
    return subject_from_certificate(leaf)


def _check_challenge(challenge: str) -> None:
    if not _CHALLENGE.fullmatch(challenge):
        raise CredentialError("This is not a Grid Challenge proof challenge.")


def _load_key(key_file: bytes, password: bytes | None) -> object:
    pem = b"-----BEGIN" in key_file
    if pem and b"PRIVATE KEY" not in key_file:
        raise CredentialError("This file holds no private key. It is usually ~/.globus/userkey.pem.")
    locked = not pem or b"ENCRYPTED" in key_file
    try:
        if pem:
            return serialization.load_pem_private_key(key_file, password if locked else None)
        return pkcs12.load_key_and_certificates(key_file, password)[0]
    except (TypeError, ValueError, UnsupportedAlgorithm):
        if locked and (pem or key_file.startswith(b"\x30")):
            raise PassphraseError("The key's passphrase is missing or wrong.") from None
        raise CredentialError("The key can't be read. Give it as PEM or PKCS#12.") from None


def _read_signatures(raw: bytes) -> list[bytes]:
    """Take the bytes as they are, or base64 with a terminal's prompts around it."""
    lines = [line.strip() for line in texts.ascii_text(raw).split("\n")]
    letters = "".join(line for line in lines if re.fullmatch(r"[A-Za-z0-9+/= ]+", line))
    return [raw, *filter(None, [texts.from_base64(letters)])]


def _verifies(certificate: x509.Certificate, signature: bytes, challenge: str) -> bool:
    key = certificate.public_key()
    # Each shell's echo ends the line in its own way.
    for ending in ("\n", "", "\r\n", " \r\n"):
        message = (challenge + ending).encode()
        try:
            if isinstance(key, rsa.RSAPublicKey) and key.key_size >= MIN_RSA_BITS:
                key.verify(signature, message, padding.PKCS1v15(), hashes.SHA256())
            elif isinstance(key, ec.EllipticCurvePublicKey):
                key.verify(signature, message, ec.ECDSA(hashes.SHA256()))
            else:
                raise CredentialError(_KEY_TYPES)
        except InvalidSignature:
            continue
        return True
    return False
