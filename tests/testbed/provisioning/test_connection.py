"""Reaching a site: jump host, sudo, host keys, the preflight, and rotation of the portal's keys."""

import dataclasses
import re
from datetime import timedelta

import pytest
from django.conf import settings
from django.db.models import F
from django.utils import timezone

from accounts.formats.credentials import host_keys
from accounts.models import AuditEntry
from portal.demo.lab_sites import AGENT_PATH
from testbed import ssh
from testbed.connection import site_ssh, zipapps
from testbed.models import Health, KeyChange, Provisioning, Site, Survey, identities
from testbed.provisioning import agent_client
from testbed.sites import downloads, editing, preflight, readiness, rotation
from tests.support.sites import rig
from tests.support.sites.balancer import balancing
from tests.support.sites.provisioned import text_of

pytestmark = pytest.mark.slow

ALICE = "gc-aliceexample"


def confirm_host_key(boss, **fields):
    page = boss.post("/sites/alpha/connect/", {"action": "fetch", **fields}).content.decode()
    boss.post("/sites/alpha/host-key/", {"offer": re.search(r'name="offer" value="([^"]+)"', page)[1]})
    return re.search(r'id="offered">([^<]+)', page)[1]


def install(bed, name="alpha"):
    """What the site's administrator does with the command on the page."""
    bed.lab.put(name, AGENT_PATH, zipapps.build("agent"))
    uids = "{}-{}".format(*bed.lab_site(name).uid_range)
    bed.sh(name, f"{agent_client.install_command(bed.site(name))} --uid-range {uids}")


def open_jump_host(bed):
    bed.lab_site("beta")
    bed.sh("beta", "id hop || useradd -m -p '*' hop")
    bed.lab.put("beta", "/etc/ssh/keys/hop", f"{agent_client.jump_key_line(bed.site())}\n".encode())


def preflight_results(bed):
    def finished():
        results = preflight.results(bed.site().provisioning)
        return all(result.state != "waiting" for result in results) and results

    return {result.title: result for result in bed.worker.run_until(finished)}


def test_adding_a_site_behind_a_jump_host_with_sudo(bed, boss):
    alpha, beta = bed.lab_site("alpha"), bed.lab_site("beta")
    form = {
        "name": "alpha",
        "host": alpha.host,
        "port": alpha.port,
        "events": [bed.event.pk],
        "enabled": "on",
        "judge_user": "judge",
        "agent_user": "gcagent",
        "mode": "automatic",
        "scheduler": "fork",
        "slots": 1,
        "jump_host": beta.host,
        "jump_port": beta.port,
        "jump_user": "hop",
        "work_dir": alpha.work_dir,
        "python": alpha.python,
    }
    assert boss.post("/add-site/", form).url == "/sites/alpha/connect/"
    open_jump_host(bed)
    assert confirm_host_key(boss, jump="1") == host_keys.fingerprint(beta.host_key)
    assert confirm_host_key(boss) == host_keys.fingerprint(alpha.host_key)
    bed.settle()
    assert "Please install the agent" in text_of(boss.get("/sites/alpha/connect/"))
    # Until then it knocks rarely, and the rest doesn't read as a dead worker.
    assert "step 2" in rig.check(bed.site()).problems[0]["advice"]
    for model in (Health, Provisioning):
        assert model.objects.get().due_at > timezone.now() + timedelta(minutes=3)
    Health.objects.update(checked_at=timezone.now() - timedelta(minutes=5))
    assert Health.objects.get().state == "down"

    install(bed)
    alice = bed.join()
    boss.post("/sites/alpha/connect/", {"action": "test"})
    results = preflight_results(bed)
    assert {result.state for result in results.values()} == {"ok"}, results
    assert "in the sandbox" in results["Sandbox in a job"].seen
    assert bed.login(alice).state == "ready"
    assert re.search(r"sudo.*gcagent.*gridchallenge-agent", bed.sh("alpha", "cat /var/log/syslog"))
    assert ssh.run(bed.site().jump_target(), ["id"], seconds=60).stdout == b""

    bed.enrol("beta")  # Participants pass the jump host with an account of the same name.
    bed.settle()
    assert bed.can_log_in(alice)
    bed.cut_off("beta")
    bed.later()
    assert f"port {beta.port}" in bed.site().provisioning.error


