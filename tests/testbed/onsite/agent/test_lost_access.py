"""What a removed key or a lost group must take with it, and what it must leave."""

import json
import subprocess

import pytest

from testbed.onsite.agent.activity.crontabs import FOLDER
from tests.support.sites.agent import PROGRAM, account, actions, made_up_key, states
from tests.support.sites.busy_programs import detached
from tests.support.waiting import until

pytestmark = pytest.mark.slow

# As Debian's and Red Hat's cron and at keep them, with their owners.
SPOOLED = {
    "cron/crontabs/gc-ada": "gc-ada",
    "cron/gc-ada": "root",
    "cron/atjobs/a0000101b2c3d4": "gc-ada",
    "at/a0000201b2c3d4": "gc-ada",
}
UNTOUCHED = {"cron/crontabs/gc-b": "gc-b", "cron/atjobs/.SEQ": "gc-ada"}


def sleepers(site, **where):
    return set(
        site.sh("ps -u gc-ada -o args= | sed -n 's/^[^ ]*\\(sleep\\|slurmstepd\\) //p'", **where).split()
    )


def fill_spools(site, **where):
    for path, owner in (SPOOLED | UNTOUCHED).items():
        site.sh(f"echo {path} | install -D -m 600 -o {owner} /dev/stdin /var/spool/{path}", **where)


def assert_set_aside(site, **where):
    left = site.sh("cd /var/spool; find cron at -type f", **where)
    assert set(left.split()) == set(UNTOUCHED)
    assert set(site.sh(f"cat {FOLDER}/*", user="gc-ada", **where).split()) == set(SPOOLED)
    assert not site.succeeds(f"cat {FOLDER}/* 2>/dev/null | grep .", user="gc-b", **where)


def test_a_removed_key_spares_jobs_on_a_front_end_that_is_a_compute_node(start_site):
    site = start_site(scheduler="slurm")
    site.install()
    (node,) = site.info.nodes
    site.apply(site.ada(), account("gc-b"))
    site.sh("sbatch --wrap '(sleep 601 &); sleep 602'", user="gc-ada")
    until(lambda: sleepers(site, node=node) == {"601", "602"})
    site.sh("cp /bin/sh /tmp/slurmstepd", user="gc-ada", node=node)
    site.sh(detached("/tmp/slurmstepd -c 'sleep 603; :'"), user="gc-ada", node=node)
    until(lambda: "603" in sleepers(site, node=node))

    # The agent runs on the node itself, where nothing but its own code for the front end is at work.
    state = "/var/lib/gridchallenge-agent /usr/local/sbin/gridchallenge-agent"
    site.sh(f"tar c {state} | ssh {node} tar x -C / --skip-old-files")
    wish = [site.ada(keys=[made_up_key("new")]), account("gc-b")]
    site.advance(wish)
    request = json.dumps(site.request("apply", accounts=wish)).encode()
    reply = json.loads(site.sh(PROGRAM, input=request, node=node))
    assert ("end_sessions" in actions(reply), states(reply)["gc-ada"]) == (True, "ready")
    assert sleepers(site, node=node) == {"601", "602"}
    assert site.sh("squeue -h -o %T") == "RUNNING"


def test_nodes_lose_crontabs_and_groups_too(start_site):
    site = start_site(scheduler="slurm")
    site.install()
    (node,) = site.info.nodes
    site.apply(site.ada(), account("gc-b"))
    site.sh(detached("sleep 601"), user="gc-ada", node=node)
    site.sh("usermod -aG sudo gc-ada")
    site.sh(detached("sleep 602"), user="gc-ada", node=node)
    until(lambda: sleepers(site, node=node) == {"601", "602"})
    site.apply(site.ada(), account("gc-b"))
    until(lambda: sleepers(site, node=node) == {"601"})

    fill_spools(site, node=node)
    site.apply(site.ada(keys=[]), account("gc-b"))
    assert_set_aside(site, node=node)
    until(lambda: not sleepers(site, node=node))


