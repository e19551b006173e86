"""Certificates made for a test."""

import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

NOW = datetime.now(UTC)
DAY = timedelta(days=1)


@dataclass
class Holder:
    certificate: x509.Certificate
    key: Any

    @property
    def pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def der(self):
        return self.certificate.public_bytes(serialization.Encoding.DER)

    @property
    def key_pem(self):
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def issue(subject, issuer=None, *, ca=False, days=(-1, 30), path_length=None, extensions=(), key=None):
    """`subject` is an x509.Name or an RFC 4514 string. With no issuer, the certificate signs itself."""
    name = x509.Name.from_rfc4514_string(subject) if isinstance(subject, str) else subject
    key = key or ec.generate_private_key(ec.SECP256R1())
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else name,
        name,
        key.public_key(),
        x509.random_serial_number(),
        (NOW + days[0] * DAY).replace(tzinfo=None),
        (NOW + days[1] * DAY).replace(tzinfo=None),
    )
    for extension in [x509.BasicConstraints(ca, path_length), *extensions]:
        builder = builder.add_extension(extension, critical=True)
    return Holder(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


def crl(issuer, *revoked, days=1):
    entries = [
        x509.RevokedCertificateBuilder(each.certificate.serial_number, NOW).build() for each in revoked
    ]
    builder = x509.CertificateRevocationListBuilder(issuer.certificate.subject, revoked_certificates=entries)
    signed = (
        builder.last_update(NOW - 5 * DAY).next_update(NOW + days * DAY).sign(issuer.key, hashes.SHA256())
    )
    return signed.public_bytes(serialization.Encoding.PEM).decode()


def run(*command, given=b"", **options):
    given = given.encode() if isinstance(given, str) else given
    done = subprocess.run(command, input=given, capture_output=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
