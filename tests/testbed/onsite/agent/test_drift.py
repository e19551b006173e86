"""Accounts that root has changed behind the agent's back, and keys that are removed."""

import subprocess

import pytest

from tests.support.sites.agent import account, actions, bare, states
from tests.support.sites.directory import join_directory

pytestmark = pytest.mark.slow

# What root does, what the repair then says, and whether ssh refuses the person meanwhile.
REPAIRED = [
    ("usermod -s /usr/sbin/nologin gc-ada", "its shell was /usr/sbin/nologin", True),
    ("usermod -s /opt/gone gc-ada", "its shell was /opt/gone", True),
    ("usermod -d /nonexistent gc-ada", "its home was /nonexistent", False),
    ("usermod -d /home/gc-b gc-ada", "its home was /home/gc-b", False),
    ("usermod -p $(openssl passwd -6 secret) gc-ada", "its password was set", False),
    ("passwd -d gc-ada", "its password was set", False),
    ("sed -i s/^gc-ada:x:/gc-ada::/ /etc/passwd", "/etc/passwd held a password", False),
    ("chage -d 0 gc-ada", "its password had expired", True),
    ("chage -d 2020-01-01 -M 30 gc-ada", "its password had expired", True),
    ("usermod -e 2020-01-01 gc-ada", "it was expired", True),
    ("chmod 777 /home/gc-ada", "had mode 777", False),
    ("chmod 000 /home/gc-ada", "had mode 000", False),
    ("usermod -aG sudo gc-ada", "it was in the group sudo", False),
    (
        "groupadd ops; echo '%ops ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ops; usermod -aG ops gc-ada",
        "it was in the group ops",
        False,
    ),
    ("usermod -g root gc-ada", "its group was root", False),
]
FACTS = "getent passwd gc-ada; getent shadow gc-ada | cut -d: -f2,8; id gc-ada; stat -c %a /home/gc-ada"


def selftest(site, name="gc-ada"):
    return site.ask("selftest", names=[name])["selftests"][name]


def answer(site, *accounts):
    return site.apply(*accounts)["accounts"][accounts[0]["name"]]


def test_what_root_changed_fails_the_self_test_and_is_repaired(site):
    wish = site.ada(), account("gc-b")
    site.apply(*wish)
    before = site.sh(FACTS)
    for damage, detail, is_refused in REPAIRED:
        site.sh(damage)
        assert not (is_refused and site.can_log_in()), damage
        (step,) = selftest(site)["steps"]
        assert (step["ok"], detail in step["output"]) == (False, True), (damage, step)
        reply = site.apply(*wish)
        (change,) = reply["changes"]
        assert (change["drift"], detail in change["detail"]) == (True, True), (damage, change)
        assert (states(reply)["gc-ada"], site.sh(FACTS)) == ("ready", before), damage
        assert not is_refused or site.can_log_in(), damage
    assert site.plan(*wish)["changes"] == []
    assert selftest(site)["ok"]
    assert site.succeeds("pwck -qr; grpck -r; ! grep -q ':.*:.*:.*gc-ada' /etc/gshadow")


def test_what_only_the_site_can_mend_is_not_ready(site):
    uid = answer(site, site.ada(), account("gc-b"))["uid"]
    rules = "/etc/ssh/sshd_config.d/test.conf"
    for damage, state, message, cure in [
        ("chown judge /home/gc-ada", "failed", "belongs to someone else", "chown gc-ada /home/gc-ada"),
        (f"echo DenyUsers gc-ada > {rules}", "failed", "DenyUsers gc-ada", f"rm {rules}"),
        (f"printf 'Match User gc-ada\\nPubkeyAuthentication no' > {rules}", "failed", "a key", f"rm {rules}"),
        ("usermod -u 2000 gc-ada", "conflict", f"uid from {uid} to 2000", f"usermod -u {uid} gc-ada"),
    ]:
        site.sh(damage)
        assert not selftest(site)["ok"], damage
        reply = site.apply(site.ada(), account("gc-b"))
        assert states(reply) == {"gc-ada": state, "gc-b": "ready"}, damage
        assert message in reply["accounts"]["gc-ada"]["messages"][0]
        site.sh(cure)
        assert answer(site, site.ada(), account("gc-b"))["state"] == "ready", damage
    assert site.can_log_in()
    for damage in ("chmod 600 /etc/ssh/keys/gc-ada", "chmod 777 /etc/ssh/keys", "touch /etc/nologin"):
        site.sh(damage)
        assert (site.can_log_in(), selftest(site)["ok"]) == (False, False), damage
        site.sh("chmod 644 /etc/ssh/keys/gc-ada; chmod 755 /etc/ssh/keys")


