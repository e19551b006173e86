"""Plan, apply and the repair of drift, on real sites."""

import pytest

from tests.support.credentials.globus import lookup
from tests.support.sites.agent import GRID_MAPFILE, RECORD, account, actions, bare, made_up_key, states
from tests.support.waiting import until

pytestmark = pytest.mark.slow

CREATION = ["create_account", "create_home", "set_keys", "add_subject"]


def mapped(site, dn):
    (site.folder / "grid-mapfile").write_bytes(site.read(GRID_MAPFILE))
    return lookup(site.folder / "grid-mapfile", dn)


def test_a_plan_changes_nothing_and_apply_does_what_it_said(site):
    before = site.snapshot()
    modes = site.sh("stat -c '%U %G %a' /etc/passwd /etc/shadow /etc/group /etc/gshadow")
    plan = site.plan(site.ada())
    assert actions(plan, drift=False) == CREATION
    assert site.snapshot() == before

    assert site.apply(site.ada(), expect_plan=plan["plan_digest"]) == plan
    assert site.can_log_in()
    assert mapped(site, "/O=Grid/CN=gc-ada") == "gc-ada"
    assert site.sh("stat -c '%U %G %a' /etc/passwd /etc/shadow /etc/group /etc/gshadow") == modes
    assert site.sh("stat -c '%U:%G:%a' /home/gc-ada /home/gc-ada/.profile /etc/ssh/keys/gc-ada").split() == [
        "gc-ada:gc-ada:700",
        "gc-ada:gc-ada:644",
        "root:root:644",
    ]
    assert site.succeeds("pwck -qr; grpck -r")
    until(lambda: b"gc-ada: add_subject: /O=Grid/CN=gc-ada" in site.read("/var/log/syslog"))
    assert site.read("/var/log/syslog").count(b"]: gc-ada: ") == len(CREATION)

    after = site.snapshot()
    assert site.apply(site.ada())["changes"] == []
    assert site.snapshot() == after


def test_an_approved_plan_covers_only_the_key_that_was_shown(site):
    digest = site.plan(site.ada())["plan_digest"]
    other = site.ada(keys=[made_up_key("other")])
    assert site.refusal("apply", accounts=[other], expect_plan=digest)["code"] == "plan_changed"


def test_a_key_logs_in_without_pam_too(site):
    site.configure_sshd("UsePAM no")
    site.apply(site.ada())
    assert site.can_log_in()


@pytest.mark.parametrize("kind", ["site", "home_keys_site"])
def test_keys_and_subjects_are_exact_sets(kind, request):
    site = request.getfixturevalue(kind)
    laptop = site.new_client("laptop")
    site.apply(site.ada(), account("gc-b"))
    reply = site.apply(site.ada(keys=[bare(laptop)], subjects=["/CN=New"]))
    assert actions(reply, drift=False) == ["set_keys", "end_sessions", "add_subject", "remove_subject"]
    assert reply["unlisted"] == ["gc-b"]
    assert site.can_log_in(client=laptop)
    assert not site.can_log_in()
    assert site.read(GRID_MAPFILE) == b'"/O=Grid/CN=gc-b" gc-b\n"/CN=New" gc-ada\n'
    assert states(site.apply(site.ada(keys=[], subjects=[]))) == {"gc-ada": "ready"}
    assert not site.can_log_in(client=laptop)


def test_drift_is_reported_and_repaired(site):
    uid = site.apply(site.ada())["accounts"]["gc-ada"]["uid"]
    for damage, repairs in [
        ("userdel gc-ada", ["create_account"]),
        ("userdel -r gc-ada", ["create_account", "create_home"]),
        ("sed -i /^gc-ada/d /etc/group", ["create_account"]),
        ("sed -i /^gc-ada/d /etc/shadow", ["update_account"]),
        ("usermod -L gc-ada", ["update_account"]),
        ("usermod -e 1 gc-ada", ["update_account"]),
        (f"echo {made_up_key('x')} >> /etc/ssh/keys/gc-ada", ["set_keys"]),
        ("chmod 600 /etc/ssh/keys/gc-ada", ["set_keys"]),
        (f"rm -r /etc/ssh/keys {GRID_MAPFILE}", ["set_keys", "add_subject"]),
        (f"echo '\"/CN=Extra\" gc-ada' >> {GRID_MAPFILE}", ["remove_subject"]),
    ]:
        site.sh(damage)
        reply = site.apply(site.ada())
        assert actions(reply) == actions(reply, drift=True) == repairs, damage
        assert (states(reply), reply["accounts"]["gc-ada"]["uid"]) == ({"gc-ada": "ready"}, uid)
        assert site.plan(site.ada())["changes"] == []
    assert site.can_log_in()
    assert site.succeeds("pwck -qr; grpck -r")