def test_a_changed_host_key_stops_everything_until_it_is_confirmed(bed, boss):
    bed.enrol()
    bed.settle()
    keys = "/etc/ssh/ssh_host_ed25519_key"
    restore = "cp -p /root/ssh_host_* /etc/ssh/; lab-service sshd restart"
    swap = f"rm {keys}*; ssh-keygen -q -t ed25519 -N '' -f {keys}; lab-service sshd restart"
    bed.sh("alpha", f"cp -p {keys}* /root/; {swap}")
    try:
        ssh.close_idle(0)
        alice = bed.join()
        bed.settle()
        assert "The host key has changed" in text_of(boss.get("/sites/alpha/connect/"))
        assert AuditEntry.objects.filter(action="site.host_key_changed").count() == 1
        bed.sh("alpha", restore)  # Even the old key's return needs a person.
        bed.later(Provisioning, Survey)
        assert (bed.login(alice).state, bed.has_account("alpha", ALICE)) == ("pending", False)
        with pytest.raises(ssh.HostKeyChanged):
            site_ssh.run(bed.site(), "judge", ["true"], b"", seconds=60)
        bed.sh("alpha", swap)
        assert confirm_host_key(boss) == bed.sh("alpha", f"ssh-keygen -lf {keys}.pub").split()[1]
        bed.settle()
        assert bed.can_log_in(alice)
    finally:
        bed.sh("alpha", restore)


def test_the_preflight_gives_the_request_for_each_refusal(bed, boss):
    bed.enrol(preamble="case $PWD in */runs/*) PATH=/usr/local/in-job:$PATH;; esac")
    failing = b"#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n"
    bed.lab.put("alpha", "/usr/local/in-job/bwrap", failing, 0o755)  # It still works on a login.
    bed.sh("alpha", "echo 'AllowGroups root judge' >> /etc/ssh/sshd_config; lab-service sshd restart")
    undo = "sed -i /^AllowGroups/d /etc/ssh/sshd_config; lab-service sshd restart"
    try:
        alice = bed.join()
        boss.post("/sites/alpha/connect/", {"action": "test"})
        failed = {title for title, result in preflight_results(bed).items() if result.state == "failed"}
        assert failed == {"Login rules", "Sandbox in a job"}
        page = text_of(boss.get("/sites/alpha/connect/"))
        assert "Please add `gc-*` to AllowGroups" in page
        assert "Mend it or remove it" in page
        assert (bed.login(alice).state, bed.can_log_in(alice)) == ("pending", False)
    finally:
        bed.sh("alpha", undo)
    Provisioning.objects.update(preflight_due_at=F("preflight_due_at") - preflight.RECHECK)
    bed.later(Survey)
    assert (bed.login(alice).state, bed.can_log_in(alice)) == ("ready", True)


def accepts(target, key):
    try:
        ssh.run(dataclasses.replace(target, private_key=key), ["true"], seconds=60, fresh=True)
    except ssh.SshError as error:
        if "refused the portal's key" not in str(error):
            raise
        return False
    return True


def test_one_sites_keys_open_no_other(bed):
    alpha, beta = bed.enrol("alpha"), bed.enrol("beta")
    for role in ("judge", "agent"):
        assert accepts(beta.target(role), beta.target(role).private_key)
        assert not accepts(beta.target(role), alpha.target(role).private_key)


