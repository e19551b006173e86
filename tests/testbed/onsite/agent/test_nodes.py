"""Slurm and back-end nodes."""

import re

import pytest

from tests.support.sites.agent import POLICY, account, actions, states
from tests.support.waiting import until

pytestmark = pytest.mark.slow

DETACHED = "setsid sleep 600 >/dev/null 2>&1 &"


def test_suspension_cancels_jobs_and_ends_processes_on_nodes(start_site):
    site = start_site(scheduler="slurm")
    site.install()
    (node,) = site.info.nodes
    assert all(check["ok"] for check in site.preflight().values())
    site.apply(site.ada(), account("gc-b"))
    site.sh("sbatch --wrap 'sleep 600'; sbatch -H -a 1-3 --wrap true", user="gc-ada")
    kept = site.sh("sbatch --parsable -H --wrap true", user="gc-b")
    for user in ("gc-ada", "gc-b"):
        site.sh(DETACHED, user=user, node=node)
    until(lambda: site.sh("squeue -h -t R -o %u") == "gc-ada")

    reply = site.apply(site.ada("suspended"), account("gc-b"))
    assert actions(reply)[-2:] == ["cancel_jobs", "end_processes"]
    until(lambda: site.sh("squeue -h -o %i") == kept)
    assert not site.succeeds("pgrep -u gc-ada -r R,S,D,T", node=node)
    assert site.succeeds("pgrep -u gc-b", node=node)
    reply = site.apply(site.ada("suspended"), account("gc-b"))
    assert (reply["changes"], reply["accounts"]["gc-ada"]["unverified"]) == ([], [])

    site.sh("lab-service sshd stop", node=node)
    result = site.apply(site.ada("suspended"), account("gc-b", "suspended"))["accounts"]["gc-b"]
    assert result["state"] == "suspended"
    assert re.fullmatch(
        f"Expiry and processes could not be checked on {node}: .*refused", *result["unverified"]
    )
    assert node in site.preflight()["nodes"]["seen"]
    site.sh("lab-service sshd start", node=node)
    reply = site.apply(site.ada("suspended"), account("gc-b", "suspended"))
    assert (actions(reply), reply["accounts"]["gc-b"]["unverified"]) == (["end_processes"], [])

    site.set_policy(on_node="")
    (item,) = site.teardown("gc-ada")["remains"]
    assert item["what"] == "unverified"
    assert f"{node}: the site's policy has no on_node hook" in item["detail"]
    assert "push hook" in site.preflight()["nodes"]["request"]

    site.sh("lab-service slurmctld stop")
    result = site.apply(account("gc-b", "suspended"))["accounts"]["gc-b"]
    assert result["unverified"][0].startswith("Jobs could not be listed: squeue failed")


def test_accounts_are_pushed_to_a_node_with_its_own_files(start_site):
    site = start_site(scheduler="slurm")
    site.install()
    (node,) = site.info.nodes
    site.sh("useradd local; cp -a /etc /var/etc; mount --bind /var/etc /etc", node=node)
    site.sh("userdel local")
    assert f"missing on {node}" in site.preflight()["nodes"]["seen"]
    assert site.apply(site.ada())["accounts"]["gc-ada"]["unverified"] == [
        f"The account is missing on {node}."
    ]
    assert "push hook" in site.preflight()["nodes"]["request"]

    site.set_policy(push=f"sh -c 'tar c -C /etc passwd shadow group | ssh {node} tar x -C /etc'")
    assert site.apply(site.ada())["accounts"]["gc-ada"]["unverified"] == []
    assert site.preflight()["nodes"]["ok"]
    site.sh("cp /etc/shadow /var/shadow.backup", node=node)
    site.apply(site.ada("suspended"))
    site.sh("cp /var/shadow.backup /etc/shadow", node=node)
    assert site.plan(site.ada("suspended"))["accounts"]["gc-ada"]["unverified"] == [
        f"The account is not expired on {node}."
    ]
    reply = site.apply(site.ada("suspended"))
    assert (actions(reply, drift=True), reply["accounts"]["gc-ada"]["unverified"]) == (["push"], [])
    assert site.teardown("gc-ada")["gone"] == ["gc-ada"]
    assert not site.succeeds("id gc-ada", node=node)


