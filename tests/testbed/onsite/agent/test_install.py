"""Installing, upgrading and removing the agent, and what the portal's key can do."""

import ast
import json
import shlex
import subprocess

import pytest

from testbed.onsite.agent import VERSION
from tests.support import manual
from tests.support.paths import CHECKOUT
from tests.support.sites.agent import INSTALLATION, POLICY, PROGRAM, PYZ, account, bare, states
from tests.support.sites.directory import join_directory

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("login", ["root", "portal"])
def test_the_portals_key_runs_the_agent_and_nothing_else(new_site, login):
    site = new_site
    site.install("--login", login)
    request = site.request("apply", generation=1, accounts=[site.ada()])
    reply = json.loads(site.over_ssh(request, login, "touch /tmp/ran; uninstall").stdout)
    assert states(reply) == {"gc-ada": "ready"}
    assert site.can_log_in()
    assert not site.succeeds("test -e /tmp/ran")
    *options, host = site.ssh_argv(site.portal, login)
    tunnel = [*options, "-W", f"127.0.0.1:{site.info.port}", host]
    assert b"prohibited" in subprocess.run(tunnel, input=b"", capture_output=True, timeout=240).stderr


def test_the_sudo_rule_allows_no_arguments(new_site):
    new_site.install("--login", "portal")
    assert new_site.succeeds(f"sudo -n {PROGRAM} </dev/null", user="portal")
    assert not new_site.succeeds(f"sudo -n {PROGRAM} --version", user="portal")
    assert not new_site.succeeds("sudo -n id", user="portal")


def test_installing_again_replaces_the_keys_and_keeps_the_rest(new_site):
    site = new_site
    admin, judge, new_portal, new_judge = map(site.new_client, ("admin", "judge", "portal2", "judge2"))
    site.put("/etc/ssh/keys/root", admin.public_key.strip())
    site.install("--judge", "referee", "--judge-key", judge.public_key)
    assert site.can_log_in("referee", judge)
    assert site.sh("stat -c %a /home/referee") == "700"
    site.apply(site.ada())
    site.set_policy(max_jobs=4)
    policy = site.read(POLICY)

    keys = ["--portal-key", bare(new_portal), "--judge", "referee", "--judge-key", bare(new_judge)]
    assert "kept 'prefix = gc-'" in site.install("--prefix", "other-", "--login", "portal", *keys)
    assert site.read(POLICY) == policy
    assert site.read("/etc/ssh/keys/root").decode() == admin.public_key.strip()
    hello = json.loads(site.over_ssh(site.request("hello"), "portal", client=new_portal).stdout)
    assert (hello["generation"], hello["policy"]["max_jobs"]) == (1, 4)
    assert site.can_log_in("referee", new_judge)
    assert not site.can_log_in("referee", judge)
    assert site.apply(site.ada())["changes"] == []


def test_the_portals_key_goes_where_sshd_looks(home_keys_site):
    site = home_keys_site
    assert site.sh("stat -c %a /root/.ssh /root/.ssh/authorized_keys").split() == ["700", "600"]
    assert json.loads(site.over_ssh(site.request("hello")).stdout)["ok"]


def test_a_mistaken_install_says_why_and_writes_nothing(new_site):
    key = bare(new_site.person)
    before = new_site.sh("find /etc /usr/local /var/lib -xdev")
    for arguments, cause in [
        (["--portal-key", f"{key}\n{key}"], "one public key"),
        (["--uid-range", "0-10"], "uid_range"),
        (["--end-date", "tomorrow"], "end_date"),
        (["--prefix", "gc-\nvetoed = x"], "line break"),
        (["--prefix", ""], "prefix"),
        (["--login", "a ALL=(ALL) ALL"], "not a user name"),
        (["--judge", "judge"], "go together"),
        (["--judge", "root", "--judge-key", key], "neither root"),
        (["--login", "judge", "--judge", "judge", "--judge-key", key], "neither root"),
    ]:
        status, output = new_site.try_install(*arguments)
        assert status != 0
        assert cause in output
    assert new_site.sh("find /etc /usr/local /var/lib -xdev") == before


def test_another_portal_cannot_inherit_accounts(site):
    site.apply(account("gc-a"))
    status, output = site.try_install("--installation", "00000000-0000-4000-8000-000000000000")
    assert status == 1
    assert "another portal" in output
    assert site.ask("hello")["generation"] == 1


