"""The site's hooks, and the preflight checks that ask for them."""

import pytest

from tests.support.sites.agent import GRID_MAPFILE, account, actions, states
from tests.support.sites.directory import join_directory

pytestmark = pytest.mark.slow

# An NSS source called ldap, which answers while /run/ldap-up exists. It lists nobody, and knows root and,
# once /run/ldap-member exists, gc-ldap.


def failures(site):
    return {name: check for name, check in site.preflight().items() if not check["ok"]}


def test_hooks_replace_the_agents_own_steps_and_each_runs_once(site):
    site.put("/root/note", '#!/bin/sh\necho "$1 $2" >> /root/calls; shift 2; exec "$@"\n', 0o755)
    site.set_policy(
        create_account="/root/note create {name} useradd -M -g users -u {uid} -d {home} -s {shell} {name}",
        create_home="/root/note home {name} install -d -m 750 -o {uid} {home}",
        remove_account="/root/note remove {name} userdel {name}",
        remove_home="/root/note archive {name} mv {home} /root",
        **{hook: f"/root/note {hook} {{name}}" for hook in ("suspend_account", "resume_account")},
        **{hook: f"/root/note {hook} {{name}}" for hook in ("add_accounting", "remove_accounting")},
        push="/root/note push all",
    )

    def calls():
        return site.sh("cat /root/calls; : > /root/calls").splitlines()

    site.plan(site.ada())
    assert not site.succeeds("test -e /root/calls")
    for _ in range(2):
        assert set(states(site.apply(site.ada(), account("gc-b"))).values()) == {"ready"}
    assert calls() == [
        *("create gc-ada", "create gc-b", "home gc-ada", "add_accounting gc-ada"),
        *("home gc-b", "add_accounting gc-b", "push all"),
    ]
    assert site.person.ssh(site.info, "gc-ada", "id -gn").stdout == "users\n"
    site.apply(site.ada("suspended"))
    assert not site.can_log_in()
    site.apply(site.ada())
    assert calls() == ["suspend_account gc-ada", "push all", "resume_account gc-ada", "push all"]
    assert site.teardown("gc-ada")["gone"] == ["gc-ada"]
    assert calls()[-4:] == ["archive gc-ada", "remove_accounting gc-ada", "remove gc-ada", "push all"]
    assert site.succeeds("test -d /root/gc-ada")


@pytest.mark.parametrize(
    ("hook", "command", "action"),
    [
        ("create_account", "useradd -M -u {uid} {name}", "create_account"),
        ("create_home", "install -d -o {uid} {home}", "create_home"),
        ("add_accounting", "true", "add_accounting"),
        ("push", "true", "push"),
    ],
)
def test_a_failed_hook_is_reported_in_its_own_words_and_tried_again(site, hook, command, action):
    site.set_policy(**{hook: "sh -c 'echo server is down >&2; exit 1'"})
    result = site.apply(site.ada())["accounts"]["gc-ada"]
    assert result["state"] == "failed"
    assert result["messages"] == [f"The site's {hook} hook: sh failed: server is down"]
    site.set_policy(**{hook: command})
    reply = site.apply(site.ada())
    assert action in actions(reply)
    assert states(reply) == {"gc-ada": "ready"}
    assert site.can_log_in()


def test_a_failed_push_of_a_teardown_is_tried_again(site):
    site.set_policy(push="sh -c 'id gc-ada || test -e /root/up && cp /etc/passwd /root/pushed'")
    site.apply(site.ada())
    assert [item["what"] for item in site.teardown("gc-ada")["remains"]] == ["error"]
    site.sh("touch /root/up")
    assert site.teardown("gc-ada")["gone"] == ["gc-ada"]
    assert b"gc-ada" not in site.read("/root/pushed")


def test_an_account_that_a_hook_gives_another_uid_gets_no_key_or_mapping(site):
    site.set_policy(create_account="useradd -m -u 2000 {name}")
    assert states(site.apply(site.ada())) == {"gc-ada": "failed"}
    assert not site.can_log_in()
    assert not site.succeeds(f"grep gc-ada {GRID_MAPFILE}")


