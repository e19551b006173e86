"""An event's own CA, for people who have no certificate."""

import gzip
import hashlib
import io
import re
import secrets
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from anyascii import anyascii
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from accounts.formats.certificates import der, dn, reader
from accounts.formats.certificates.requests import KEY_BITS, requested_key
from accounts.formats.certificates.subjects import Subject, subject_from_certificate
from accounts.formats.credentials.errors import CredentialError

# A site whose clock is a little behind would otherwise refuse a new certificate or CRL.
BACKDATING = timedelta(minutes=10)
_MAX_VALUE_LENGTH = 64  # RFC 5280's bound for CN and OU


@dataclass(frozen=True)
class Authority:
    """A CA's certificate and key. The key must be stored as a secret."""

    certificate_pem: str
    key_pem: str = field(repr=False)

    @property
    def certificate(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.certificate_pem.encode())

    @property
    def dn(self) -> str:
        return dn.spell(reader.subject_of(self.certificate))

    @property
    def namespace(self) -> str:
        """The pattern that covers every subject this CA signs. Such a subject must never be just claimed."""
        return self.dn.rpartition("/")[0] + "/*"

    def private_key(self) -> rsa.RSAPrivateKey:
        # The key was made here, and checking it again costs far more than signing.
        key = serialization.load_pem_private_key(
            self.key_pem.encode(), None, unsafe_skip_rsa_key_validation=True
        )
        assert isinstance(key, rsa.RSAPrivateKey)
        return key


@dataclass(frozen=True)
class Issued:
    subject: Subject
    """With the certificate in `certificate_pem`."""
    serial: str
    """In hexadecimal, because it is too large for an integer column."""


def create_authority(event_name: str, not_after: datetime) -> Authority:
    """Make a CA. A random tag in its namespace distinguishes two events with the same name."""
    now = datetime.now(UTC)
    if not_after <= now:
        raise CredentialError("The CA's end date has already passed.")
    name = x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "Grid Challenge"),
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, _value(event_name, secrets.token_hex(6))),
            x509.NameAttribute(NameOID.COMMON_NAME, "Event CA"),
        ]
    )
    key = rsa.generate_private_key(65537, KEY_BITS)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - BACKDATING)
        .not_valid_after(not_after)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(_key_usage("key_cert_sign", "crl_sign"), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Authority(reader.to_pem(certificate), pem.decode())


def sign_request(
    authority: Authority, request: bytes | str, *, name: str, account: str, not_after: datetime
) -> Issued:
    """Certify a request's key as 'NAMESPACE/OU=People/CN=name account'. Nothing else of the request is used.

    `account` must belong to this person alone: it distinguishes two people with the same name.
    """
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,31}", account):
        raise ValueError("account must be a Unix account name in lower case")
    key, ca, ca_key = requested_key(request), authority.certificate, authority.private_key()
    now = datetime.now(UTC)
    not_after = min(not_after, ca.not_valid_after_utc)
    if not_after <= now:
        raise CredentialError("The event or its CA has ended, so no more certificates are issued.")
    subject = x509.Name(
        [
            *list(ca.subject)[:-1],
            # This part keeps anyone from being named like the CA itself.
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, "People"),
            x509.NameAttribute(NameOID.COMMON_NAME, _value(name, account)),
        ]
    )
    usages = ["digital_signature", *(["key_encipherment"] if isinstance(key, rsa.RSAPublicKey) else [])]
    certificate = (
        x509.CertificateBuilder(ca.subject, subject, key, x509.random_serial_number())
        .not_valid_before(now - BACKDATING)
        .not_valid_after(not_after)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(*usages), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False
        )
        .sign(ca_key, hashes.SHA256())
    )
    return Issued(subject_from_certificate(certificate), f"{certificate.serial_number:x}")


def revocation_list(authority: Authority, revoked: Mapping[str, datetime]) -> str:
    """Return a CRL in PEM for serials and the times they were revoked.

    It lasts as long as the CA: Globus shuts everyone out at a site whose copy has expired.
    """
    now, ca, key = datetime.now(UTC), authority.certificate, authority.private_key()
    entries = [
        x509.RevokedCertificateBuilder(int(serial, 16), when).build() for serial, when in revoked.items()
    ]
    crl = (
        x509.CertificateRevocationListBuilder(ca.subject, revoked_certificates=entries)
        .last_update(min(now, ca.not_valid_after_utc) - BACKDATING)
        .next_update(ca.not_valid_after_utc)
        .add_extension(x509.CRLNumber(int(now.timestamp() * 1000)), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return crl.public_bytes(serialization.Encoding.PEM).decode()


def trust_files(authority: Authority, *, crl_pem: str = "", crl_url: str = "") -> dict[str, str]:
    """Return, by name, the files that go in /etc/grid-security/certificates."""
    if crl_url and not re.fullmatch(r"https?://[!-~]+", crl_url):
        raise ValueError("crl_url must be one http or https address")
    stem = _subject_hash(authority.certificate.subject)
    policy = (
        f"access_id_CA X509 '{authority.dn}'\n"
        "pos_rights globus CA:sign\n"
        f"cond_subjects globus '\"{authority.namespace}\"'\n"
    )
    files = {"0": authority.certificate_pem, "signing_policy": policy, "r0": crl_pem}
    files["crl_url"] = crl_url and f"{crl_url}\n"
    return {f"{stem}.{suffix}": content for suffix, content in files.items() if content}


def trust_bundle(authority: Authority, *, crl_pem: str = "", crl_url: str = "") -> bytes:
    """Return `trust_files` as a .tar.gz, to be unpacked in /etc/grid-security/certificates."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in trust_files(authority, crl_pem=crl_pem, crl_url=crl_url).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mtime = int(authority.certificate.not_valid_before_utc.timestamp())
            archive.addfile(member, io.BytesIO(content.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)


def _value(text: str, tag: str) -> str:
    """Plain ASCII is spelled alike by every OpenSSL, and needs no escaping in a policy or a grid-mapfile."""
    plain = " ".join(re.sub(r"[^A-Za-z0-9.-]", " ", anyascii(text).replace("'", "")).split())
    return f"{plain[: _MAX_VALUE_LENGTH - len(tag) - 1].rstrip()} {tag}".lstrip()


def _key_usage(*allowed: str) -> x509.KeyUsage:
    usages = (
        "digital_signature content_commitment key_encipherment data_encipherment key_agreement "
        "key_cert_sign crl_sign encipher_only decipher_only"
    )
    return x509.KeyUsage(**{usage: usage in allowed for usage in usages.split()})


def _subject_hash(name: x509.Name) -> str:
    """What 'openssl x509 -hash' prints, for a name of plain ASCII with single spaces."""
    folded = x509.Name([x509.NameAttribute(part.oid, str(part.value).lower()) for part in name])
    canonical = next(der.elements(folded.public_bytes())).content
    return hashlib.sha1(canonical, usedforsecurity=False).digest()[3::-1].hex()