def test_the_templates_accounting_hooks_work_with_enforced_associations(start_site):
    site = start_site(scheduler="slurm", accounting=True)
    site.install()
    site.sh("sacctmgr -nP show account contest | grep -q . || sacctmgr -i add account contest")
    site.apply(site.ada())
    assert not site.succeeds("sbatch --wrap true", user="gc-ada")

    site.put(POLICY, re.sub(rb"# (\w+_accounting =)", rb"\1", site.read(POLICY)))
    reply = site.apply(site.ada())
    assert (actions(reply), states(reply)) == (["add_accounting"], {"gc-ada": "ready"})
    until(lambda: site.succeeds("sbatch --wrap 'sleep 600'", user="gc-ada"))
    until(lambda: site.ask("usage")["usage"]["gc-ada"]["batch_cpu_seconds"])
    until(lambda: site.teardown("gc-ada")["gone"])
    assert site.sh("sacctmgr -nP show user gc-ada") == ""


def test_only_the_partition_is_visited_when_needed_and_a_dead_node_is_owed_what_it_missed(site):
    """The nodes are stand-ins: each is the front end, through a hook that notes the visit and its script."""
    site.put("/usr/local/bin/sinfo", "#!/bin/sh\necho sinfo >> /root/calls; printf 'n%s\\n' 1 2 3 4\n", 0o755)
    site.put("/usr/local/bin/squeue", "#!/bin/sh\n", 0o755)
    visit = "#!/bin/sh\necho $1 >> /root/calls; ! test -e /root/$1.dead && tee -a /root/$1.log | sh\n"
    site.put("/root/visit", visit, 0o755)
    site.set_policy(scheduler="slurm", on_node="/root/visit {node}")

    def apply(*wish):
        site.sh("rm -f n?.log; : > calls")
        answers = site.apply(*wish, nodes=["n1", "n2.example.org", "elsewhere"])["accounts"]
        return set(site.sh("cat calls").split()), {name for name in answers if answers[name]["unverified"]}

    a, b, c = map(account, ("gc-a", "gc-b", "gc-c"))
    assert apply(a, b, c) == ({"sinfo", "n1", "n2"}, set())
    assert apply(a, b, c) == (set(), set())

    site.sh("touch n2.dead")
    wish = account("gc-a", "suspended"), account("gc-b", keys=[]), c
    for _ in range(2):  # The run after a revocation looks again.
        assert apply(*wish) == ({"sinfo", "n1", "n2"}, {"gc-a", "gc-b"})
    assert apply(*wish) == ({"n2"}, {"gc-a", "gc-b"})
    assert site.preflight()["nodes"]["ok"]
    site.sh("rm n2.dead")
    assert apply(*wish) == ({"n2"}, set())
    assert site.sh("grep -o 'set_aside gc-.' n2.log | cut -d' ' -f2").split() == ["gc-a", "gc-b"]
    assert apply(*wish) == (set(), set())
    site.set_policy(recheck_minutes=0)
    assert apply(*wish) == ({"sinfo", "n1", "n2"}, set())


def test_a_login_node_that_has_lost_its_agent_still_has_sessions_ended(site):
    site.apply(site.ada())
    visit = "#!/bin/sh\ntee -a /root/visits | sed 's,/usr/local/sbin/,/missing/,' | sh\n"
    site.put("/root/visit", visit, 0o755)
    site.set_policy(login_nodes="alpha login2", on_node="/root/visit {node}")
    result = site.apply(site.ada("suspended"))["accounts"]["gc-ada"]
    assert (result["state"], result["messages"]) == (
        "failed",
        ["It may still be open on login2, a login node."],
    )
    assert f"pkill -KILL -U {result['uid']}" in site.read("/root/visits").decode()
    assert "login2" in site.preflight()["login_nodes"]["request"]
