"""Certificates that the event issues itself."""

import io
import tarfile
from datetime import timedelta

import pytest
from cryptography import x509
from django.conf import settings
from django.db.models import F
from django.test import Client
from django.utils import timezone

from accounts.credentials import certificate_policy, event_ca, keyring
from accounts.errors import Refused
from accounts.formats.certificates.subjects import subject_from_dn
from accounts.models import Event
from accounts.people import registrations
from portal.tasks import run_periodic_tasks
from tests.support import factories
from tests.support.credentials import pki
from tests.support.credentials.pages import KEY_PAGE, claim, mail_to, mapped, new_request, prove, text

pytestmark = pytest.mark.usefixtures("issuing")


def certificate_of(subject):
    return x509.load_pem_x509_certificate(subject.chain_pem.encode())


def published(event):
    """The serials in the CRL that a site would fetch now."""
    crl = x509.load_pem_x509_crl(Client().get(f"/events/{event.slug}/certificates/ca/crl.pem").content)
    ca = x509.load_pem_x509_certificate(event_ca.find(event).certificate_pem.encode())
    assert crl.is_signature_valid(ca.public_key())
    assert crl.last_update_utc < timezone.now() < event.ends_at < crl.next_update_utc
    return {entry.serial_number for entry in crl}


def test_a_request_in_the_browser_gets_the_portals_subject_until_the_event_ends(
    client, event, alice, organiser
):
    certificate_policy.configure(event, organiser, requires_proof=True, issues_certificates=True)
    url, request = f"/events/{event.slug}/certificates/request/", new_request("CN=Olga Organiser,O=Elsewhere")
    assert "Download usercert.pem" in text(client.post(url, {"request": request}, follow=True))
    client.post(url, {"request": request})
    subject = alice.subjects.get()
    assert subject.dn == event.authority.namespace[:-1] + "OU=People/CN=Alice Example aliceexample"
    assert (subject.is_proven, mapped(event), mapped(factories.event())) == (True, {subject.dn}, set())
    download = f"/me/subjects/{subject.pk}/usercert.pem"
    certificate = x509.load_pem_x509_certificate(client.get(download).content)
    assert certificate.not_valid_after_utc == event.ends_at.replace(microsecond=0)
    client.force_login(organiser)
    assert client.get(download).status_code == 404


def test_the_cas_key_is_private_and_its_loss_is_explained(client, event, alice, organiser):
    path = event_ca.key_path(event_ca.find(event))
    assert (path.parent, path.stat().st_mode & 0o777) == (settings.DATA_DIR / "keys", 0o600)
    path.unlink()
    with pytest.raises(Refused, match="restore it"):
        event_ca.issue(alice, event, new_request())
    assert client.get(f"/events/{event.slug}/certificates/ca/crl.pem").status_code == 503
    client.force_login(organiser)
    assert "Its key is missing" in text(client.get(f"/events/{event.slug}/certificates/"))


def test_only_approved_participants_of_a_running_event_are_served(event, alice, organiser):
    registrations.register(waiting := factories.person(), event)
    for person in (waiting, organiser):
        with pytest.raises(Refused, match="approved participants"):
            event_ca.issue(person, event, new_request())
    event.ends_at = timezone.now()
    with pytest.raises(Refused, match="has ended"):
        event_ca.issue(alice, event, new_request())
    certificate_policy.configure(event, organiser, requires_proof=False, issues_certificates=False)
    with pytest.raises(Refused, match="doesn't issue"):
        event_ca.issue(alice, event, new_request())


