"""A participant and an organiser go through the key and certificate pages in a real browser."""

import pytest
from playwright.sync_api import expect

from accounts.formats.certificates import proof
from testbed.models import Site
from testbed.sites import editing
from tests.support import factories
from tests.support.browser import chromium, log_in, look
from tests.support.credentials import pki
from tests.support.credentials.pages import ALICE, ALICE_DN, new_request


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.slow
def test_from_registration_to_a_proven_and_an_issued_certificate(live_server, organiser):
    event, alice = factories.event(uses_certificates=True), factories.person()
    approved = factories.participant(event, "山田 花子", key=factories.ssh_key())
    ca = pki.issue("CN=Example CA,O=Example Grid,C=JP", ca=True, days=(-1, 900))
    holder = pki.issue(ALICE, ca, days=(-1, 12))
    site = Site(name="kyoto", host="login.example.org", port=2222, note="Turn on the campus VPN first.")
    editing.save(site, None)
    Site.objects.update(host_key=factories.ssh_key())
    event.sites.add(site)
    approved.registrations.update(cluster_user="hanako")

    with chromium(live_server.url) as new_page:
        settings = log_in(new_page(), organiser.email, factories.PASSWORD)
        settings.goto(f"/events/{event.slug}/certificates/")
        settings.get_by_label("CA files").set_input_files({"name": "ca.0", "mimeType": "", "buffer": ca.der})
        press(settings, "Trust")
        settings.get_by_label("Map only proven subjects").check()
        settings.get_by_label("Issue certificates").check()
        press(settings, "Save")

        page = log_in(new_page(), alice.email, factories.PASSWORD)
        page.goto(f"/events/{event.slug}/register/")
        page.get_by_label("Affiliation").fill("Kyoto University")
        page.get_by_label("SSH public key").fill(f'from="10.*" {factories.ssh_key()} alice@laptop')
        page.get_by_label("Certificate or its subject").fill("C=JP,O=Example Grid,CN=Alice Example")
        page.get_by_label("I accept the use policy").check()
        press(page, "Register")
        expect(page.get_by_label("Affiliation")).to_have_value("Kyoto University")
        look(page, "register-readings")
        page.get_by_label(ALICE_DN).check()
        press(page, "Confirm and register")

        page.goto("/me/credentials/")
        page.get_by_label("SSH public key").fill(factories.ssh_key())
        page.get_by_label("Certificate or its subject").fill(holder.pem)
        press(page, "Check")
        look(page, "credentials-preview")
        press(page, "Save")
        look(page, "credentials-claimed")
        page.get_by_role("link", name="Prove", exact=True).click()
        look(page, "prove")
        challenge = page.locator("code", has_text="openssl dgst").inner_text().split()[1]
        page.get_by_label("Signature").fill(proof.sign_challenge(challenge, holder.key_pem))
        page.get_by_label("Certificate").fill(holder.pem)
        press(page, "Prove")
        expect(page.locator(".subjects .badge")).to_have_text("Proven")

        page = log_in(new_page(), approved.email, factories.PASSWORD)
        page.goto("/me/credentials/")
        page.get_by_role("link", name="Get one from the event").click()
        look(page, "certificate-request")
        page.get_by_label("Certificate request").fill(new_request())
        press(page, "Request a certificate")
        look(page, "certificate")
        page.goto("/me/credentials/")
        page.get_by_role("link", name="Windows").click()
        for step in ("1. Make a key", "3. Copy a file", "4. If it doesn't work"):
            page.get_by_text(step).click()
        expect(page.locator("[data-site=kyoto]")).to_contain_text("ssh -p 2222 hanako@login.example.org")
        look(page, "credentials-guide")

        settings.reload()
        look(settings, "certificates")
        row = settings.get_by_role("row", name="山田")
        row.get_by_text("Revoke…").click()
        press(row, "Revoke for good")
        expect(settings.get_by_text("1 issued, 1 revoked")).to_be_visible()
        settings.get_by_role("link", name="the trust bundle's page").click()
        look(settings, "event-ca")