def test_rotation_locks_the_portal_out_of_no_site(bed, boss, organiser, mailoutbox):
    alpha, beta = bed.enrol("alpha"), bed.enrol("beta", judge_only=True)
    editing.add_administrator(alpha, organiser.email, organiser)
    bed.sh(
        "beta",
        "sed -i 's/^/restrict /' .ssh/authorized_keys; echo '# Mine' >> .ssh/authorized_keys",
        user="judge",
    )
    old = {role: alpha.target(role).private_key for role in ("judge", "agent")}
    old_on_beta = beta.target("judge").private_key
    bed.cut_off("beta")
    for _ in range(2):  # The second while both sites are still behind on the first.
        boss.post("/portal-keys/")
        alice = bed.join()
        bed.settle()
        assert bed.login(alice).state == "ready"
    assert identities.private_key(alpha.identity, "agent") != old["agent"]
    assert KeyChange.objects.count() == 2

    bed.sh("beta", "lab-service sshd start")
    assert site_ssh.run(beta, "judge", ["id", "-un"], b"", seconds=60).stdout == b"judge\n"
    bed.later(KeyChange)
    assert [change.site for change in KeyChange.objects.all()] == [alpha]
    kept = bed.sh("beta", "cat .ssh/authorized_keys", user="judge")
    assert kept == f"restrict {beta.portal_key('judge')}\n# Mine\n"
    assert not accepts(beta.target("judge"), old_on_beta)

    # The agent's key waits for the administrator, and the portal notices by itself.
    command = [mail.body for mail in mailoutbox if "new keys" in mail.subject][-1].splitlines()[2]
    assert command in text_of(boss.get("/portal-keys/"))
    bed.sh("alpha", command)
    ssh.close_idle(0)
    bob = bed.join("Bob Builder")
    bed.settle()
    assert bed.login(bob).state == "ready"
    assert not any(accepts(alpha.target(role), key) for role, key in old.items())
    assert (KeyChange.objects.count(), identities.serials()) == (0, [3])


def test_rotation_through_a_jump_host(bed, organiser):
    beta = bed.lab_site("beta")
    site = bed.enrol(
        judge_only=True,
        jump_host=beta.host,
        jump_port=beta.port,
        jump_user="hop",
        jump_host_key=beta.host_key,
    )
    open_jump_host(bed)
    rotation.begin(organiser)
    bed.settle()
    change = KeyChange.objects.get()
    assert (change.judge, change.jump) == (2, 1)
    assert site_ssh.run(site, "judge", ["hostname"], b"", seconds=60, fresh=True).stdout == b"alpha\n"
    assert agent_client.jump_key_line(site) in rotation.request_for(site)
    open_jump_host(bed)
    bed.later(KeyChange)
    assert not KeyChange.objects.exists()
    assert site_ssh.run(site, "judge", ["hostname"], b"", seconds=60, fresh=True).stdout == b"alpha\n"


def as_judge(bed, *argv):
    return site_ssh.run(bed.site(), "judge", argv, b"", seconds=60, fresh=True).stdout.decode().strip()


def offers(page):
    return re.findall(r'name="offer" value="([^"]+)"', page.content.decode())


def test_login_nodes_keys_are_confirmed_together_and_removed_one_by_one(bed, boss):
    alpha, beta = bed.lab_site("alpha"), bed.lab_site("beta")
    with balancing(alpha.port, beta.port) as port:
        site = bed.enrol(judge_only=True, port=port)
        bed.lab.authorize_judge("beta", site.portal_key("judge"))
        found = offers(boss.post("/sites/alpha/connect/", {"action": "fetch"}))
        assert "Tick at least one" in text_of(boss.post("/sites/alpha/host-key/", follow=True))
        boss.post("/sites/alpha/host-key/", {"offer": found})
        assert {as_judge(bed, "hostname") for _ in range(2)} == {"alpha", "beta"}
        pinned = downloads.known_hosts([readiness.Login(bed.site(), "ada", "ready")])
        assert pinned == "".join(f"[{site.host}]:{port} {each.host_key}\n" for each in (alpha, beta))

        removal = {"action": "remove", "fingerprint": host_keys.fingerprint(beta.host_key)}
        boss.post("/sites/alpha/connect/", removal)
        with pytest.raises(ssh.HostKeyChanged):
            [as_judge(bed, "true") for _ in range(2)]
        assert (bed.site().host_key, bed.site().changed_host_key) == (alpha.host_key, beta.host_key)
        pasted = boss.post("/sites/alpha/connect/", {"action": "paste", "keys": f"beta {beta.host_key}"})
        page = boss.post("/sites/alpha/host-key/", {"offer": offers(pasted)}, follow=True)
        assert "The earlier keys are still trusted" in text_of(page)
        assert "jobs run on the machine that answers" in text_of(page)
        assert {as_judge(bed, "hostname") for _ in range(2)} == {"alpha", "beta"}