def test_nobody_else_gets_a_subject_in_the_cas_namespace(event, alice, bob, grid_ca):
    future = event.authority.namespace[:-1] + "OU=People/CN=Alice Example aliceexample"
    for typed in (future, future.upper()):
        with pytest.raises(Refused, match="event's own CA"):
            claim(bob, typed)
    with pytest.raises(Refused, match="event's own CA"):
        keyring.add_subject(bob, subject_from_dn(future.replace("/OU=", r"\/OU=")))
    subject = event_ca.issue(alice, event, request := new_request())
    assert subject.dn == future
    with pytest.raises(Refused, match="event's own CA"):
        prove(bob, event, pki.issue(certificate_of(subject).subject, grid_ca))
    with pytest.raises(Refused, match="Someone else"):
        event_ca.issue(bob, event, request)
    assert claim(alice, subject.chain_pem).is_issued


@pytest.mark.parametrize("how", ["owner", "organiser", "suspension", "erasure"])
def test_revocation_is_published_and_unmaps(client, event, alice, bob, organiser, how):
    subject, kept = event_ca.issue(alice, event, new_request()), event_ca.issue(bob, event, new_request())
    assert published(event) == set()
    if how == "owner":
        client.post(f"/me/subjects/{subject.pk}/remove/")
    elif how == "organiser":
        client.force_login(organiser)
        client.post(f"/events/{event.slug}/certificates/subjects/{subject.pk}/remove/")
    elif how == "suspension":
        registrations.suspend(alice.registrations.get(), organiser, "Why not")
    else:
        alice.subjects.all().delete()
    run_periodic_tasks()
    assert mapped(event) == {kept.dn}
    assert published(event) == {certificate_of(subject).serial_number}
    assert len(mail_to(alice, "was revoked")) == (how != "erasure")


def test_a_replacement_has_a_new_key_and_a_new_subject(event, alice):
    first = event_ca.issue(alice, event, request := new_request())
    keyring.withdraw_subject(first, first.person)
    with pytest.raises(Refused, match="was revoked"):
        event_ca.issue(alice, event, request)
    assert event_ca.issue(alice, event, new_request()).dn == f"{first.dn}.2"


def test_it_needs_renewing_only_if_the_event_is_made_longer(client, event, alice):
    event_ca.issue(alice, event, request := new_request())
    run_periodic_tasks()
    assert "expires soon" not in text(client.get(KEY_PAGE))
    assert not mail_to(alice, "valid until")
    Event.objects.update(ends_at=F("ends_at") + timedelta(days=7))
    event.refresh_from_db()
    run_periodic_tasks()
    assert "expires soon" in text(client.get(KEY_PAGE))
    assert len(mail_to(alice, "now ends later")) == 1
    assert event_ca.issue(alice, event, request).expires_at == event.ends_at.replace(microsecond=0)


def test_the_bundle_is_public_and_limits_the_ca_to_its_namespace(client, event):
    url = f"/events/{event.slug}/certificates/ca/"
    assert event.authority.namespace in text(client.get(url))
    with tarfile.open(fileobj=io.BytesIO(client.get(f"{url}event-ca.tar.gz").content)) as archive:
        files = {member.name: archive.extractfile(member).read().decode() for member in archive}
    stem = (
        pki.run("openssl", "x509", "-noout", "-hash", given=event.authority.certificate_pem).decode().strip()
    )
    assert set(files) == {f"{stem}.{suffix}" for suffix in ("0", "signing_policy", "r0", "crl_url")}
    assert f"'\"{event.authority.namespace}\"'" in files[f"{stem}.signing_policy"]
    assert files[f"{stem}.crl_url"] == f"{settings.PUBLIC_URL}{url}crl.pem\n"
    assert "PRIVATE" not in str(files)


@pytest.mark.parametrize(
    ("name", "ending"), [("Jürgen O'Neil/CN=root", "/CN=Jurgen ONeil CN root {}"), ("山田 花子", "/CN={}")]
)
def test_any_name_gives_a_plain_subject(event, name, ending):
    person = factories.participant(event, name)
    person.refresh_from_db()
    subject = event_ca.issue(person, event, new_request())
    assert subject.dn.endswith("/OU=People" + ending.format(person.account_stem))