def test_the_administrator_can_undo_a_runaway_generation(site):
    site.ask("apply", generation=2**63 - 1, accounts=[site.ada()])
    site.ask("reserve", generation=2**63 - 1, reservations=[])
    site.install("--reset-generation")
    assert states(site.apply(site.ada("suspended"))) == {"gc-ada": "suspended"}
    assert site.ask("reserve", generation=1, reservations=[])["held"] == []


def test_uninstall_suspends_first_and_can_then_leave_no_trace(new_site):
    site = new_site
    listing = (
        "cat /etc/passwd /etc/shadow /etc/group /etc/gshadow; find /etc /home /usr/local /var/lib -type f"
    )
    site.sh("touch /etc/.pwd.lock /etc/grid-security/grid-mapfile")
    before = sorted(site.sh(listing).splitlines())
    (install,) = manual.section("site-administrator.md", "Install")
    suspend, delete = manual.section("site-administrator.md", "Remove")
    keys = {
        "portal-key 'ssh-ed25519 AAAA...'": f"portal-key '{bare(site.portal)}'",
        "ssh-ed25519 AAAA...": bare(site.person),
    }
    install = install.given({"ID": INSTALLATION, "gcjudge": "judge", "2030": "2130"} | keys)
    install = "cd /root; {} --login daemon --uid-range {}-{}".format(install, *site.info.uid_range)
    site.sh(install)
    site.put("/root/request.json", manual.listing("agent-protocol.md", "json"))
    site.sh(f"cd /root; {manual.command('agent-protocol.md', '< request.json')}")
    assert states(json.loads(site.read("/root/reply.json"))) == {"gc-alice": "ready"}
    site.generation = 7
    site.apply(site.ada())
    assert site.can_log_in()

    site.sh(suspend)
    assert not site.can_log_in()
    assert not site.can_log_in("judge")
    assert site.succeeds(
        f"test -d /home/gc-ada; test ! -e {PROGRAM}; test ! -s /etc/grid-security/grid-mapfile"
    )

    site.sh(install)  # The first way out took the program away.
    site.sh(delete)
    assert sorted(site.sh(listing).splitlines()) == before
    assert site.command("uninstall") == (0, "The agent is not installed.\n")


def test_an_old_python_hands_over_to_a_new_one_that_only_root_can_change(new_site):
    """The old Python is a stand-in: it gives 3.6 as its version, and the first modules have 3.6's grammar."""
    for name in ("__init__", "__main__", "interpreter"):
        source = (CHECKOUT / f"testbed/onsite/agent/{name}.py").read_text()
        ast.parse(source, feature_version=(3, 6))
        assert "__future__" not in source
    start = (
        f"import sys; sys.path.insert(0, '{PYZ}'); from agent import __main__, interpreter;"
        f"sys.version_info, sys.argv = (3, 6), ['{PYZ}', '--version']; {{}}; __main__.main()"
    )
    assert new_site.sh(shlex.join(["python3", "-c", start.format("pass")])) == VERSION
    new_site.put("/tmp/python3.12", "#!/bin/sh\n", 0o755)
    only_in_tmp = start.format("import os; interpreter.FOLDERS = os.environ['PATH'] = '/tmp'")
    assert b"no Python 3.9 or later" in new_site.lab.run(new_site.name, ["python3", "-c", only_in_tmp]).stderr


def test_the_judge_is_made_by_the_sites_hooks_and_a_failed_step_is_finished_later(site):
    judge = "--judge", "referee", "--judge-key", site.person.public_key
    join_directory(site, site.info.uid_range[0])
    status, output = site.try_install(*judge)
    assert (status, "would be missing on the nodes" in output) == (1, True)

    site.sh("touch /run/ldap-up")
    site.set_policy(
        directory_user="root",
        end_date="2100-01-01",
        create_account="sh -c 'id {name} || useradd -M -u {uid} -c {expires} {name}'",
        create_home="install -d -m 710 -o {uid} {home}",
        add_accounting="touch /root/slurm/{name}",
    )
    assert "add_accounting hook" in site.try_install(*judge)[1]
    site.sh("mkdir /root/slurm")
    site.install(*judge)
    assert site.can_log_in("referee")
    made = site.sh("getent passwd referee | cut -d: -f3,5; stat -c %a /home/referee; ls /root/slurm")
    assert made.split() == [f"{site.info.uid_range[1]}:never", "710", "referee"]
