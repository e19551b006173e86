from django.template.loader import render_to_string

from accounts.formats.credentials import host_keys
from tests.support import factories
from tests.support.sites import rig


def test_the_guide_gives_a_sites_fingerprints_and_copy_commands(event):
    keys = {"host_key": factories.ssh_key(), "jump_host_key": factories.ssh_key()}
    site = rig.record(host="::1", port=2222, jump_host="gate.invalid", **keys)
    site.events.add(event)
    person = factories.participant(event)
    event.registrations.update(cluster_user="ada")
    page = render_to_string("accounts/credentials/ssh_guide.html", {"user": person, "event": event})
    assert all(host_keys.fingerprint(key) in page for key in keys.values())
    assert "scp -J ada@gate.invalid:22 -P 2222 entry.c &#x27;ada@[::1]:&#x27;" in page
    assert "scp -J ada@gate.invalid:22 -P 2222 &#x27;ada@[::1]:result.txt&#x27; ." in page


def test_a_manual_site_may_have_no_fingerprint(event):
    rig.record(host_key="", mode="manual").events.add(event)
    person = factories.participant(event)
    event.registrations.update(cluster_user="ada")
    page = render_to_string("accounts/credentials/ssh_guide.html", {"user": person, "event": event})
    assert "ada@alpha.invalid" in page
    assert "Fingerprint" not in page
