"""Ready, the self-test and All gone, as the pages show them."""

import subprocess

import pytest

from accounts.credentials import keyring
from accounts.formats.credentials.keys import read_keys
from accounts.people import registrations
from portal.demo import lab_sites
from testbed.connection import zipapps
from testbed.models import Site, Survey
from testbed.provisioning import agent_client, reconcile, teardown
from testbed.sites import removal, survey
from tests.support import factories
from tests.support.sites.provisioned import RELEASED_AGENT, text_of
from tests.support.waiting import until

pytestmark = pytest.mark.slow

ALICE = "gc-aliceexample"


def ready(bed, **fields):
    bed.enrol(**fields)
    alice = bed.join()
    bed.settle()
    bed.later(Survey)
    assert standing(bed, alice) == ("ready", "passed")
    return alice


def standing(bed, person):
    login = bed.login(person)
    return login.state, login.selftest


def check_now(bed, boss):
    boss.post("/sites/alpha/check/")
    bed.settle()


def test_check_now_repairs_what_it_can_and_shows_the_rest(bed, boss):
    alice = ready(bed)
    bed.sh("alpha", f"usermod -s /usr/sbin/nologin -aG sudo -d /srv {ALICE}; chmod 777 /home/{ALICE}")
    check_now(bed, boss)
    page = text_of(boss.get("/sites/alpha/plan/"))
    for words in ("shell was /usr/sbin/nologin", "in the group sudo", "home was /srv", "had mode 777"):
        assert words in page
    assert bed.can_log_in(alice)

    bed.sh("alpha", f"chown root /home/{ALICE}")
    check_now(bed, boss)
    assert standing(bed, alice) == ("failed", "none")
    assert "belongs to someone else" in text_of(boss.get("/sites/alpha/"))
    bed.sh("alpha", f"chown {ALICE} /home/{ALICE}; chmod 777 /etc/ssh/keys")
    try:
        check_now(bed, boss)
        bed.later(Survey)
        assert (standing(bed, alice), bed.can_log_in(alice)) == (("pending", "none"), False)
    finally:
        bed.sh("alpha", "chmod 755 /etc/ssh/keys")
    check_now(bed, boss)
    bed.later(Survey)
    assert standing(bed, alice) == ("ready", "passed")


def test_a_refused_self_test_ends_ready_until_the_repair_is_approved(bed, organiser):
    alice = ready(bed)
    Site.objects.update(mode=Site.Mode.APPROVE)
    bed.sh("alpha", f"usermod -s /bin/false {ALICE}")
    survey.request_selftest(alice.site_accounts.get())
    bed.settle()
    assert standing(bed, alice) == ("pending", "none")
    reconcile.approve(bed.site(), bed.site().provisioning.plan_digest, organiser)
    bed.settle()
    bed.later(Survey)
    assert (standing(bed, alice), bed.can_log_in(alice)) == (("ready", "passed"), True)


def test_remove_my_other_keys_ends_the_lost_keys_session(bed):
    alice = ready(bed)
    assert bed.can_log_in(alice)
    argv = ["ssh", "-F", bed.folder / "config", "alpha", "echo in; cat"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as session:
        assert session.stdout.readline() == b"in\n"
        keyring.add_keys(alice, read_keys(factories.ssh_key()).keys, replace=True)
        bed.settle()
        until(lambda: session.poll() is not None, 60, "the session to end")
    assert (bed.login(alice).state, bed.can_log_in(alice)) == ("ready", False)


def test_the_released_agents_teardown_is_unverified_until_it_is_upgraded(bed, boss, organiser, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("testbed.connection.zipapps.build", lambda _: RELEASED_AGENT.read_bytes())
        site = bed.enrol()
    people = [bed.join(), bed.join("Bob Builder")]
    bed.settle()
    assert "Ready may be wrong" in text_of(boss.get("/sites/alpha/"))
    bed.sh("alpha", "usermod -d /srv/bob -m gc-bobbuilder")
    bed.later()  # It makes a second home, where the first was.
    for person in people:
        registrations.suspend(person.registrations.get(), organiser, "Left")
    bed.settle()
    assert "2 accounts would be left behind" in removal.obstacles(bed.site())[0]
    teardown.request(site, [ALICE], organiser)
    bed.settle()
    page = text_of(boss.get("/sites/alpha/teardown/"))
    assert ("Unverified" in page, "All gone" in page, bed.has_account("alpha", ALICE)) == (True, False, False)
    assert not people[0].site_accounts.exists()

    bed.lab.put("alpha", lab_sites.AGENT_PATH, zipapps.build("agent"))
    bed.lab.run("alpha", ["python3", lab_sites.AGENT_PATH, *agent_client.install_arguments(site)])
    teardown.request(site, ["gc-bobbuilder"], organiser)
    bed.settle()
    assert "All gone" in text_of(boss.get("/sites/alpha/teardown/"))
    assert bed.sh("alpha", "find /home /srv -name '*bob*'") == ""
    boss.post("/sites/alpha/remove/")
    assert not Site.objects.exists()
