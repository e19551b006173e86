"""Turning a claimed subject into a proven one, and the CAs that an event trusts for that."""

from collections.abc import Sequence
from datetime import timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from django.db import transaction
from django.utils import timezone

from accounts.core import audit
from accounts.credentials import keyring
from accounts.errors import Refused
from accounts.formats.certificates import proof, reader, trust
from accounts.formats.credentials import text as texts
from accounts.formats.credentials.errors import CredentialError
from accounts.models import CertificateSubject, Event, Person, ProofChallenge, TrustedAuthority

CHALLENGE_LIFETIME = timedelta(hours=1)


def can_prove(event: Event) -> bool:
    return event.uses_certificates and event.trusted_authorities.exists()


@transaction.atomic
def challenge(person: Person, event: Event) -> ProofChallenge:
    """The text to sign. It stays the same until it is used or runs out, so reloading a page loses nothing."""
    _require_trust(event)
    keyring.lock()
    now = timezone.now()
    ProofChallenge.objects.filter(person=person, expires_at__lte=now).delete()
    row, _ = ProofChallenge.objects.update_or_create(
        person=person,
        defaults={"expires_at": now + CHALLENGE_LIFETIME},
        create_defaults={"expires_at": now + CHALLENGE_LIFETIME, "text": proof.new_challenge(person.email)},
    )
    return row


def forget_old_challenges() -> None:
    old = ProofChallenge.objects.filter(expires_at__lte=timezone.now())
    if old.exists():  # Spares a write lock.
        old.delete()


def prove(
    person: Person, event: Event, certificate: bytes | str, signature: bytes | str
) -> CertificateSubject:
    _require_trust(event)
    # The check comes before the lock: a large CRL is slow to read, and nobody else should wait for it.
    trusted = _trusted(event)
    asked = ProofChallenge.objects.filter(person=person, expires_at__gt=timezone.now()).first()
    if asked is None:
        raise Refused("The challenge has run out or was used already. Sign the new one.")
    subject = proof.verify_proof(asked.text, certificate, signature, trusted)
    found = reader.find_certificates(texts.screen(certificate))
    chain = subject.certificate_pem + "".join(reader.to_pem(c) for c in found if reader.is_ca(c))
    with transaction.atomic():
        keyring.lock()
        if _trusted(event) != trusted:
            raise Refused("The event's trusted CAs have just changed. Send the proof again.")
        if not ProofChallenge.objects.filter(pk=asked.pk, text=asked.text).delete()[0]:
            raise Refused("The challenge was used already. Sign the new one.")
        keyring.refuse_reserved(subject)
        return keyring.add_proven_subject(person, subject, event, CertificateSubject.Proof.SIGNED, chain)


@transaction.atomic
def trust_authorities(event: Event, files: Sequence[bytes | str], actor: Person) -> list[TrustedAuthority]:
    """Add CAs, or give those already trusted a new signing policy or revocation list."""
    keyring.lock()
    known = {row.fingerprint: row for row in event.trusted_authorities.all()}
    # With the known certificates beside them, a policy or a CRL can come alone.
    context = [row.certificate_pem for row in known.values()]
    changed = []
    for ca in trust.read_trusted_cas(*files, *context):
        fingerprint = ca.certificate.fingerprint(hashes.SHA256()).hex()
        row = known.get(fingerprint) or TrustedAuthority(
            event=event,
            dn=ca.dn,
            fingerprint=fingerprint,
            certificate_pem=ca.certificate_pem,
            expires_at=ca.certificate.not_valid_after_utc,
        )
        if row.pk is None and row.has_expired:
            raise Refused(f"The certificate of the CA {ca.dn} has expired. Give its current one.")
        before = (row.pk is not None, row.namespaces, row.crl_pem)
        row.namespaces = list(ca.namespaces) or row.namespaces
        if ca.crl_pem:
            _take_crl(row, ca.crl_pem)
        if before != (True, row.namespaces, row.crl_pem):
            row.save()
            audit.record(actor, "ca.trusted", f"SHA-256 {fingerprint}", event=event)
            changed.append(row)
    if changed:
        _recheck_proofs(event, actor)
    return changed


@transaction.atomic
def distrust(authority: TrustedAuthority, actor: Person) -> None:
    keyring.lock()
    audit.record(actor, "ca.distrusted", f"SHA-256 {authority.fingerprint}", event=authority.event)
    authority.delete()
    _recheck_proofs(authority.event, actor)


def _take_crl(row: TrustedAuthority, pem: str) -> None:
    crl = x509.load_pem_x509_crl(pem.encode())
    if row.crl_pem and crl.last_update_utc < x509.load_pem_x509_crl(row.crl_pem.encode()).last_update_utc:
        raise Refused(f"This revocation list for {row} is older than the one that the event has.")
    if crl.next_update_utc and crl.next_update_utc < timezone.now():
        raise Refused(f"This revocation list for {row} is out of date. Fetch the current one from the CA.")
    row.crl_pem, row.crl_expires_at = pem, crl.next_update_utc


def _recheck_proofs(event: Event, actor: Person) -> None:
    """A proof that today's CAs, policies and CRLs would not have accepted is a mere claim again."""
    trusted = _trusted(event)
    proven = CertificateSubject.objects.filter(proof=CertificateSubject.Proof.SIGNED, proven_in=event)
    for subject in proven.select_related("person"):
        leaf, *intermediates = reader.find_certificates(subject.chain_pem.encode())
        # A CA's renewed certificate may start after the proof, and a person's may have ended since.
        for moment in filter(None, [subject.proven_at, timezone.now()]):
            try:
                trust.verify_chain(leaf, intermediates, trusted, moment)
                break
            except CredentialError as error:
                reason = str(error)
        else:
            subject.proof, subject.chain_pem = CertificateSubject.Proof.CLAIMED, ""
            subject.proven_at = subject.proven_in = None
            subject.save()
            audit.record(
                actor, "subject.unproven", f"Number {subject.pk}", event=event, person=subject.person
            )
            news = f"Your certificate subject {subject} no longer counts as proven. {reason}"
            keyring.announce(subject.person, news, advice="Your credentials:")


def _trusted(event: Event) -> list[trust.TrustedCA]:
    rows = TrustedAuthority.objects.filter(event=event)
    return [trust.TrustedCA(row.certificate_pem, tuple(row.namespaces), row.crl_pem) for row in rows]


def _require_trust(event: Event) -> None:
    if not event.uses_certificates:
        raise Refused(f"{event} doesn't use certificates.")
    if not can_prove(event):
        raise Refused(f"{event} trusts no outside CA yet, so nothing can be proven. Ask the organiser.")
