"""Claims, proofs, trusted CAs and expiry."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.credentials import certificate_policy, subject_proofs
from accounts.errors import Refused
from accounts.formats.certificates import proof
from accounts.formats.credentials.errors import CredentialError
from accounts.models import CertificateSettings, Event, Installation, ProofChallenge
from accounts.people import registrations
from portal.tasks import run_periodic_tasks
from portal.workflows.next_steps import logins as next_steps
from tests.support import factories
from tests.support.credentials import pki
from tests.support.credentials.pages import (
    ALICE,
    ALICE_DN,
    KEY_PAGE,
    claim,
    mail_to,
    mapped,
    prove,
    text,
    upload,
)

POLICY = """access_id_CA X509 '/C=JP/O=Example Grid/CN=Example CA'
pos_rights globus CA:sign
cond_subjects globus '"{}"'
"""


def require_proof(event, organiser):
    certificate_policy.configure(event, organiser, requires_proof=True, issues_certificates=False)


def test_the_pages_openssl_line_proves_and_displaces_a_claim(client, event, alice, bob, grid_ca, tmp_path):
    claim(bob, ALICE_DN.upper())
    holder, url = pki.issue(ALICE, grid_ca), f"/events/{event.slug}/certificates/prove/"
    (tmp_path / ".globus").mkdir()
    (tmp_path / ".globus/userkey.pem").write_bytes(holder.key_pem)
    line = re.search("<code>(echo .*?)</code>", text(client.get(url)))[1]
    signature = pki.run("sh", "-c", line, env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}).decode()
    client.get(url)
    form = {"signature": signature, "certificate": holder.pem}
    assert client.post(url, form).status_code == 302
    assert (alice.subjects.get().dn, alice.subjects.get().is_proven) == (ALICE_DN, True)
    assert not bob.subjects.exists()
    [notice] = mail_to(bob, "its holder has proven it")
    assert alice.email not in notice.body
    assert "used already" in text(client.post(url, form))
    with pytest.raises(Refused, match="has proven"):
        claim(bob, holder.pem)


def test_a_proof_is_for_one_person_and_one_hour(event, alice, bob, grid_ca):
    holder = pki.issue(ALICE, grid_ca)
    signature = proof.sign_challenge(subject_proofs.challenge(alice, event).text, holder.key_pem)
    subject_proofs.challenge(bob, event)
    with pytest.raises(CredentialError, match="does not match"):
        subject_proofs.prove(bob, event, holder.pem, signature)
    ProofChallenge.objects.update(expires_at=timezone.now())
    with pytest.raises(Refused, match="run out"):
        subject_proofs.prove(alice, event, holder.pem, signature)
    run_periodic_tasks()
    assert not ProofChallenge.objects.exists()


def test_a_look_alike_ca_proves_nothing(event, alice, bob, grid_ca):
    claim(alice, ALICE_DN)
    forged = pki.issue(ALICE, pki.issue(grid_ca.certificate.subject, ca=True))
    with pytest.raises(CredentialError, match="not signed by a CA that this event trusts"):
        prove(bob, event, forged)
    assert alice.subjects.exists()


def test_a_proof_does_not_displace_a_proof(event, alice, bob, grid_ca):
    own = claim(alice, ALICE_DN)
    assert prove(alice, event, pki.issue(ALICE, grid_ca)).pk == own.pk
    with pytest.raises(Refused, match="has proven"):
        prove(bob, event, pki.issue(ALICE, grid_ca))
    assert claim(alice, ALICE_DN).is_proven


def test_requiring_proof_unmaps_claims_and_tells_their_holders(client, event, alice, bob, organiser, grid_ca):
    claim(alice, ALICE_DN)
    proven = prove(bob, event, pki.issue("CN=Bob,O=Example Grid,C=JP", grid_ca))
    assert mapped(event) == {ALICE_DN, proven.dn}
    revision = Installation.get().access_revision
    require_proof(event, organiser)
    assert mapped(event) == {proven.dn}
    assert Installation.get().access_revision > revision
    assert (len(mail_to(alice, "only proven")), len(mail_to(bob, "only proven"))) == (1, 0)
    assert "maps only proven subjects" in text(client.get(KEY_PAGE))


def test_another_event_on_the_site_is_no_way_round_the_requirement(event, alice, organiser, grid_ca):
    lenient = factories.event(uses_certificates=True)
    registrations.approve(registrations.register(alice, lenient), None)
    claim(alice, ALICE_DN)
    require_proof(event, organiser)
    assert (mapped(event, lenient), mapped(lenient)) == (set(), {ALICE_DN})
    Event.objects.filter(pk=event.pk).update(ends_at=timezone.now())
    assert (mapped(event), mapped(event, lenient)) == (set(), {ALICE_DN})


def test_proof_cannot_be_required_while_nobody_could_give_it(client, event, organiser):
    client.force_login(organiser)
    answer = client.post(f"/events/{event.slug}/certificates/", {"requires_proof": "on"})
    assert "Nobody could prove" in text(answer)
    assert not CertificateSettings.of(event).requires_proof


def test_the_organiser_manages_trusted_cas(client, event, alice, organiser):
    url, ca = f"/events/{event.slug}/certificates/", pki.issue("CN=Example CA,O=Example Grid,C=JP", ca=True)
    assert client.post(f"{url}trusted/", {"authority": ca.pem}).status_code == 403
    client.force_login(organiser)
    assert "not marked as a CA" in text(client.post(f"{url}trusted/", {"authority": pki.issue(ALICE).pem}))
    files = [upload(ca.der), upload(POLICY.format("/C=JP/*"))]
    client.post(f"{url}trusted/", {"authority_file": files})
    client.post(f"{url}trusted/", {"authority": ca.pem})
    trusted = event.trusted_authorities.get()
    assert trusted.namespaces == ["/C=JP/*"]
    assert "out of date" in text(client.post(f"{url}trusted/", {"authority": pki.crl(ca, days=-1)}))
    prove(alice, event, pki.issue(ALICE, ca))
    assert ALICE_DN in text(client.get(url))
    client.post(f"{url}trusted/{trusted.pk}/remove/")
    assert not alice.subjects.get().is_proven
    assert mail_to(alice, "no longer counts as proven")


def test_a_new_crl_or_policy_undoes_only_the_proofs_it_covers(event, alice, bob, organiser, grid_ca):
    holder, other = pki.issue(ALICE, grid_ca), pki.issue("CN=Bob,O=Other,C=JP", grid_ca)
    prove(alice, event, holder)
    prove(bob, event, other)
    subject_proofs.trust_authorities(event, [POLICY.format("/C=JP/O=Example Grid/*")], organiser)
    assert (alice.subjects.get().is_proven, bob.subjects.get().is_proven) == (True, False)
    subject_proofs.trust_authorities(event, [pki.crl(grid_ca, holder)], organiser)
    assert not alice.subjects.get().is_proven
    assert mail_to(alice, "has revoked")


def test_the_organiser_can_free_a_subject_that_an_outsider_claimed(client, event, organiser):
    subject = claim(outsider := factories.person("Mallory"), ALICE_DN)
    client.force_login(organiser)
    url = f"/events/{event.slug}/certificates/"
    assert "Mallory" in text(client.get(url, {"q": "alice example"}))
    client.post(f"{url}subjects/{subject.pk}/remove/")
    assert not outsider.subjects.exists()
    assert mail_to(outsider, "An organiser did this")


def test_expiry_is_shown_and_mailed_once_for_each_certificate(client, alice, bob):
    claim(alice, pki.issue(ALICE, days=(-300, 10)).pem)
    claim(bob, pki.issue("CN=Bob,O=Grid", days=(-1, 90)).pem)
    claim(outsider := factories.person(), pki.issue("CN=Gone,O=Grid", days=(-1, 2)).pem)
    run_periodic_tasks()
    run_periodic_tasks()
    assert [len(mail_to(person, "Renew it")) for person in (alice, bob, outsider)] == [1, 0, 0]
    assert "expires soon" in text(client.get(KEY_PAGE))

    claim(alice, pki.issue(ALICE, days=(-1, 365)).pem)
    run_periodic_tasks()
    assert "expires soon" not in text(client.get(KEY_PAGE))
    alice.subjects.update(expires_at=timezone.now() + timedelta(days=29))
    run_periodic_tasks()
    assert len(mail_to(alice, "Renew it")) == 2


def test_the_next_steps_ask_for_proof_and_renewal(event, alice, organiser, grid_ca):
    def to_do():
        return [step.title for step in next_steps.steps(alice, event) if not step.done]

    require_proof(event, organiser)
    assert to_do() == []
    claim(alice, pki.issue(ALICE, days=(-1, 5)).pem)
    assert to_do() == ["Renew your certificate", "Prove your certificate"]
    prove(alice, event, pki.issue(ALICE, grid_ca, days=(-1, 300)))
    assert to_do() == []