@pytest.fixture
def configure(bed):
    def configure(text):
        bed.lab.put("alpha", "/etc/ssh/sshd_config.d/test.conf", f"{text}\n".encode())
        bed.sh("alpha", "lab-service sshd restart")
        ssh.close_idle(0)

    yield configure
    configure("")


def test_a_host_authority_is_offered_and_serves_participants_too(bed, boss, configure):
    site, key = bed.enrol(), "/etc/ssh/ssh_host_ed25519_key"
    bed.sh("alpha", f"ssh-keygen -qN '' -f ca -t ed25519; ssh-keygen -qs ca -I a -h -n {site.host} {key}.pub")
    configure(f"HostCertificate {key}-cert.pub")
    _, authority = offers(boss.post("/sites/alpha/connect/", {"action": "fetch"}))
    boss.post("/sites/alpha/host-key/", {"offer": authority})
    boss.post(
        "/sites/alpha/connect/", {"action": "remove", "fingerprint": host_keys.fingerprint(site.host_key)}
    )
    assert bed.site().host_key == "@cert-authority " + bed.sh("alpha", "cut -d' ' -f1,2 ca.pub").strip()
    alice = bed.join()
    bed.settle()
    assert bed.can_log_in(alice)


@pytest.mark.parametrize(
    ("key_type", "accepted"), [("ecdsa", "ecdsa-sha2-nistp256"), ("rsa", "rsa-sha2-512")]
)
def test_another_type_of_key_is_found_by_trying_and_rotated(
    bed, boss, organiser, configure, key_type, accepted
):
    bed.enrol(judge_only=True)
    configure(f"PubkeyAcceptedAlgorithms {accepted}")
    with pytest.raises(ssh.LoginRefused):
        as_judge(bed, "true")
    page = boss.post("/sites/alpha/connect/", {"action": "key-type", "key_type": key_type}, follow=True)
    line, old = page.context["judge_key"], bed.site().target("judge").private_key
    bed.sh("alpha", f"echo {line} > .ssh/authorized_keys", user="judge")
    Site.objects.update(key_type="ed25519")
    assert (as_judge(bed, "id", "-un"), bed.site().key_type) == ("judge", key_type)

    rotation.begin(organiser)
    bed.settle()
    assert not KeyChange.objects.exists()
    assert as_judge(bed, "cat", ".ssh/authorized_keys") == agent_client.judge_key_line(bed.site()) != line
    assert not accepts(bed.site().target("judge"), old)
    assert all(".2" in path.name for path in (settings.DATA_DIR / "keys").glob("judge-key*"))


def test_the_page_has_the_request_while_a_second_factor_is_asked_for(bed, boss, configure):
    bed.enrol(judge_only=True)
    configure("KbdInteractiveAuthentication yes\nAuthenticationMethods publickey,keyboard-interactive")
    assert "second factor" in rig.check(bed.site()).problems[0]["seen"]
    assert "Match User judge\n    Pubkey" in boss.get("/sites/alpha/connect/").content.decode()
    configure("")
    as_judge(bed, "true")
    assert "Match User" not in text_of(boss.get("/sites/alpha/connect/"))


def test_a_login_node_with_a_record_of_its_own_cannot_answer_for_a_revocation(bed):
    site, alice, beta = bed.enrol(), bed.join(), bed.lab_site("beta")
    bed.settle()
    bed.lab.put("beta", AGENT_PATH, zipapps.build("agent"))
    bed.sh("beta", agent_client.install_command(site))
    Site.objects.update(port=beta.port, host_key=f"{site.host_key}\n{beta.host_key}")
    assert "Login nodes" in [result.title for result in preflight.results(bed.site().provisioning)]
    site.suspensions.create(person=alice, reason="Test", by_organiser=True)
    bed.later()
    assert "in the record of alpha, but beta answered" in bed.site().provisioning.error
    assert bed.login(alice).label == "Not closed yet"
