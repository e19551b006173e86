from collections.abc import Iterator

from django.urls import reverse

from accounts import event_ca
from accounts.models import CertificateSettings, Event, Person
from accounts.permissions import registration_of
from portal.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    if not event.uses_certificates or event.has_ended:
        return
    if event.sites.filter(administrators=person).exclude(gatekeeper="").exists() and event_ca.find(event):
        detail = "Your gatekeeper accepts the certificates issued here once it has the CA's files."
        yield Step("Trust the event's CA", detail, reverse("event-ca", args=[event.slug]))
    if not registration_of(person, event):
        return
    url, subjects = reverse("credentials"), list(person.subjects.select_related("proven_in"))
    if subjects and all(subject.needs_renewal for subject in subjects):
        yield Step("Renew your certificate", "It has expired, or will soon.", url)
    if subjects and CertificateSettings.of(event).requires_proof:
        done = any(subject.is_proven for subject in subjects)
        yield Step("Prove your certificate", "The sites map only proven subjects.", url, done)
