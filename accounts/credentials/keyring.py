"""A person's SSH keys and certificate subjects, each of which belongs to one person."""

import hashlib
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts.core import access, audit, mail
from accounts.errors import Refused
from accounts.formats.certificates.subjects import Subject
from accounts.formats.certificates.trust import in_namespace
from accounts.formats.credentials.key_blobs import PublicKey
from accounts.models import (
    CertificateSubject,
    Event,
    EventAuthority,
    Installation,
    IssuedCertificate,
    Person,
    Registration,
    SshKey,
)

MAX_KEYS = 20
MAX_SUBJECTS = 10

Proof = CertificateSubject.Proof


def lock() -> None:
    """Make every other change of credentials wait until the transaction ends.

    No unique index can compare one spelling of a subject with the other, or count a person's keys.
    """
    Installation.locked()


@transaction.atomic
def add_keys(person: Person, keys: Sequence[PublicKey], *, replace: bool = False) -> list[SshKey]:
    """Add all of the keys or none. A key that the person already has is no error.

    `replace` removes the person's other keys in the same step.
    """
    if not keys:
        return []
    lock()
    stored, news = [], []
    for key in keys:
        row, created = SshKey.objects.get_or_create(
            fingerprint=key.fingerprint,
            defaults={"person": person, "line": key.line, "comment": key.comment[:200]},
        )
        if row.person_id != person.pk:
            raise Refused(f"Someone else has registered the key {key.fingerprint}. Make a key of your own.")
        if created:
            audit.record(person, "key.added", f"Number {row.pk}", person=person)
            news.append(f"The SSH key {row} was added to your account.")
        stored.append(row)
    if replace:
        news += [_delete_key(old) for old in person.keys.exclude(pk__in=[row.pk for row in stored])]
    if person.keys.count() > MAX_KEYS:
        raise Refused(f"You can have at most {MAX_KEYS} keys. Remove one first.")
    if news:
        announce(person, "\n".join(news))
    return stored


@transaction.atomic
def remove_key(key: SshKey) -> None:
    lock()
    if SshKey.objects.filter(pk=key.pk).exists():
        announce(key.person, _delete_key(key))


@transaction.atomic
def add_subject(person: Person, subject: Subject) -> CertificateSubject:
    """Claim a subject. Giving a renewed certificate for one's own subject records its new end."""
    lock()
    rivals = _same_on_some_site(subject)
    if own := rivals.filter(person=person, match_key=_digest(subject.match_key)).first():
        later = subject.not_after and (own.expires_at is None or subject.not_after > own.expires_at)
        if later and not own.is_issued:
            own.expires_at, own.expiry_was_mailed = subject.not_after, False
            own.save(update_fields=["expires_at", "expiry_was_mailed"])
        return own
    refuse_reserved(subject)
    if rival := rivals.first():
        raise Refused(_why_taken(person, subject, rival))
    row = _store(CertificateSubject(person=person), subject)
    audit.record(person, "subject.added", f"Number {row.pk}", person=person)
    announce(person, f"The certificate subject {row} was added to your account.")
    return row


@transaction.atomic
def add_proven_subject(
    person: Person, subject: Subject, event: Event, proof: Proof, chain_pem: str
) -> CertificateSubject:
    """Record a proof that the caller has checked. It displaces whoever merely claimed the subject."""
    lock()
    rivals = _same_on_some_site(subject)
    own = rivals.filter(person=person, match_key=_digest(subject.match_key)).first()
    for rival in rivals.exclude(pk=own.pk) if own else rivals:
        if rival.is_proven:
            raise Refused(_why_taken(person, subject, rival))
        audit.record(person, "subject.displaced", f"Number {rival.pk}", event=event, person=rival.person)
        announce(
            rival.person,
            f"The certificate subject {rival} was removed from your account, because its holder has "
            "proven it with the certificate's key.",
            advice="If it is yours, tell the organiser at once. Your credentials:",
        )
        rival.delete()
    row = _store(
        own or CertificateSubject(person=person),
        subject,
        proof=proof,
        proven_at=timezone.now(),
        proven_in=event,
        chain_pem=chain_pem,
    )
    issued = proof == Proof.ISSUED
    action = "certificate.issued" if issued else "subject.proven"
    audit.record(person, action, f"Number {row.pk}", event=event, person=person)
    announce(person, f"A certificate for {row} was {'issued to' if issued else 'proven for'} your account.")
    return row


