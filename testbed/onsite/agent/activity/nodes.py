"""Inspect accounts and processes on the compute nodes, through the site's on_node hook."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..account import Account
from ..core import system
from ..core.policy import SSH_HOOK, Policy, is_this_machine
from ..host.passwd import EXPIRED
from . import crontabs, scheduler

# Only validated or quoted names and numbers are put into these scripts.
END_PROCESSES = """
if [ "$(id -u {name} 2>/dev/null)" = {uid} ]; then
  for attempt in 1 2 3 4 5; do pkill -KILL -U {uid} || break; sleep 0.1; done
  set_aside {name} {uid} >/dev/null
fi
"""
# Ends each session that has no process of a batch job in it, and again if cron may have started another.
# It repeats `processes.in_job_sessions` in awk, since a node may have neither the agent nor Python.
LOG_OUT = """
[ "$(id -u {name} 2>/dev/null)" != {uid} ] || for attempt in 1 2 3 4 5; do
  sessions=$(ps -e -o pid= -o ppid= -o sess= -o ruid= -o comm= | awk '
    {{ parent[$1] = $2; if ($4 == {uid}) own[$1] = $3; else if ($5 ~ /^({daemons})$/) daemon[$1] }}
    END {{
      for (pid in own) for (p = pid; p in parent; p = parent[p]) if (p in daemon) job[own[pid]]
      for (pid in own) if (own[pid] && !(own[pid] in job)) print own[pid]
    }}' | sort -u | paste -sd,)
  [ -z "$sessions" ] || pkill -KILL -U {uid} -s "$sessions"
  [ -n "$(set_aside {name} {uid})" ] || break
done
"""
# A group can have another gid on a node.
END_GROUP_PROCESSES = """
if [ "$(id -u {name} 2>/dev/null)" = {uid} ]; then
  for gid in $(getent group {groups} | cut -d: -f3); do
    for pid in $(pgrep -U {uid}); do
      ! grep -Eqs "^(Gid:\\s|Groups:.*\\b)$gid\\b" /proc/$pid/status || kill -KILL $pid
    done
  done
fi
"""
INSPECT = """
getent passwd root {names} | cut -d: -f1,3 | sed 's/^/uid:/'
getent shadow root {names} | cut -d: -f1,8 | sed 's/^/expiry:/'
ps -e -o ruid= -o stat= | awk '$2 !~ /^Z[^l]*$/ {{ print "busy:" $1 ":" }}' | sort -u
echo "file:passwd:$(sha256sum < /etc/passwd | cut -c1-64)"
"""
REFRESH = "[ ! -S /var/lib/sss/pipes/nss ] || sss_cache {options} >/dev/null 2>&1\n"


class Node(NamedTuple):
    name: str
    fault: str  # Why the node could not be inspected, or an empty string.
    uids: dict[str, str]
    expiry: dict[str, str]
    busy: dict[str, str]
    passwd_digest: str = ""

    def mismatch(self, account: Account) -> str:
        """Say how the node's copy of an account differs from what it should be."""
        uid, expired = self.uids.get(account.name), self.expiry.get(account.name) == EXPIRED
        if self.fault:
            return ""
        if not account.active:
            usable = uid == str(account.uid) and account.name in self.expiry and not expired
            return "is not expired" if usable else ""
        if uid != str(account.uid):
            return f"has uid {uid}" if uid else "is missing"
        return "is expired" if expired else ""


def names(policy: Policy) -> list[str]:
    """All the cluster's compute nodes, apart from any that is a login node."""
    listed = policy.nodes or scheduler.nodes(policy.scheduler)
    return [name for name in listed if not is_this_machine(name) and name not in policy.login_nodes]


def root_can_ssh(policy: Policy) -> bool:
    """Whether root can already log in to the compute nodes, as on most clusters."""
    try:
        first = names(policy)[:3]
    except OSError:
        return False
    commands = (SSH_HOOK.format(node=name).split() for name in first)
    return any(system.run(argv, stdin="id -u", seconds=15).output == "0\n" for argv in commands)


def inspect(
    policy: Policy,
    nodes: list[Node],
    accounts: list[Account],
    *,
    end: Sequence[Account] = (),
    log_out: Sequence[Account] = (),
    demote: Sequence[Account] = (),
    refresh: Sequence[Account] = (),
    late: Mapping[str, Sequence[Account]] | None = None,
) -> list[Node]:
    """On each node that answers, end the given accounts' processes or sessions, and then inspect it.

    `refresh` are dropped from its caches first. `late` are logged out of the node that they are listed under.
    """
    options = [f"-u {account.name}" for account in refresh] if len(refresh) <= 5 else ["-UG"]
    script = crontabs.FUNCTION + "".join(REFRESH.format(options=each) for each in options)
    script += "".join(END_PROCESSES.format(name=account.name, uid=account.uid) for account in end)
    script += _logging_out(log_out)
    for account in demote:
        groups = shlex.join(account.lost_groups.values())
        script += END_GROUP_PROCESSES.format(name=account.name, uid=account.uid, groups=groups)
    inspection = INSPECT.format(names=" ".join(account.name for account in accounts))

    def visit(node: Node) -> Node:
        if node.fault:
            return node
        whole = script + _logging_out((late or {}).get(node.name, ())) + inspection
        ran = system.run(
            policy.command("on_node", node=node.name), stdin=whole, seconds=15 + len(accounts) / 50
        )
        facts: dict[str, dict[str, str]] = {"uid": {}, "expiry": {}, "busy": {}, "file": {}}
        for fields in (line.split(":") for line in ran.output.splitlines()):
            if len(fields) == 3 and fields[0] in facts:
                facts[fields[0]][fields[1]] = fields[2]
        if not (ran.ok and "root" in facts["expiry"] and "0" in facts["busy"] and "passwd" in facts["file"]):
            return Node(
                node.name, ran.errors.strip()[-200:] or "the on_node hook gave no root shell", {}, {}, {}
            )
        return Node(node.name, "", facts["uid"], facts["expiry"], facts["busy"], facts["file"]["passwd"])

    return system.in_parallel(visit, nodes, 64) if any(not node.fault for node in nodes) else nodes


def _logging_out(accounts: Sequence[Account]) -> str:
    daemons = "|".join(scheduler.JOB_DAEMONS)
    return "".join(LOG_OUT.format(name=a.name, uid=a.uid, daemons=daemons) for a in accounts)


def unverified(nodes: list[Node], account: Account, unknown: str = "") -> list[str]:
    """Return one sentence for each kind of thing that is wrong or unknown."""
    kinds: dict[str, list[str]] = {}
    for node in nodes:
        if node.fault:
            what = unknown or ("Sessions of a removed key" if account.active else "Expiry and processes")
            kinds.setdefault(f"{what} could not be checked on \0: {node.fault}", []).append(node.name)
        if mismatch := node.mismatch(account):
            kinds.setdefault(f"The account {mismatch} on \0.", []).append(node.name)
        if not account.active and str(account.uid) in node.busy:
            kinds.setdefault("Processes are still running on \0.", []).append(node.name)
    return [sentence.replace("\0", summary(where), 1) for sentence, where in kinds.items()][:10]


def summary(listed: list[str]) -> str:
    return ", ".join(listed[:5]) + (f" and {len(listed) - 5} more" if len(listed) > 5 else "")
