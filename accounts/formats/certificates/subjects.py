"""Read a person's certificate subject from their certificate, or from text that names it."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from cryptography import x509

from accounts.formats import decoding
from accounts.formats.certificates import dn, reader
from accounts.formats.certificates.dn_forms import UPLOAD
from accounts.formats.certificates.mentions import NOT_FOUND
from accounts.formats.certificates.typed_subjects import DOUBTS, read_typed, without_proxy
from accounts.formats.credentials import text as texts
from accounts.formats.credentials.errors import CredentialError
from accounts.formats.credentials.private import refuse_private_key
from accounts.formats.credentials.wrappings import unwrap

_A_CA = "This is a CA's certificate, not a person's. Yours is usually usercert.pem."


@dataclass(frozen=True)
class Subject:
    dn: str
    """What Globus on OpenSSL 3 looks up: printable ASCII, not yet escaped for a grid-mapfile."""
    dn_openssl1: str
    """The same on OpenSSL 1.1, where two different subjects can share a spelling."""
    display: str
    """For people to read. Never compare it."""
    match_key: str
    match_key_openssl1: str
    not_after: datetime | None = None
    certificate_pem: str = ""
    """Empty where only text was given. A certificate is public, so it proves nothing."""


@dataclass(frozen=True)
class SubjectReading:
    candidates: list[Subject]
    """One, unless the reading is ambiguous. The likeliest comes first."""
    ambiguous: bool
    notes: list[str]

    @property
    def doubt(self) -> str:
        count = len(self.candidates)
        return f"This can be read in {count} ways" if count > 1 else "This reading has to be confirmed"


def read_subject(data: bytes | str, encoding: str | None = None) -> SubjectReading:
    """Return the readings of `data`. Raise CredentialError if there is none, or Undecodable."""
    raw = texts.screen(data)
    notes: list[str] = []
    if found := reader.find_certificates(raw):
        candidates = _from_certificates(found, notes)
    else:
        candidates = [_subject(name) for name in _from_file(raw, encoding, notes)]
        if any("\\x" in candidate.dn for candidate in candidates):
            notes.append(f"Letters outside ASCII can be stored in several ways. {UPLOAD}")
    distinct: dict[str, Subject] = {}
    for candidate in candidates:
        distinct.setdefault(candidate.match_key, candidate)
    ambiguous = len(distinct) > 1 or any(doubt in notes for doubt in DOUBTS)
    return SubjectReading(list(distinct.values()), ambiguous, list(dict.fromkeys(notes)))


def subject_from_dn(looked_up: str) -> Subject:
    """Rebuild a candidate from its `dn`, with no repair and no second reading."""
    return _subject(dn.parse(looked_up))


def subject_from_certificate(certificate: x509.Certificate) -> Subject:
    name = reader.subject_of(certificate)
    return _subject(name, certificate.not_valid_after_utc, reader.to_pem(certificate))


def _subject(name: dn.Name, not_after: datetime | None = None, pem: str = "") -> Subject:
    spelled, old = dn.spell(name), dn.spell_openssl1(name)
    if not name:
        raise CredentialError("The certificate has an empty subject, so sites can't map it.")
    if len(spelled) > dn.MAX_DN_LENGTH:
        raise CredentialError(f"The subject is longer than the limit of {dn.MAX_DN_LENGTH} characters.")
    # OpenSSL doesn't escape a backslash, so a value that ends in one or holds \x41 reads as another subject.
    if any(re.search(rb"\\(?:x[0-9a-f]{2}|\Z)", part.value, re.IGNORECASE) for rdn in name for part in rdn):
        raise CredentialError("The subject has a backslash where sites would take it for an escape.")
    if dn.parse(spelled) != name:
        raise CredentialError("The subject is spelled so that sites would take it for another one.")
    return Subject(spelled, old, dn.display(name), dn.match_key(spelled), dn.match_key(old), not_after, pem)


def _from_certificates(found: list[x509.Certificate], notes: list[str]) -> list[Subject]:
    others = [certificate for certificate in found if not reader.is_ca(certificate)]
    if not others:
        raise CredentialError(_A_CA)
    own = [certificate for certificate in others if not reader.is_proxy(certificate)]
    # An old CA certificate has no CA flag, but is recognised by having issued another certificate here.
    issuers = {reader.issuer_of(c) for c in own if reader.issuer_of(c) != reader.subject_of(c)}
    own = [certificate for certificate in own if reader.subject_of(certificate) not in issuers]
    if not own:
        notes.append(f"This is a proxy, so the subject is its issuer's. {UPLOAD}")
        owner = min(map(reader.issuer_of, others), key=len)
        return [_subject(name) for name in (without_proxy(owner, notes) if owner else [owner])]

    problems = {certificate: reader.why_invalid(certificate, datetime.now(UTC)) for certificate in own}
    newest_first = sorted(own, key=lambda certificate: certificate.not_valid_after_utc, reverse=True)
    valid = [certificate for certificate in newest_first if not problems[certificate]]
    if not valid:
        raise CredentialError(f"The certificate {problems[newest_first[0]]}. Give one that is valid now.")
    notes.extend(f"A certificate that {problem} was left out." for problem in problems.values() if problem)
    subjects = [subject_from_certificate(certificate) for certificate in valid]
    if len({subject.match_key for subject in subjects}) > 1:
        notes.append("There are certificates of more than one subject here.")
    return subjects


def _from_file(raw: bytes, encoding: str | None, notes: list[str]) -> list[dn.Name]:
    """Read subjects from text. Undecodable bytes matter only if no subject can be read without them."""
    text = decoding.decode(raw, encoding, errors="replace")
    refuse_private_key(text.encode(errors="replace"))
    text = unwrap(texts.tidy(text))
    _refuse_other_things(text)
    try:
        return read_typed(text, notes)
    except CredentialError as error:
        decoding.require_whole(text if str(error) == NOT_FOUND else text.replace("\0", ""), raw, encoding)
        raise


def _refuse_other_things(text: str) -> None:
    labels = " ".join(block.label for block in texts.blocks(text))
    if "REQUEST" in labels or text.lstrip().startswith("Certificate Request:"):
        raise CredentialError(reader.REQUEST)
    if "PUBLIC KEY" in labels or re.search(r"(?:ssh|ecdsa)-[\w@.-]{1,40} AAAA", text):
        raise CredentialError("This is a public key, not a certificate or its subject.")
    if "-END CERTIFICATE-" in text:
        raise CredentialError(reader.DAMAGED)
    if "CA:TRUE" in text and text.count("Subject:") == 1:
        raise CredentialError(_A_CA)
