"""A person's SSH keys and certificate subjects."""

import hashlib
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse

from accounts import access, audit, mail
from accounts.credentials.keys import PublicKey
from accounts.credentials.subjects import Subject
from accounts.errors import Refused
from accounts.models import CertificateSubject, Event, Person, SshKey

MAX_KEYS = 20
MAX_SUBJECTS = 10


@transaction.atomic
def add_keys(person: Person, keys: Sequence[PublicKey]) -> list[SshKey]:
    """Add all of the keys or none. One that the person already has is no error."""
    stored = []
    for key in keys:
        row, created = SshKey.objects.get_or_create(
            fingerprint=key.fingerprint,
            defaults={"person": person, "line": key.line, "comment": key.comment[:200]},
        )
        if row.person_id != person.pk:
            raise Refused(f"Someone else has registered the key {key.fingerprint}. Make a key of your own.")
        if created:
            _changed(person, "key.added", row.pk, f"The SSH key {row.fingerprint} was added to your account.")
        stored.append(row)
    if person.keys.count() > MAX_KEYS:
        raise Refused(f"You can have at most {MAX_KEYS} keys. Remove one first.")
    return stored


@transaction.atomic
def remove_key(key: SshKey) -> None:
    _changed(
        key.person, "key.removed", key.pk, f"The SSH key {key.fingerprint} was removed from your account."
    )
    key.delete()


@transaction.atomic
def add_subject(person: Person, subject: Subject) -> CertificateSubject:
    spellings = [_digest(subject.match_key), _digest(subject.match_key_openssl1)]
    same = CertificateSubject.objects.filter(Q(match_key__in=spellings) | Q(match_key_openssl1__in=spellings))
    if same.exclude(person=person).exists():
        raise Refused(f"Someone else has registered the subject {subject.display}.")
    if known := same.first():
        return known
    if person.subjects.count() >= MAX_SUBJECTS:
        raise Refused(f"You can have at most {MAX_SUBJECTS} subjects. Remove one first.")
    row = person.subjects.create(
        dn=subject.dn,
        dn_openssl1=subject.dn_openssl1,
        display=subject.display,
        match_key=spellings[0],
        match_key_openssl1=spellings[1],
        expires_at=subject.not_after,
    )
    _changed(person, "subject.added", row.pk, f"The certificate subject {row} was added to your account.")
    return row


@transaction.atomic
def remove_subject(subject: CertificateSubject) -> None:
    news = f"The certificate subject {subject} was removed from your account."
    _changed(subject.person, "subject.removed", subject.pk, news)
    subject.delete()


def mappable_subjects(people: QuerySet[Person], events: QuerySet[Event]) -> QuerySet[CertificateSubject]:
    """The subjects that go in the grid-mapfile of a site that serves `events`."""
    return CertificateSubject.objects.filter(person__in=people)


def _digest(match_key: str) -> str:
    return hashlib.sha256(match_key.encode()).hexdigest()


def _changed(person: Person, action: str, number: int, news: str) -> None:
    audit.record(person, action, f"Number {number}", person=person)
    access.changed()
    advice = (
        f"If that wasn't you, change your password and check the list:\n{mail.link(reverse('credentials'))}"
    )
    mail.send([person.email], "Your credentials changed", f"{news}\n\n{advice}\n")
