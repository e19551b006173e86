"""The agent and its LDAP hooks, against slapd, SSSD, slurmdbd and two login nodes."""

import json

import requests

from testbed.lab.campus import config
from tests.support.sites.agent import PROGRAM, RECORD
from tests.support.waiting import until


def entries(campus, name):
    return campus.sh(f"ldapsearch -xLLL '(|(cn={name})(memberUid={name}))' loginShell shadowExpire").split()


def check_access_follows_the_directory_and_ends_on_both_login_nodes(campus, portal):
    def api(method, path, **body):
        token = {"Authorization": f"Bearer {portal.demo['organiser']['token']}"}
        url = f"{portal.url}/api/v1/sites/campus/{path}"
        reply = requests.request(method, url, json=body or None, headers=token, timeout=120)
        assert reply.ok, reply.text
        return reply.content and reply.json()

    def once(state):
        def reached():
            [row] = api("GET", "accounts?q=Demo participant")["accounts"]
            return row["login"]["state"] == state and row

        return until(reached, 300, f"an account that is {state}")

    row, second = once("ready"), campus.login_nodes[1]
    name, group = row["name"], f"cn={config.LOGIN_GROUP},ou=Groups,{config.SUFFIX}"
    log = campus.sh("grep gridchallenge-agent /var/log/syslog")
    assert f"{name}: create_account" in log
    assert f"{name}: failed" not in log  # The hooks worked at the first try.
    campus.sh("setsid sleep 600 >/dev/null 2>&1 &", user=name, node=second)

    campus.change_directory(f"dn: {group}\nchangetype: modify\ndelete: memberUid\nmemberUid: {name}\n")
    campus.sh("sss_cache -UG")
    installation = json.loads(campus.sh(f"cat {RECORD}"))["installation"]
    test = json.dumps({"version": 1, "installation": installation, "verb": "selftest", "names": [name]})
    until(lambda: f"to let {name} log in" in campus.sh(PROGRAM, input=test.encode(), node=second))

    suspension = api("POST", f"accounts/{row['id']}/suspend", reason="Test")
    once("suspended")
    assert not campus.succeeds(f"pgrep -u {name} -r R,S,D", node=second)
    assert {"/sbin/nologin", "shadowExpire:"} <= set(entries(campus, name))
    api("DELETE", f"suspensions/{suspension['id']}")
    once("ready")
    assert {"/bin/bash", group} <= set(entries(campus, name))


def check_the_hooks_can_be_repeated_and_touch_nobody_else(campus):
    def hooks(*names, who="gc-visitor"):
        return "\n".join(f"{PROGRAM} hook {name} {who} 69999 /home/{who} 2100-01-01" for name in names)

    traces = "sacctmgr -nP show user gc-visitor format=user; ls /home | grep -x gc-visitor || :"
    campus.sh(hooks("create_account", "create_home", "add_accounting", "create_account"))
    assert "47483" in entries(campus, "gc-visitor")  # The day after the last, counted from 1970.
    assert campus.sh(traces, node=campus.admin).split() == ["gc-visitor"] * 2
    campus.sh(hooks("remove_home", "remove_accounting", "remove_account", "remove_account"))
    assert (entries(campus, "gc-visitor"), campus.sh(traces, node=campus.admin)) == ([], "")

    before = entries(campus, config.PROFESSOR)
    assert not campus.succeeds(hooks("create_account", who=config.PROFESSOR))
    campus.sh(hooks("suspend_account", "remove_account", who=config.PROFESSOR))
    assert entries(campus, config.PROFESSOR) == before != []
