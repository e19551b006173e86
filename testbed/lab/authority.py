"""A throwaway certificate authority, for the lab's gatekeepers and their users."""

import fcntl
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from testbed.lab.model import SYSTEM_PATH, LabError

ORGANISATION = "Grid Challenge Lab"
NAMESPACE = f"/O={ORGANISATION}"
NAME = "Lab CA"
LIFETIME_DAYS = 3650
SIGNING_POLICY = f"""\
access_id_CA X509 '{NAMESPACE}/CN={NAME}'
pos_rights globus CA:sign
cond_subjects globus '"{NAMESPACE}/*"'
"""


@dataclass(frozen=True)
class Credential:
    subject: str
    """The string that a gatekeeper on this machine looks up."""
    certificate_pem: bytes
    key_pem: bytes


class Authority:
    def __init__(self, folder: Path) -> None:
        """Open the authority kept in `folder`, creating it if need be."""
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / "ca.pem").open("a+b") as store:
            fcntl.flock(store, fcntl.LOCK_EX)
            store.seek(0)
            if not (pem := store.read()):
                store.write(pem := _new_authority())
        key = serialization.load_pem_private_key(pem, password=None)
        assert isinstance(key, rsa.RSAPrivateKey)
        self._key = key
        self._certificate = x509.load_pem_x509_certificate(pem)
        self.certificate_pem = self._certificate.public_bytes(serialization.Encoding.PEM)

    def issue(self, common_name: str, *, days: float = 365, host: bool = False) -> Credential:
        """Certify `/O=Grid Challenge Lab/CN=<common_name>`. Negative `days` give one that has expired."""
        key = _new_key()
        purposes = [ExtendedKeyUsageOID.CLIENT_AUTH, *([ExtendedKeyUsageOID.SERVER_AUTH] if host else [])]
        builder = _builder(common_name, key, days, is_authority=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        if host:
            builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(common_name)]), False)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = builder.add_extension(issuer, critical=False).sign(self._key, hashes.SHA256())
        pem = certificate.public_bytes(serialization.Encoding.PEM)
        subject = _openssl_x509(pem, "-subject", "-nameopt", "compat").removeprefix("subject=")
        return Credential(subject, pem, _key_pem(key))

    def equip_host(self, grid_security: Path, host_name: str) -> None:
        """Write a gatekeeper's /etc/grid-security."""
        credential = self.issue(host_name, days=LIFETIME_DAYS, host=True)
        trusted = grid_security / "certificates" / _openssl_x509(self.certificate_pem, "-hash")
        trusted.parent.mkdir(parents=True)
        trusted.with_suffix(".0").write_bytes(self.certificate_pem)
        trusted.with_suffix(".signing_policy").write_text(SIGNING_POLICY)
        (grid_security / "hostcert.pem").write_bytes(credential.certificate_pem)
        (grid_security / "hostkey.pem").write_bytes(credential.key_pem)


def _new_authority() -> bytes:
    key = _new_key()
    certificate = _builder(NAME, key, LIFETIME_DAYS, is_authority=True).sign(key, hashes.SHA256())
    return certificate.public_bytes(serialization.Encoding.PEM) + _key_pem(key)


def _new_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def _key_pem(key: rsa.RSAPrivateKey) -> bytes:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())


def _name(common_name: str) -> x509.Name:
    try:
        parts = {NameOID.ORGANIZATION_NAME: ORGANISATION, NameOID.COMMON_NAME: common_name}
        return x509.Name([x509.NameAttribute(kind, value) for kind, value in parts.items()])
    except ValueError as error:
        raise LabError(f"{common_name!r} can't be a certificate's common name: {error}") from error


def _builder(
    common_name: str, key: rsa.RSAPrivateKey, days: float, is_authority: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    end = now + timedelta(days=days)
    usage = x509.KeyUsage(
        digital_signature=not is_authority,
        key_encipherment=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(_name(common_name))
        .issuer_name(_name(NAME))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(min(now, end) - timedelta(hours=1))
        .not_valid_after(end)
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _openssl_x509(pem: bytes, *options: str) -> str:
    """Globus uses the system's OpenSSL, so that program spells the subject."""
    command = ["openssl", "x509", "-noout", *options]
    try:
        output = subprocess.check_output(command, input=pem, env={"PATH": SYSTEM_PATH}, timeout=60)
    except FileNotFoundError as error:
        raise LabError("The lab's certificates need the package openssl.") from error
    return output.decode().removesuffix("\n")