@pytest.mark.parametrize("change", [{"keys": []}, {"state": "suspended"}])
def test_crontabs_and_at_jobs_are_set_aside_until_the_teardown(site, change):
    site.apply(site.ada(), account("gc-b"))
    fill_spools(site)
    site.sh(f"touch {FOLDER}")  # Nothing can be moved there.
    reply = site.apply(site.ada(**change), account("gc-b"))
    assert "could not be set aside" in reply["accounts"]["gc-ada"]["messages"][0]
    assert not site.can_log_in()
    site.sh(f"rm {FOLDER}")
    assert states(site.apply(site.ada(**change), account("gc-b")))["gc-ada"] != "failed"
    assert_set_aside(site)
    assert site.teardown("gc-ada")["gone"] == ["gc-ada"]
    assert site.sh(f"ls {FOLDER}") == ""


def test_no_process_keeps_a_privileged_group(site):
    site.apply(site.ada())
    site.sh(detached("sleep 601"), user="gc-ada")
    for damage, cure, expected in [
        ("usermod -aG sudo gc-ada", ":", ["update_account", "end_processes"]),
        ("usermod -g root gc-ada", ":", ["update_account", "end_processes"]),
        ("groupadd -f docker; usermod -aG docker gc-ada", "gpasswd -d gc-ada docker", ["end_processes"]),
    ]:
        site.sh(damage)
        argv = [*site.ssh_argv(site.person, "gc-ada"), "echo in; cat"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as session:
            assert session.stdout.readline() == b"in\n"
            site.sh(cure)
            reply = site.apply(site.ada())
            assert session.wait(60) == 255
        assert (actions(reply, drift=True), states(reply)) == (expected, {"gc-ada": "ready"}), damage
        assert sleepers(site) == {"601"}
    site.set_policy(allowed_groups="docker")
    site.sh("usermod -aG docker gc-ada")
    site.sh(detached("sleep 602"), user="gc-ada")
    assert site.apply(site.ada())["changes"] == []


def test_a_sudo_rule_that_names_the_account_is_shown_and_left(site):
    uid = site.apply(site.ada())["accounts"]["gc-ada"]["uid"]
    path = "/etc/sudoers.d/local"
    for rule, state, field in [
        ("gc-ada ALL=(ALL) NOPASSWD: ALL # for a day", "failed", "messages"),
        (f"#{uid} ALL = ALL", "failed", "messages"),
        ("judge, gc-ada ALL=(ALL:ALL) \\\n  ALL", "failed", "messages"),
        ("User_Alias A = gc-ada : B = judge, A\nB ALL=(ALL) ALL", "failed", "messages"),
        ("gc-ada ALL=(root) /usr/bin/perf", "ready", "unverified"),
        ("# gc-ada ALL=(ALL) ALL\ngc-adam ALL=(gc-ada) ALL\nDefaults:gc-ada umask=077", "ready", None),
    ]:
        site.put(path, f"{rule}\n", 0o440)
        result = site.apply(site.ada())["accounts"]["gc-ada"]
        shown = [name for name in ("messages", "unverified") if path in " ".join(result[name])]
        assert (result["state"], shown) == (state, [field] if field else []), rule
        assert site.read(path).decode() == f"{rule}\n"


def test_a_home_is_never_built_where_someone_else_can_interfere(site):
    site.apply(site.ada())
    site.sh("mkdir -p /srv/a/b /srv/safe; usermod -d /srv/a/b/ada -m gc-ada")
    site.apply(site.ada())
    for opening, culprit in [
        ("chown gc-ada /srv/a/b", "/srv/a/b"),
        ("chown gc-ada /srv/a", "/srv/a"),
        ("chmod 1777 /srv/a/b", "/srv/a/b"),
        ("chmod 775 /srv/a", "/srv/a"),
        (
            "rmdir /srv/a/b; ln -s /tmp/link /srv/a/b; ln -s /srv/safe /tmp/link; chown -h gc-ada /tmp/link",
            "/tmp/link",
        ),
    ]:
        site.sh(f"rm -r /srv/a; mkdir -p /srv/a/b; {opening}")
        result = site.apply(site.ada())["accounts"]["gc-ada"]
        assert (result["state"], f"change {culprit}." in result["messages"][0]) == ("failed", True), opening
        assert site.sh("find /srv/a /srv/safe -name '*ada*'") == ""
    site.sh("ln -sfn ../safe /srv/a/b")
    assert states(site.apply(site.ada())) == {"gc-ada": "ready"}
    assert site.sh("stat -c %U /srv/safe/ada") == "gc-ada"
