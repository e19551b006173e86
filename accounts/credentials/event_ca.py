"""An event's own CA: issuing, revoking, and what sites need in order to trust it."""

import hashlib
import unicodedata
from datetime import timedelta
from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.encoding import iri_to_uri

from accounts import private_files
from accounts.core import audit, mail
from accounts.credentials import keyring
from accounts.errors import Refused
from accounts.formats.certificates import authority as signing
from accounts.formats.certificates.requests import requested_key
from accounts.models import (
    CertificateSettings,
    CertificateSubject,
    Event,
    EventAuthority,
    IssuedCertificate,
    Person,
    Registration,
)

# The CA outlives its event, so that making the event longer needs no new bundle on every site.
SPARE_LIFETIME = timedelta(days=365)
MAX_ISSUED = 20  # For one person in one event. Each revocation makes the CRL longer.


def find(event: Event) -> EventAuthority | None:
    return EventAuthority.objects.filter(event=event).first()


@transaction.atomic
def create(event: Event, actor: Person | None) -> EventAuthority:
    """Make the event's CA, unless it has one."""
    keyring.lock()
    if existing := find(event):
        return existing
    if event.has_ended:
        raise Refused(f"{event} has ended, so it can't issue certificates.")
    made = signing.create_authority(event.name, event.ends_at + SPARE_LIFETIME)
    row = EventAuthority(
        event=event,
        dn=made.dn,
        namespace=made.namespace,
        fingerprint=made.certificate.fingerprint(hashes.SHA256()).hex(),
        certificate_pem=made.certificate_pem,
        expires_at=made.certificate.not_valid_after_utc,
    )
    private_files.write(key_path(row), made.key_pem.encode())
    row.save()
    audit.record(actor, "ca.created", f"SHA-256 {row.fingerprint}", event=event)
    return row


def key_path(authority: EventAuthority) -> Path:
    return Path(settings.DATA_DIR) / "keys" / f"event-ca-{authority.fingerprint[:16]}.pem"


def why_not_issued(person: Person, event: Event) -> str:
    """Empty if the person may request a certificate now."""
    if not (event.uses_certificates and CertificateSettings.of(event).issues_certificates):
        return f"{event} doesn't issue certificates."
    if event.has_ended:
        return f"{event} has ended, so it issues no more certificates."
    if not event.registrations.filter(person=person, state=Registration.State.APPROVED).exists():
        return f"Certificates are issued to approved participants of {event}."
    return ""


@transaction.atomic
def issue(person: Person, event: Event, request: bytes | str) -> CertificateSubject:
    """Sign a request, and return the subject with the certificate as its `chain_pem`. Safe to repeat."""
    key = requested_key(request).public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    keyring.lock()
    if reason := why_not_issued(person, event):
        raise Refused(reason)
    authority, digest = create(event, None), hashlib.sha256(key).hexdigest()
    not_after = min(event.ends_at, authority.expires_at).replace(microsecond=0)
    for earlier in IssuedCertificate.objects.filter(key_digest=digest):
        if earlier.person_id != person.pk:
            raise Refused("Someone else has a certificate for this key. Make a request of your own.")
        if earlier.revoked_at or earlier.subject is None:
            raise Refused(
                "A certificate for this key was revoked. Move the old key and request out of "
                "~/.globus, and make new ones."
            )
    own = authority.certificates.filter(person=person)
    if (same := own.filter(key_digest=digest, expires_at__gte=not_after).first()) and same.subject:
        return same.subject
    number = own.count() + 1
    if number > MAX_ISSUED:
        raise Refused(f"You have had {MAX_ISSUED} certificates for {event}, which is the limit.")
    # Each certificate has a subject of its own, so a revoked one is unmapped even where the CRL is old.
    stem = Person.objects.get(pk=person.pk).account_stem
    issued = signing.sign_request(
        _signer(authority),
        request,
        name=_latin(person.name),
        account=stem if number == 1 else f"{stem}.{number}",
        not_after=not_after,
    )
    subject = keyring.add_proven_subject(
        person, issued.subject, event, CertificateSubject.Proof.ISSUED, issued.subject.certificate_pem
    )
    authority.certificates.create(
        person=person, subject=subject, serial=issued.serial, key_digest=digest, expires_at=not_after
    )
    return subject


def revoke_forfeited() -> None:
    """Revoke the certificates of those who are suspended, have left, or were erased."""
    for key in _forfeited().values_list("pk", flat=True):
        with transaction.atomic():
            keyring.lock()
            certificate = _forfeited().filter(pk=key).first()
            if certificate and certificate.subject:
                reason = "You are no longer an approved participant. If that changes, request a new one."
                keyring.withdraw_subject(certificate.subject, None, reason)
            elif certificate:
                certificate.revoked_at = timezone.now()
                certificate.save(update_fields=["revoked_at"])
                detail, event = f"Serial {certificate}", certificate.authority.event
                audit.record(None, "certificate.revoked", detail, event=event, person=certificate.person)


def revocation_list(authority: EventAuthority) -> str:
    """Signed for each request, so there is no stored copy to go stale."""
    revoke_forfeited()
    revoked = authority.certificates.values_list("serial", "revoked_at").exclude(revoked_at=None)
    return signing.revocation_list(_signer(authority), {serial: at for serial, at in revoked if at})


def crl_url(authority: EventAuthority) -> str:
    return iri_to_uri(mail.link(reverse("event-ca-crl", args=[authority.event.slug])))


def trust_files(authority: EventAuthority) -> dict[str, str]:
    crl = revocation_list(authority)
    return signing.trust_files(_signer(authority), crl_pem=crl, crl_url=crl_url(authority))


def trust_bundle(authority: EventAuthority) -> bytes:
    crl = revocation_list(authority)
    return signing.trust_bundle(_signer(authority), crl_pem=crl, crl_url=crl_url(authority))


def _latin(name: str) -> str:
    """The name if it is in Latin letters, else nothing: transliterating it would misname people."""
    letters = filter(str.isalpha, name)
    return name if all("LATIN" in unicodedata.name(letter, "") for letter in letters) else ""


def _signer(authority: EventAuthority) -> signing.Authority:
    try:
        return signing.Authority(authority.certificate_pem, key_path(authority).read_text())
    except OSError as error:
        raise Refused(
            f"The CA's key, keys/{key_path(authority).name} in the portal's data folder, can't be read: "
            f"{error.strerror}. The organiser has to restore it from a backup."
        ) from error


def _forfeited() -> QuerySet[IssuedCertificate]:
    approved = Registration.objects.filter(
        person=OuterRef("person"),
        event=OuterRef("authority__event"),
        state=Registration.State.APPROVED,
        person__is_active=True,
    )
    live = IssuedCertificate.objects.filter(revoked_at=None, expires_at__gt=timezone.now())
    return live.filter(Q(subject=None) | ~Exists(approved))
