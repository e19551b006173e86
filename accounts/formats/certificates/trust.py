"""The CAs that an organiser trusts, and whether a certificate comes from one of them."""

import fnmatch
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.x509 import verification

from accounts.formats.certificates import dn, reader
from accounts.formats.credentials import text as texts
from accounts.formats.credentials.errors import CredentialError

MAX_FILE_BYTES = 4 * 1024 * 1024  # A large CA's revocation list is megabytes long.

_POLICY_WORD = re.compile(r"""#.*|'([^']*)'|(\S+)""")


@dataclass(frozen=True)
class TrustedCA:
    certificate_pem: str
    namespaces: Sequence[str] = ()
    """The subjects that it may sign, as signing-policy patterns. With none, it may sign any."""
    crl_pem: str = ""

    @property
    def certificate(self) -> x509.Certificate:
        return reader.find_certificates(self.certificate_pem.encode())[0]

    @property
    def dn(self) -> str:
        return dn.spell(reader.subject_of(self.certificate))


def read_trusted_cas(*files: bytes | str) -> list[TrustedCA]:
    """Read CA certificates, with any Globus signing policies and CRLs, in separate files or in one."""
    found: list[x509.Certificate] = []
    policies: dict[str, list[str]] = {}
    crls: list[x509.CertificateRevocationList] = []
    for data in files:
        raw = texts.screen(data, MAX_FILE_BYTES)
        new_crls, new_policies = _read_crls(raw), _read_policies(texts.ascii_text(raw))
        new = [] if new_crls and raw.startswith(b"\x30") else reader.find_certificates(raw)
        if not (new or new_crls or new_policies):
            raise CredentialError("A file holds no CA certificate, signing policy or revocation list.")
        found += new
        crls += new_crls
        policies |= new_policies
    if not found:
        raise CredentialError("No CA certificate was found. Give it in PEM or DER, such as a HASH.0 file.")
    if not all(map(reader.is_ca, found)):
        raise CredentialError("A certificate here is not marked as a CA's. Give its issuer's instead.")

    # A policy or CRL that silently applied to nothing would leave its CA unrestricted.
    names = {ca: dn.match_key(dn.spell(reader.subject_of(ca))) for ca in found}
    if policies.keys() - names.values():
        raise CredentialError("A signing policy is for a CA whose certificate is not here.")
    if not all(any(_signed_by(crl, ca) for ca in names) for crl in crls):
        raise CredentialError("A revocation list is not signed by any of these CAs.")
    trusted = []
    for ca, name in names.items():
        newest = max((c for c in crls if _signed_by(c, ca)), key=lambda c: c.last_update_utc, default=None)
        crl_pem = "" if newest is None else newest.public_bytes(serialization.Encoding.PEM).decode()
        trusted.append(TrustedCA(reader.to_pem(ca), tuple(policies.get(name, ())), crl_pem))
    return trusted


def in_namespace(subject_dn: str, patterns: Sequence[str]) -> bool:
    """Match as a signing policy does: * stands for any text, and ? for one character."""
    folded = (dn.match_key(pattern).replace("[", "[[]") for pattern in patterns)
    return any(fnmatch.fnmatchcase(dn.match_key(subject_dn), pattern) for pattern in folded)


def verify_chain(
    leaf: x509.Certificate, intermediates: list[x509.Certificate], trusted: Sequence[TrustedCA], now: datetime
) -> None:
    """Raise CredentialError unless a trusted CA, valid now, vouches for this person's certificate."""
    anchors = [(ca.certificate, ca) for ca in trusted]
    chain = _build_chain(leaf, intermediates, [certificate for certificate, _ in anchors], now)
    # A trusted CA may itself have been revoked by a trusted CA above it.
    while parents := [c for c, _ in anchors if c not in chain and _issued(chain[-1], c)]:
        chain.append(max(parents, key=lambda parent: parent.not_valid_after_utc))

    unchecked: list[x509.Certificate] = []
    for child, issuer in itertools.pairwise(chain):
        # An intermediate that the person brought has no policy, so the next trusted CA's applies.
        unchecked.append(child)
        records = [ca for c, ca in anchors if _same_ca(c, issuer)]
        for ca in records:
            subjects = (dn.spell(reader.subject_of(certificate)) for certificate in unchecked)
            if ca.namespaces and not all(in_namespace(subject, ca.namespaces) for subject in subjects):
                raise CredentialError(f"The subject is outside those that the CA {ca.dn} may sign.")
            if ca.crl_pem:
                _check_revocation(child, ca, now)
        if records:
            unchecked = []


