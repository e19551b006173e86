"""Keep the other login nodes in step: they have key files, limits, caches and login rules of their own."""

from __future__ import annotations

import json
import os
import time
from typing import Any

from ..account import Account
from ..activity import nodes
from ..core import files, keeper, system
from ..core.errors import SiteError
from ..core.policy import Policy, read_text
from ..core.record import Record
from ..host import passwd
from . import admission, keys, limits
from .plan import Plan

SECONDS = 90


def tell(policy: Policy, node: str, message: dict[str, Any], *, carry: bool = False) -> Any:
    """Have the agent there `follow` the message, and return its answer."""
    body = json.dumps({"policy": read_text(), **message}).encode()
    ran = keeper.run_agent(policy.command("on_node", node=node), ["follow"], body, SECONDS, carry=carry)
    try:
        return json.loads(ran.output.splitlines()[-1] if ran.ok else "")
    except (ValueError, IndexError):
        raise SiteError(ran.errors.strip()[-300:] or "The agent there gave no answer.") from None


def update(plan: Plan, *, changed: list[Account]) -> dict[str, nodes.Node]:
    """Bring each one that answers up to date. Return those that failed, as silent nodes."""
    policy = plan.policy
    if not policy.login_nodes:
        return {}
    message = _state(policy, plan.record)
    if keys.is_central(policy):
        message["keys"] |= {a.name: [a.uid, a.keys] for a in plan.accounts.values() if a.entry}
    message["changed"] = {account.name: account.uid for account in changed}

    failed = {}

    def visit(node: str) -> None:
        try:
            tell(policy, node, message)
        except SiteError as error:
            failed[node] = nodes.Node(node, str(error), {}, {}, {})

    answering = [node.name for node in plan.nodes if node.name in policy.login_nodes and not node.fault]
    system.in_parallel(visit, answering, 16)
    return failed


def refusals(policy: Policy, asked: dict[str, list[str]], silent: set[str]) -> dict[str, str]:
    """As `admission.refusals`, on every login node that answers."""
    found = admission.refusals(policy, asked) if asked else {}
    found = {name: why and f"Logins are refused. {why}" for name, why in found.items()}
    admitted = {name: asked[name] for name, why in found.items() if not why}

    def ask(node: str) -> dict[str, str]:
        try:
            return dict(tell(policy, node, {"do": "admit", "keys": admitted}))
        except SiteError:  # The preflight reports it.
            return {}

    if admitted and (others := [node for node in policy.login_nodes if node not in silent]):
        for node, answer in zip(others, system.in_parallel(ask, others, 16)):
            found |= {name: f"Logins are refused on {node}. {why}" for name, why in answer.items() if why}
    return found


def note_refusals(plan: Plan, *, is_applied: bool) -> None:
    """No account is ready that the rules refuse. One that they admit is asked about only when due."""
    policy, record, now = plan.policy, plan.record, int(time.time())
    # Until a plan is applied, the rules would see the account as it was.
    accounts = [
        a for a in plan.owned if a.active and not (a.failed or a.problems) and (is_applied or not a.changes)
    ]
    entries = {account.name: account.entry for account in accounts if account.entry}
    if entries and (digest := admission.rules_digest(policy)) != record.rules_digest:
        record.rules_digest = digest
        for entry in record.accounts.values():
            entry["asked_at"] = min(entry.get("asked_at", 0), 1)
    for name in (name for name in entries if plan.accounts[name].changes):
        entries[name]["asked_at"] = 0
    due = [
        name
        for name, entry in entries.items()
        if entry.get("refusal") or not 0 <= now - entry.get("asked_at", 0) < policy.recheck_seconds
    ]
    due.sort(key=lambda name: entries[name].get("asked_at", 0))  # In case time runs out.
    silent = {node.name for node in plan.nodes if node.fault}
    for name, why in refusals(policy, {name: plan.accounts[name].keys for name in due}, silent).items():
        entries[name]["refusal"], entries[name]["asked_at"] = why, now
    for name, entry in entries.items():
        if entry.get("refusal"):
            plan.accounts[name].problems.append(entry["refusal"])
        elif not entry.get("asked_at"):
            plan.accounts[name].unverified.append("PAM has yet to say whether the account may log in.")


def follow(policy: Policy, message: dict[str, Any]) -> dict[str, str]:
    """Do on this login node what the keeper asks."""
    if message["do"] == "admit":
        return admission.refusals(policy, message["keys"])
    if message["changed"]:
        passwd.flush_caches()
        passwd.wait_until_seen(message["changed"])
    database = passwd.Database()
    for name, (uid, wanted) in message["keys"].items():
        user = database.user(name) if wanted else None  # Here the name may be someone else's.
        keys.mirror(policy, name, wanted if not user or user.uid == uid else [])
    limits.put(message["limits"].encode())
    return {}


def _state(policy: Policy, record: Record) -> dict[str, Any]:
    """The key files as they are here, for accounts that the request leaves out."""
    listed = record.accounts if keys.is_central(policy) else {}
    return {
        "do": "update",
        "keys": {
            name: [entry["uid"], entry["keys"] if entry["state"] == "active" else []]
            for name, entry in listed.items()
        },
        "limits": files.read(limits.FILE).decode(errors="replace"),
    }


def own_name(policy: Policy) -> str:
    """What the other login nodes call this one."""
    listed = policy.values["login_nodes"].replace(",", " ").split()
    return next((name for name in listed if name not in policy.login_nodes), os.uname().nodename)