def test_a_directory_service_counts_and_its_silence_is_not_taken_for_no(site):
    uid = site.info.uid_range[0] + 1
    site.apply(site.ada())
    join_directory(site, uid)
    site.sh("touch /run/ldap-member")
    assert "directory_user" in failures(site)["directory"]["request"]
    site.set_policy(directory_user="gc-ldap")
    wish = site.ada("suspended"), account("gc-ldap"), account("gc-new")
    assert states(site.apply(*wish)) == {"gc-ada": "suspended", "gc-ldap": "failed", "gc-new": "failed"}
    assert list(failures(site)) == ["directory"]

    site.sh("touch /run/ldap-up")
    assert failures(site) == {}
    reply = site.apply(*wish)
    assert states(reply) == {"gc-ada": "suspended", "gc-ldap": "conflict", "gc-new": "ready"}
    assert reply["accounts"]["gc-new"]["uid"] == uid + 1


def test_an_account_in_the_directory_is_suspended_only_when_its_hook_has_run(site):
    join_directory(site, site.info.uid_range[0])
    site.sh("touch /run/ldap-up")
    site.set_policy(
        directory_user="root", create_account="touch /run/ldap-member", suspend_account="touch /run/disabled"
    )
    active = account("gc-ldap")
    assert states(site.apply(active)) == {"gc-ldap": "ready"}
    assert not site.succeeds("grep gc-ldap /etc/passwd /etc/shadow /etc/group")

    site.sh("rm /run/ldap-up")
    reply = site.apply(active)
    assert (states(reply), reply["changes"]) == ({"gc-ldap": "failed"}, [])
    reply = site.apply(account("gc-ldap", "suspended"))
    assert (states(reply), actions(reply)) == ({"gc-ldap": "failed"}, ["set_keys", "remove_subject"])
    site.sh("touch /run/ldap-up")
    assert states(site.apply(account("gc-ldap", "suspended"))) == {"gc-ldap": "suspended"}
    assert site.succeeds("test -e /run/disabled")
    site.set_policy(suspend_account="")
    result = site.apply(account("gc-ldap", "suspended"))["accounts"]["gc-ldap"]
    assert "no suspend_account hook" in result["unverified"][0]


def test_preflight_finds_what_sshd_would_refuse_and_its_request_cures_it(site):
    assert failures(site) == {}
    site.apply(site.ada())
    for fault, check, request, cure in [
        (
            "AuthorizedKeysFile /etc/k/%u",
            "authorized_keys",
            "`AuthorizedKeysFile /etc/k/%u /etc/ssh/keys/%u`",
            "",
        ),
        (
            "AllowGroups root judges",
            "login_rules",
            "add `gc-*` to AllowGroups",
            "AllowGroups root judges gc-*",
        ),
        ("AllowUsers root", "login_rules", "add `gc-*` to AllowUsers", "AllowUsers root gc-*"),
        ("DenyUsers g*", "login_rules", "stop DenyUsers", "DenyUsers guest"),
        ("Match User *,!root\nPubkeyAuthentication no", "login_rules", "`PubkeyAuthentication yes`", "#"),
    ]:
        site.configure_sshd(fault)
        assert not site.can_log_in(), fault
        assert request in failures(site)[check]["request"]
        site.configure_sshd(cure or request.strip("`"))
        assert failures(site) == {}
        assert site.can_log_in(), fault


def test_preflight_finds_faults_of_folders(site):
    site.sh(f"chmod 777 /etc/ssh/keys; touch {GRID_MAPFILE}; chmod 666 {GRID_MAPFILE}")
    site.sh("mount --bind /home /home; mount -o remount,bind,ro /home")
    found = failures(site)
    assert list(found) == ["authorized_keys", "homes", "grid_mapfile"]
    assert "Read-only file system" in found["homes"]["seen"]
    assert "create_home" in found["homes"]["request"]
    assert states(site.apply(site.ada())) == {"gc-ada": "failed"}
    for name in ("authorized_keys", "grid_mapfile"):
        site.sh(found[name]["request"].removeprefix("Please run: "))
    site.sh("umount /home")
    assert failures(site) == {}