def _build_chain(
    leaf: x509.Certificate,
    intermediates: list[x509.Certificate],
    anchors: list[x509.Certificate],
    now: datetime,
) -> list[x509.Certificate]:
    issuer = dn.display(reader.issuer_of(leaf))
    if (digest := leaf.signature_hash_algorithm) and digest.name in ("sha1", "md5"):
        raise CredentialError("The certificate is signed with SHA-1 or MD5, which can be forged. Renew it.")
    if not any(_issued(child, anchor) for child in [leaf, *intermediates] for anchor in anchors):
        raise CredentialError(
            f"The certificate is not signed by a CA that this event trusts. It names {issuer}."
        )
    # The web's rules would refuse most grid certificates, which have no subjectAltName.
    either = verification.Criticality.AGNOSTIC
    anything = verification.ExtensionPolicy.permit_all()
    for_cas = anything.require_present(x509.BasicConstraints, either, _require_ca)
    for_cas = for_cas.may_be_present(x509.KeyUsage, either, _require_usage("key_cert_sign"))
    for_people = anything.may_be_present(x509.KeyUsage, either, _require_usage("digital_signature"))
    builder = verification.PolicyBuilder().store(verification.Store(anchors)).time(now)
    verifier = builder.extension_policies(ca_policy=for_cas, ee_policy=for_people).build_client_verifier()
    try:
        return verifier.verify(leaf, intermediates).chain
    except verification.VerificationError as error:
        for ca in [*anchors, *intermediates]:
            if _issued(leaf, ca) and (problem := reader.why_invalid(ca, now)):
                raise CredentialError(f"The certificate of the CA {issuer} {problem}.") from None
        reason = str(error).removeprefix("validation failed: ").partition(" (encountered")[0]
        raise CredentialError(f"The certificate's chain to a trusted CA is not valid: {reason}.") from None


def _require_ca(policy: Any, certificate: Any, constraints: x509.BasicConstraints) -> None:
    if not constraints.ca:
        raise ValueError("an issuer is not a CA")


def _require_usage(usage: str) -> Any:
    def check(policy: Any, certificate: Any, allowed: x509.KeyUsage | None) -> None:
        if allowed is not None and not getattr(allowed, usage):
            raise ValueError(f"a key is not allowed the usage {usage}")

    return check


def _check_revocation(certificate: x509.Certificate, ca: TrustedCA, now: datetime) -> None:
    crls = _read_crls(ca.crl_pem.encode())
    if not crls or not _signed_by(crls[0], ca.certificate):
        raise CredentialError(f"The revocation list for {ca.dn} is not that CA's. Tell the organiser.")
    if crls[0].get_revoked_certificate_by_serial_number(certificate.serial_number) is not None:
        raise CredentialError(f"The CA {ca.dn} has revoked this certificate, or the one that issued it.")
    if crls[0].next_update_utc and crls[0].next_update_utc < now:
        raise CredentialError(
            f"The revocation list for {ca.dn} is out of date. Ask the organiser to renew it."
        )


def _issued(child: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        child.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def _same_ca(one: x509.Certificate, other: x509.Certificate) -> bool:
    return reader.subject_of(one) == reader.subject_of(other) and one.public_key() == other.public_key()


def _signed_by(crl: x509.CertificateRevocationList, ca: x509.Certificate) -> bool:
    with reader.parsing("A revocation list is damaged."):
        key: Any = ca.public_key()
        return crl.issuer == ca.subject and crl.is_signature_valid(key)


def _read_crls(raw: bytes) -> list[x509.CertificateRevocationList]:
    bodies = [block.body for block in texts.blocks(texts.ascii_text(raw)) if block.label == "X509 CRL"]
    with reader.parsing("A revocation list is damaged."):
        if bodies:
            return [x509.load_der_x509_crl(texts.from_base64(body) or b"") for body in bodies]
        try:
            return [x509.load_der_x509_crl(raw)]
        except ValueError:
            return []


def _read_policies(text: str) -> dict[str, list[str]]:
    """Return each CA's patterns by its folded name."""
    if "access_id_CA" not in text:
        return {}
    words = [quoted or bare for quoted, bare in _POLICY_WORD.findall(text) if quoted or bare]
    policies: dict[str, list[str]] = {}
    patterns: list[str] = []
    for keyword, value in zip(words, words[2:], strict=False):
        if keyword == "access_id_CA":
            patterns = policies.setdefault(dn.match_key(value), [])
        elif keyword == "cond_subjects":
            patterns += [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\S+)', value)]
    if not policies or not all(policies.values()):
        raise CredentialError("A signing policy is damaged: each access_id_CA needs its cond_subjects.")
    return policies