def test_harmless_changes_stay_and_a_resumed_account_is_repaired_at_once(site):
    site.apply(site.ada())
    site.sh("usermod -s /bin/sh -aG users gc-ada; chmod 750 /home/gc-ada")
    reply = site.apply(site.ada())
    assert (reply["changes"], states(reply)) == ([], {"gc-ada": "ready"})
    assert "group users" in reply["accounts"]["gc-ada"]["unverified"][0]
    site.set_policy(allowed_groups="users")
    assert answer(site, site.ada())["unverified"] == []

    site.apply(site.ada("suspended"))
    site.sh("usermod -s /bin/false -aG sudo gc-ada")
    site.apply(site.ada())
    assert site.person.ssh(site.info, "gc-ada", "id -Gn").stdout == "gc-ada users\n"


def test_a_moved_home_is_followed_and_its_keys_work(home_keys_site):
    site = home_keys_site
    site.apply(site.ada())
    site.sh("echo mine > work", user="gc-ada")
    site.sh("usermod -d /srv/ada -m gc-ada")
    assert actions(site.apply(site.ada()), drift=True) == ["follow_home"]
    assert site.apply(site.ada())["changes"] == []
    assert site.person.ssh(site.info, "gc-ada", "pwd; cat work").stdout == "/srv/ada\nmine\n"
    assert not site.succeeds("test -e /home/gc-ada")


def test_a_hook_keeps_the_groups_and_password_that_it_gives_but_not_sudo(site):
    site.set_policy(create_account="useradd -M -g users -G judges -p 0123456789abc -u {uid} {name}")
    site.apply(site.ada())
    site.sh("usermod -aG sudo gc-ada")
    reply = site.apply(site.ada())
    assert (actions(reply), states(reply)) == (["update_account"], {"gc-ada": "ready"})
    assert "has a password" in " ".join(reply["accounts"]["gc-ada"]["unverified"])
    assert site.sh("id -Gn gc-ada; getent shadow gc-ada | cut -d: -f2") == "users judges\n0123456789abc"


def test_an_account_in_a_directory_is_reported_and_left_alone(site):
    join_directory(site, site.info.uid_range[0])
    site.sh("touch /run/ldap-up")
    site.set_policy(directory_user="root", create_account="touch /run/ldap-member")
    wish = account("gc-ldap")
    site.apply(wish)
    site.sh("touch /run/ldap-nologin")
    reply = site.apply(wish)
    assert (reply["changes"], states(reply)) == ([], {"gc-ldap": "failed"})
    assert "allows no login" in selftest(site, "gc-ldap")["steps"][0]["output"]
    site.sh("rm /run/ldap-nologin")
    assert states(site.apply(wish)) == {"gc-ldap": "ready"}


@pytest.mark.parametrize("kind", ["site", "home_keys_site"])
def test_removing_a_key_ends_its_session_and_sets_added_keys_aside(kind, request):
    site = request.getfixturevalue(kind)
    new, spare = site.new_client("new"), site.new_client("spare")
    site.apply(site.ada(), account("gc-b"))
    site.sh("setsid sleep 600 >/dev/null 2>&1 &", user="gc-b")
    adding = f"mkdir -p .ssh; echo '{spare.public_key}' | tee -a .ssh/authorized_keys2"
    argv = [
        *site.ssh_argv(site.person, "gc-ada"),
        f"{adding}; while sleep 0.05; do {adding} >/dev/null; done",
    ]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as session:
        assert session.stdout.readline()
        site.apply(site.ada(keys=[bare(site.person), bare(new)]), account("gc-b"))
        assert session.poll() is None  # Adding a key ends nothing.
        reply = site.apply(site.ada(keys=[bare(new)]), account("gc-b"))
        assert session.wait(240) == 255
    assert (actions(reply), states(reply)["gc-ada"]) == (["set_keys", "end_sessions"], "ready")
    assert [site.can_log_in(client=client) for client in (new, site.person, spare)] == [True, False, False]
    assert site.succeeds(f"grep -q '{bare(spare)}' /home/gc-ada/.ssh/*.suspended-*; pgrep -u gc-b")
    assert site.apply(site.ada(keys=[bare(new)]), account("gc-b"))["changes"] == []


def test_a_step_that_keeps_failing_neither_hides_a_removal_nor_repeats_it(site):
    site.set_policy(push="false")
    site.apply(site.ada())
    assert "end_sessions" in actions(site.apply(site.ada(keys=[])))
    assert "end_sessions" not in actions(site.apply(site.ada(keys=[])))
