"""Certificate requests, and a person's ~/.globus folder. The private key is made there and stays there."""

import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

from accounts.formats.certificates import reader
from accounts.formats.credentials import text as texts
from accounts.formats.credentials.errors import CredentialError

KEY_FILE = "userkey.pem"
REQUEST_FILE = "usercert_request.pem"
CERTIFICATE_FILE = "usercert.pem"
SYSTEM_TRUST_FOLDER = Path("/etc/grid-security/certificates")

KEY_BITS = 3072
MIN_PASSPHRASE_LENGTH = 4  # OpenSSL's prompt takes nothing shorter.

_TRUST_FILE = re.compile(r"[0-9a-f]{8}\.(?:0|r0|signing_policy|crl_url)")


@dataclass(frozen=True)
class KeyAndRequest:
    key_pem: str = field(repr=False)
    request_pem: str


def make_request(passphrase: str | None = None) -> KeyAndRequest:
    """Make a new key and a request for it. The request's subject is a stand-in, since the CA chooses one."""
    encryption: serialization.KeySerializationEncryption = serialization.NoEncryption()
    if passphrase:
        if len(passphrase) < MIN_PASSPHRASE_LENGTH:
            raise CredentialError(f"The passphrase needs at least {MIN_PASSPHRASE_LENGTH} characters.")
        encryption = serialization.BestAvailableEncryption(passphrase.encode())
    key = rsa.generate_private_key(65537, KEY_BITS)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Grid Challenge participant")])
    request = x509.CertificateSigningRequestBuilder(name).sign(key, hashes.SHA256())
    return KeyAndRequest(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption).decode(),
        request.public_bytes(serialization.Encoding.PEM).decode(),
    )


def requested_key(data: bytes | str) -> rsa.RSAPublicKey | ec.EllipticCurvePublicKey:
    """Return the key of a request in PEM or DER, once its signature shows that the sender holds that key."""
    raw = texts.screen(data)
    text = texts.ascii_text(raw)
    bodies = [block.body for block in texts.blocks(text) if block.label.endswith("CERTIFICATE REQUEST")]
    if len(bodies) > 1:
        raise CredentialError("There is more than one request here. Give one.")
    with reader.parsing(f"This is not a whole certificate request. Give the file {REQUEST_FILE}."):
        request = x509.load_der_x509_csr(texts.from_base64(bodies[0] if bodies else text) or raw)
        key = request.public_key()
        if not (isinstance(key, rsa.RSAPublicKey) and 2048 <= key.key_size <= 8192) and not (
            isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in ("secp256r1", "secp384r1")
        ):
            raise CredentialError("The request's key must be RSA of 2048 to 8192 bits, P-256 or P-384.")
        if not request.is_signature_valid:
            raise CredentialError("The request's signature is wrong, or uses SHA-1. Make a new request.")
    return key


def start_request(folder: Path, passphrase: str | None = None) -> str:
    """Save a new key in `folder` and return its request, or return the request that is already waiting there.

    The key is saved before the portal is asked, so a failed call can simply be made again.
    """
    taken = [
        name
        for name in (CERTIFICATE_FILE, "usercred.p12", KEY_FILE, REQUEST_FILE)
        if _has_content(folder / name)
    ]
    if taken == [KEY_FILE, REQUEST_FILE]:
        return (folder / REQUEST_FILE).read_text(encoding="ascii", errors="replace")
    if taken:
        raise CredentialError(f"{folder / taken[0]} already exists. Move it away, or use another folder.")
    made = make_request(passphrase)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _create(folder / KEY_FILE, made.key_pem.encode(), 0o400)
    _create(folder / REQUEST_FILE, made.request_pem.encode(), 0o644)
    return made.request_pem


def install_certificate(
    folder: Path,
    certificate_pem: str,
    trust_files: Mapping[str, str],
    *,
    system_trust: Path = SYSTEM_TRUST_FOLDER,
) -> list[Path]:
    """Save the answer to `start_request` and the CA's files, and return the paths that are new."""
    found = reader.find_certificates(texts.screen(certificate_pem))
    if not _has_content(folder / REQUEST_FILE):
        raise CredentialError(f"There is no request in {folder} for this certificate to answer.")
    with reader.parsing():
        if not found or found[0].public_key() != requested_key((folder / REQUEST_FILE).read_bytes()):
            raise CredentialError(f"This certificate is not for the key in {folder}.")
    if not all(map(_TRUST_FILE.fullmatch, trust_files)):
        raise CredentialError("The CA's files have unexpected names, so nothing was saved.")

    trust = folder / "certificates"
    wanted = {trust / name: content.encode() for name, content in trust_files.items()}
    wanted[folder / CERTIFICATE_FILE] = reader.to_pem(found[0]).encode()
    for path, content in wanted.items():
        if _has_content(path) and path.suffix != ".r0" and path.read_bytes() != content:
            raise CredentialError(f"{path} already exists with other contents, so nothing was saved.")

    if trust_files and not trust.exists():
        trust.mkdir()
        # Globus reads only this folder once it exists, and would stop trusting the sites' own CAs.
        for path in sorted(system_trust.glob("*")):
            if path.name not in trust_files:
                (trust / path.name).symlink_to(path)
    new = [path for path in wanted if not _has_content(path)]
    for path in new:
        _create(path, wanted[path], 0o644)
    return new


def _has_content(path: Path) -> bool:
    """grid-cert-request leaves an empty usercert.pem to be filled in. A dangling link is somebody's file."""
    return path.stat().st_size > 0 if path.exists() else path.is_symlink()


def _create(path: Path, content: bytes, mode: int) -> None:
    """Make the file appear whole. Unlike a rename, a link fails if something got there first."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as scratch:
        scratch.write(content)
        scratch.flush()
        os.fchmod(scratch.fileno(), mode)
        os.fsync(scratch.fileno())
        if not _has_content(path):
            path.unlink(missing_ok=True)
        try:
            os.link(scratch.name, path)
        except FileExistsError:
            raise CredentialError(f"{path} already exists, and was left as it is.") from None