def test_a_restored_etc_brings_back_no_revoked_access(site):
    site.apply(site.ada(), account("gc-b"), account("gc-c", subjects=["/CN=Stolen"]))
    site.sh("tar cf /root/backup.tar -C / etc")
    wish = site.ada("suspended"), account("gc-c")
    site.teardown("gc-b")
    site.apply(*wish)
    site.sh("tar xf /root/backup.tar -C /")
    assert site.can_log_in()

    reply = site.apply(*wish)
    assert actions(reply, account="gc-ada", drift=True) == ["suspend_account", "set_keys", "remove_subject"]
    assert (reply["unlisted"], states(reply)["gc-b"]) == (["gc-b"], "suspended")
    assert not site.can_log_in()
    assert site.read(GRID_MAPFILE) == b'"/O=Grid/CN=gc-c" gc-c\n'


def test_homes_that_outlive_a_restore_get_their_own_uids_back(site):
    site.sh(f"tar cf /root/backup.tar -C / etc {RECORD[1:]}")
    uid = site.apply(site.ada())["accounts"]["gc-ada"]["uid"]
    site.sh("echo mine > work", user="gc-ada")
    site.sh("tar xf /root/backup.tar -C /")
    reply = site.apply(account("gc-aaa"), site.ada())
    assert [result["uid"] for result in reply["accounts"].values()] == [uid + 1, uid]
    assert site.person.ssh(site.info, "gc-ada", "cat work").stdout == "mine\n"


def test_when_the_site_takes_over_a_name_the_participant_loses_it(site):
    site.apply(site.ada())
    site.sh("userdel -r gc-ada; useradd -m -u 2000 gc-ada; echo '\"/CN=Staff\" gc-ada' >> " + GRID_MAPFILE)
    assert site.can_log_in()
    assert states(site.apply(site.ada())) == {"gc-ada": "conflict"}
    assert not site.can_log_in()
    assert site.read(GRID_MAPFILE) == b'"/CN=Staff" gc-ada\n'
    assert site.command("uninstall", "--delete-accounts")[0] == 0
    assert site.succeeds("id gc-ada; test -d /home/gc-ada")


def test_when_the_site_takes_over_a_uid_its_user_is_left_alone(site):
    uid = site.apply(site.ada())["accounts"]["gc-ada"]["uid"]
    site.sh(f"userdel -r gc-ada; useradd -m -u {uid} prof")
    site.sh("touch /tmp/theirs; setsid sleep 600 >/dev/null 2>&1 &", user="prof")
    assert states(site.apply(site.ada("suspended"))) == {"gc-ada": "conflict"}
    site.teardown("gc-ada")
    assert site.succeeds("pgrep -u prof sleep; test -e /tmp/theirs")


def test_a_site_line_is_a_conflict_for_that_subject_alone(site):
    site.put("/etc/grid-security/real", '"/o=grid/cn=taken" judge\n', 0o640)
    site.sh(f"chgrp judges /etc/grid-security/real; ln -s real {GRID_MAPFILE}")
    result = site.apply(site.ada(subjects=["/O=Grid/CN=Taken", "/CN=Free"]))["accounts"]["gc-ada"]
    assert (result["state"], result["subject_conflicts"]) == ("ready", ["/O=Grid/CN=Taken"])
    assert f"line 1 of {GRID_MAPFILE}" in result["messages"][0]
    assert (mapped(site, "/O=Grid/CN=Taken"), mapped(site, "/CN=Free")) == ("judge", "gc-ada")
    assert site.sh(f"test -L {GRID_MAPFILE}; stat -Lc '%G %a' {GRID_MAPFILE}") == "judges 640"


def test_each_openssl_gets_the_spelling_that_it_looks_up(site):
    ada = site.ada(subjects=[{"dn": r"/CN=host\/a", "dn_openssl1": "/CN=host/a"}])
    site.apply(ada)
    assert site.ask("hello")["openssl"] == "3"
    assert (mapped(site, r"/CN=host\/a"), mapped(site, "/CN=host/a")) == ("gc-ada", None)
    site.put("/usr/local/sbin/globus-gatekeeper", b"\x7fELF\0libcrypto.so.1.1\0")
    assert site.ask("hello")["openssl"] == "1.1"
    site.apply(ada)
    assert (mapped(site, r"/CN=host\/a"), mapped(site, "/CN=host/a")) == (None, "gc-ada")
    site.set_policy(openssl="3")
    assert site.ask("hello")["openssl"] == "3"


