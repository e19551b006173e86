"""Find X.509 certificates in a file, and tell a person's certificate from a CA's or a proxy's."""

import contextlib
from collections.abc import Iterator
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import InternalError, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs7

from accounts.formats.certificates import der, dn
from accounts.formats.credentials import text as texts
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.credentials.wrappings import unwrap

DAMAGED = "The certificate is cut short or damaged. Upload the file itself, usually ~/.globus/usercert.pem."
REQUEST = "This is a request, and the CA may issue another subject. Give the certificate that it issues."
LEGACY_PROXY_RDNS = [(dn.Attribute("CN", b"proxy"),), (dn.Attribute("CN", b"limited proxy"),)]

_LABELS = ("CERTIFICATE", "X509 CERTIFICATE", "TRUSTED CERTIFICATE", "PKCS7", "CMS")
_PROXY_EXTENSIONS = ("1.3.6.1.5.5.7.1.14", "1.3.6.1.4.1.3536.1.222")  # RFC 3820, and the draft before it


@contextlib.contextmanager
def parsing(message: str = DAMAGED) -> Iterator[None]:
    """Turn the many ways in which cryptography rejects malformed input into one refusal."""
    try:
        yield
    except CredentialError:
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        InternalError,
        UnsupportedAlgorithm,
        x509.InvalidVersion,
        x509.DuplicateExtension,
        x509.UnsupportedGeneralNameType,
    ):
        raise CredentialError(message) from None


def find_certificates(raw: bytes) -> list[x509.Certificate]:
    """Return the certificates in PEM, DER, PKCS#7 or bare base64, once each. There may be none."""
    text = unwrap(texts.ascii_text(raw))
    bodies = [texts.from_base64(block.body) for block in texts.blocks(text) if block.label in _LABELS]
    if not bodies:
        bare = texts.from_base64(text) or raw
        bodies = [bare] if bare.startswith((b"\x30\x81", b"\x30\x82")) and b"\x06\x03\x55" in bare else []
    with parsing():
        return list(dict.fromkeys(certificate for body in bodies for certificate in _load(body)))


def _load(body: bytes | None) -> list[x509.Certificate]:
    if not body:
        raise CredentialError(DAMAGED)
    # A "trusted certificate" has OpenSSL's own settings after it.
    outer = next(der.elements(body))
    if outer.content.startswith(b"\x06"):
        found = pkcs7.load_der_pkcs7_certificates(outer.encoded)
    elif _is_request(outer.encoded):
        raise CredentialError(REQUEST)
    else:
        found = [x509.load_der_x509_certificate(outer.encoded)]
    for certificate in found:
        # cryptography parses these on first use, so use them while its errors are still being caught.
        _ = certificate.extensions, certificate.not_valid_before_utc, certificate.not_valid_after_utc
    return found


def _is_request(encoded: bytes) -> bool:
    try:
        x509.load_der_x509_csr(encoded)
    except (ValueError, x509.InvalidVersion):
        return False
    return True


def subject_of(certificate: x509.Certificate) -> dn.Name:
    with parsing():
        return der.read_name(der.issuer_and_subject(certificate.tbs_certificate_bytes)[1])


def issuer_of(certificate: x509.Certificate) -> dn.Name:
    with parsing():
        return der.read_name(der.issuer_and_subject(certificate.tbs_certificate_bytes)[0])


def is_ca(certificate: x509.Certificate) -> bool:
    values = (extension.value for extension in certificate.extensions)
    return any(isinstance(value, x509.BasicConstraints) and value.ca for value in values)


def is_proxy(certificate: x509.Certificate) -> bool:
    if any(extension.oid.dotted_string in _PROXY_EXTENSIONS for extension in certificate.extensions):
        return True
    subject = subject_of(certificate)
    return bool(subject) and subject[-1] in LEGACY_PROXY_RDNS and subject[:-1] == issuer_of(certificate)


def why_invalid(certificate: x509.Certificate, now: datetime) -> str:
    """Finish the sentence 'The certificate ...', or return nothing if it is valid now."""
    if now > certificate.not_valid_after_utc:
        return f"expired on {certificate.not_valid_after_utc:%Y-%m-%d at %H:%M} UTC"
    if now < certificate.not_valid_before_utc:
        return f"is not valid until {certificate.not_valid_before_utc:%Y-%m-%d at %H:%M} UTC"
    return ""


def to_pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()