@transaction.atomic
def withdraw_subject(subject: CertificateSubject, actor: Person | None, reason: str = "") -> None:
    """Remove a subject. If its certificate was issued here, that revokes it."""
    lock()
    if not CertificateSubject.objects.filter(pk=subject.pk).exists():
        return
    revoked = IssuedCertificate.objects.filter(subject=subject).update(revoked_at=timezone.now())
    action = "certificate.revoked" if revoked else "subject.removed"
    audit.record(actor, action, f"Number {subject.pk}", event=subject.proven_in, person=subject.person)
    news = (
        f"Your certificate for {subject} was revoked."
        if revoked
        else f"The certificate subject {subject} was removed from your account."
    )
    if actor == subject.person:
        announce(subject.person, news)
    else:
        announce(subject.person, f"{news} {reason or 'An organiser did this.'}", advice="Your credentials:")
    subject.delete()


def mappable_subjects(people: QuerySet[Person], events: QuerySet[Event]) -> QuerySet[CertificateSubject]:
    """The subjects that go in the grid-mapfile of a site that serves `events`.

    An unproven claim is left out while its owner takes part in one of these events that requires proof.
    """
    taking_part = Registration.objects.filter(event__in=events, state=Registration.State.APPROVED)
    strict = Q(event__certificate_settings__requires_proof=True, event__uses_certificates=True)
    unfinished = taking_part.filter(event__ends_at__gt=timezone.now())
    # An event that has ended stops counting only once its participant is in a later one.
    must_prove = taking_part.filter(strict).filter(
        Q(pk__in=unfinished) | ~Q(person__in=unfinished.values("person"))
    )
    return CertificateSubject.objects.filter(
        Q(proof=Proof.SIGNED)
        | Q(proof=Proof.ISSUED, proven_in__in=events)
        | (Q(proof=Proof.CLAIMED) & ~Q(person__in=must_prove.values("person"))),
        person__in=people,
    )


def refuse_reserved(subject: Subject) -> None:
    namespaces = list(EventAuthority.objects.values_list("namespace", flat=True))
    if in_namespace(subject.dn, namespaces) or in_namespace(subject.dn_openssl1, namespaces):
        raise Refused(
            "Subjects like this one are given only by an event's own CA, which adds them to the "
            "account itself. Request a certificate instead."
        )


def announce(
    person: Person, news: str, advice: str = "If that wasn't you, change your password and check the list:"
) -> None:
    """Tell the sites and the owner of a change."""
    access.changed()
    body = f"{news}\n\n{advice}\n{mail.link(reverse('credentials'))}\n"
    mail.send([person.email], "Your credentials changed", body)


def _delete_key(key: SshKey) -> str:
    audit.record(key.person, "key.removed", f"Number {key.pk}", person=key.person)
    key.delete()
    return f"The SSH key {key} was removed from your account."


def _same_on_some_site(subject: Subject) -> QuerySet[CertificateSubject]:
    spellings = [_digest(subject.match_key), _digest(subject.match_key_openssl1)]
    return CertificateSubject.objects.filter(Q(match_key__in=spellings) | Q(match_key_openssl1__in=spellings))


def _why_taken(person: Person, subject: Subject, rival: CertificateSubject) -> str:
    if rival.person_id == person.pk:
        return f"Some sites can't tell {subject.display} from your subject {rival}. Remove that one first."
    if rival.is_proven:
        return f"Someone else has proven the subject {subject.display}. If it is yours, tell the organiser."
    return (
        f"Someone else has registered the subject {subject.display}. "
        "If it is yours, prove it with your certificate's key, or tell the organiser."
    )


def _store(row: CertificateSubject, subject: Subject, **proof: Any) -> CertificateSubject:
    if row.pk is None and row.person.subjects.count() >= MAX_SUBJECTS:
        raise Refused(f"You can have at most {MAX_SUBJECTS} subjects. Remove one first.")
    row.dn, row.dn_openssl1, row.display = subject.dn, subject.dn_openssl1, subject.display
    row.match_key, row.match_key_openssl1 = _digest(subject.match_key), _digest(subject.match_key_openssl1)
    if row.expires_at != subject.not_after:
        row.expires_at, row.expiry_was_mailed = subject.not_after, False
    for field, value in proof.items():
        setattr(row, field, value)
    row.save()
    return row


def _digest(match_key: str) -> str:
    return hashlib.sha256(match_key.encode()).hexdigest()