def test_a_site_without_globus_gets_no_grid_mapfile(new_site):
    new_site.install("--grid-mapfile", "none")
    assert actions(new_site.apply(new_site.ada())) == CREATION[:-1]
    assert new_site.ask("hello")["policy"]["grid_mapfile"] is None
    assert not new_site.succeeds(f"test -e {GRID_MAPFILE}")


def test_a_participants_symlinks_and_pipes_lead_nowhere(home_keys_site):
    site = home_keys_site
    site.sh("mkdir -m 700 /etc/secret; echo secret > /etc/secret/authorized_keys")
    site.apply(site.ada())
    secret = "find /etc/secret -printf '%p %U %m %s\\n'"
    before = site.sh(secret)
    for trap in [
        "ln -sf /etc/secret/authorized_keys .ssh/authorized_keys",
        "rm -r .ssh; ln -s /etc/secret .ssh",
        "rm .ssh/authorized_keys; ln -s /etc/secret/authorized_keys .ssh/.authorized_keys.gridchallenge-new",
        "rm .ssh/authorized_keys; mkfifo .ssh/authorized_keys",
        "truncate -s 100G .ssh/authorized_keys",
        "chmod 000 .ssh",
        "chmod 777 .",
    ]:
        site.sh(trap, user="gc-ada")
        reply = site.apply(site.ada())
        assert (actions(reply, drift=True)[-1], states(reply)) == ("set_keys", {"gc-ada": "ready"}), trap
        assert site.can_log_in(), trap
    site.sh("rm -r .ssh; ln -s /etc/secret .ssh; ln -s /etc/secret /tmp/link", user="gc-ada")
    assert site.teardown("gc-ada")["gone"] == ["gc-ada"]
    assert site.sh(secret) == before


def test_one_broken_home_holds_up_nobody_else(home_keys_site):
    site = home_keys_site
    site.apply(account("gc-a"))
    site.sh("rm -r .ssh; echo notes > .ssh", user="gc-a")
    reply = site.apply(account("gc-a"), site.ada())
    assert states(reply) == {"gc-a": "failed", "gc-ada": "ready"}
    assert "/home/gc-a/.ssh" in reply["accounts"]["gc-a"]["messages"][0]
    assert site.read("/home/gc-a/.ssh") == b"notes\n"


def test_the_self_test_runs_as_the_account_and_shows_the_failing_step(site):
    uid = site.apply(site.ada(), account("gc-b"), account("gc-c"))["accounts"]["gc-ada"]["uid"]
    site.apply(account("gc-c", "suspended"))
    site.sh("mount --bind /home/gc-b /home/gc-b; mount -o remount,bind,ro /home/gc-b")
    results = site.ask("selftest", names=["gc-ada", "gc-b", "gc-c", "gc-none"])["selftests"]
    assert {name: (result["ok"], result["steps"][-1]["step"]) for name, result in results.items()} == {
        "gc-ada": (True, "run"),
        "gc-b": (False, "home"),
        "gc-c": (False, "account"),
        "gc-none": (False, "account"),
    }
    assert results["gc-ada"]["steps"][-1]["output"] == f"Hello from uid {uid}"
    assert "Read-only file system" in results["gc-b"]["steps"][0]["output"]

    site.put("/usr/local/bin/cc", "#!/bin/sh\necho no licence for $(id -G) >&2; exit 1\n", 0o755)
    steps = site.ask("selftest", names=["gc-ada"])["selftests"]["gc-ada"]["steps"]
    assert steps[-1] == {"step": "compile", "ok": False, "output": f"no licence for {uid}"}
    assert "selftest" not in site.sh("ls -A /home/gc-ada")


def test_usage_covers_the_agents_accounts_only(site):
    site.apply(site.ada())
    site.sh("setsid sleep 600 >/dev/null 2>&1 &", user="judge")
    site.put("/tmp/work", "python3 -c 'import time\nwhile time.process_time() < .2: pass'\nsleep 600; true\n")
    start = (
        "head -c 3000000 /dev/urandom > big; cp /bin/sh slurmstepd; setsid ./slurmstepd /tmp/work >log 2>&1 &"
    )
    site.sh(start, user="gc-ada")
    until(lambda: site.succeeds("pgrep -u gc-ada sleep"))
    ((name, usage),) = site.ask("usage")["usage"].items()
    assert name == "gc-ada"
    assert 3_000_000 < usage["disk_bytes"] < 4_000_000
    assert usage["cpu_seconds"] >= 0.15
    assert [process["command"] for process in usage["processes"]] == ["slurmstepd", "sleep"]
