"""An event's certificate settings, and the warnings of expiry."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts.core import access, audit, mail
from accounts.credentials import event_ca, keyring
from accounts.errors import Refused
from accounts.models import CertificateSettings, CertificateSubject, Event, Person, Registration
from accounts.models.credentials import EXPIRY_WARNING

TAKING_PART = (Registration.State.PENDING, Registration.State.APPROVED)


def event_for(person: Person, current: Event | None) -> Event | None:
    """The event whose certificate settings apply to this person, if any uses certificates."""
    own = [row.event for row in _registrations().filter(person=person).select_related("event")]
    if current and current.uses_certificates and (current in own or not own):
        return current
    return own[0] if own else None


@transaction.atomic
def configure(event: Event, actor: Person | None, *, requires_proof: bool, issues_certificates: bool) -> None:
    keyring.lock()
    row = CertificateSettings.of(event)
    if (row.requires_proof, row.issues_certificates) == (requires_proof, issues_certificates):
        return
    if requires_proof and not (issues_certificates or event.trusted_authorities.exists()):
        raise Refused("Nobody could prove a subject yet. First trust a CA, or issue certificates here.")
    if issues_certificates:
        event_ca.create(event, actor)
    if requires_proof and not row.requires_proof:
        people = event.registrations.filter(state__in=TAKING_PART).values("person")
        claims = CertificateSubject.objects.filter(person__in=people, proof=CertificateSubject.Proof.CLAIMED)
        mail.send(
            claims.values_list("person__email", flat=True),
            f"Prove your certificate for {event}",
            f"{event} now maps only proven certificate subjects, and one of yours is only claimed. "
            f"Your SSH keys are not affected.\n\nHow to prove it:\n{mail.link(reverse('credentials'))}\n",
        )
    row.requires_proof, row.issues_certificates = requires_proof, issues_certificates
    row.save()
    detail = (
        f"Proof is {'required' if requires_proof else 'optional'}; "
        f"certificates are {'issued' if issues_certificates else 'not issued'}"
    )
    audit.record(actor, "certificates.configured", detail, event=event)
    access.changed()


def warn_of_expiry() -> None:
    """Mail each certificate's holder once, while they are in an event that uses certificates."""
    due = CertificateSubject.objects.filter(
        expiry_was_mailed=False,
        expires_at__lte=timezone.now() + EXPIRY_WARNING,
        person__in=_registrations().values("person"),
    ).exclude(
        proof=CertificateSubject.Proof.ISSUED, proven_in__ends_at__lte=F("expires_at") + timedelta(seconds=1)
    )
    for subject in due.select_related("person")[:100]:
        with transaction.atomic():
            unwarned = CertificateSubject.objects.filter(pk=subject.pk, expiry_was_mailed=False)
            if unwarned.update(expiry_was_mailed=True):
                _mail_warning(subject)


def _mail_warning(subject: CertificateSubject) -> None:
    verb = "has expired" if subject.has_expired else "expires soon"
    remedy = (
        "The event now ends later than that. Request a new certificate here:"
        if subject.is_issued
        else "Renew it with your CA, then add the new certificate here:"
    )
    body = (
        f"Your certificate for {subject} is valid until {subject.expires_at:%Y-%m-%d %H:%M} UTC. "
        f"Globus refuses it after that. Your SSH keys are not affected.\n\n"
        f"{remedy}\n{mail.link(reverse('credentials'))}\n"
    )
    mail.send([subject.person.email], f"Your certificate {verb}", body)


def _registrations() -> QuerySet[Registration]:
    return Registration.objects.filter(
        state__in=TAKING_PART, event__uses_certificates=True, event__ends_at__gt=timezone.now()
    )
