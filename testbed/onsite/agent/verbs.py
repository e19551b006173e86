"""Answer one request: check who asks and what the policy allows, then do one of a closed list of things."""

from __future__ import annotations

import json
import os
from typing import Any

from . import VERSION, request
from .accounts import login_nodes, mappings
from .accounts.apply import apply, note_unverified
from .accounts.plan import Plan, digest
from .activity import visits
from .core import files, keeper, record, system
from .core.errors import Refusal
from .core.policy import FILE, PAUSE_FILE, Policy, load
from .core.record import Record
from .request import Request


def answer(data: bytes) -> dict[str, Any]:
    head = {"agent_version": VERSION}
    try:
        asked = request.parse(data)
        if asked.id:  # A reply that is carried by hand has to say what it answers.
            head.update(id=asked.id, verb=asked.verb)
        if elsewhere := keeper.find():
            return _relay(elsewhere, data)
        return {"ok": True, **head, **_answer(asked)}
    except Refusal as error:
        refusal = error
    except files.LockHeld as error:
        refusal = Refusal("busy", str(error))
    except Exception as error:  # The portal gets a reply whatever happens.
        refusal = Refusal("internal", str(error) if isinstance(error, OSError) else repr(error))
    system.log(f"refused: {refusal.code}: {refusal}")
    details = {"code": refusal.code, "message": str(refusal), **refusal.details}
    return {"ok": False, **head, "error": details, **refusal.details}


def _relay(elsewhere: keeper.Keeper, data: bytes) -> dict[str, Any]:
    ran = keeper.run_agent(elsewhere.shell, [], data, keeper.SECONDS)
    if not (ran.ok and ran.output.strip().endswith("}")):
        why = ran.errors.strip()[-300:]
        raise Refusal("internal", f"{elsewhere.name}, which keeps the agent's record, didn't answer: {why}")
    return dict(json.loads(ran.output.splitlines()[-1]))


def _answer(asked: Request) -> dict[str, Any]:
    if not os.path.exists(record.FILE):
        raise Refusal("internal", f"The agent is not installed: {record.FILE} is missing.")
    if asked.verb in request.WITH_GENERATION:
        with files.locked(record.LOCK_FILE, record.LOCK_SECONDS):
            return _dispatch(asked, load(), Record())
    return _dispatch(asked, load(), Record())


def _dispatch(asked: Request, policy: Policy, known: Record) -> dict[str, Any]:
    # The rarer verbs are imported when used, to keep the periodic `apply` cheap.
    _authorise(asked, policy, known)
    if asked.verb != "quiet":
        visits.narrow(known, asked.nodes)
    if asked.verb == "hello":
        return _hello(asked, policy, known)
    if asked.verb == "selftest":
        from .accounts.selftest import selftest

        return {"selftests": selftest(policy, asked.names)}
    if asked.verb == "usage":
        from .activity.usage import usage

        return {"usage": usage(policy, known)}
    if asked.verb == "reserve":
        from .accounts.reservations import reserve

        return reserve(policy, known, asked.generation, asked.reservations)
    if asked.verb == "quiet":
        from .quiet.starting import quiet

        return {"unwatched": quiet(policy, known, asked.nodes)}
    if asked.verb == "teardown":
        from .accounts.teardown import teardown

        known.advance(asked.generation, None)
        return teardown(policy, known, asked.names)
    # Records on sites store this digest. If it changed, a repeated request would be refused as stale.
    desired = [asked.accounts, asked.process_cap] if asked.process_cap else asked.accounts
    known.advance(asked.generation, digest(desired))
    plan = Plan(policy, known, asked.accounts)
    if asked.verb == "apply":
        if asked.expect_plan not in (None, plan.digest):
            raise Refusal("plan_changed", "The site or the request has changed since that plan was made.")
        apply(plan, asked.process_cap or 0)
    note_unverified(plan)
    login_nodes.note_refusals(plan, is_applied=asked.verb == "apply")
    if asked.verb == "apply":
        known.save()
    return {**plan.report(), "record_host": known.host}


def _authorise(asked: Request, policy: Policy, known: Record) -> None:
    if asked.installation.lower() != known.installation:
        raise Refusal("foreign", "This agent was installed for another portal.")
    if asked.record_host not in ("", known.host):
        raise Refusal(
            "other_record",
            f"The accounts are in the record of {asked.record_host[:253]}, but {known.host} answered with "
            "its own. If both are login nodes, run install on the first with --login-nodes. If that is gone, "
            f"restore its {record.FILE} here, or failing that, run install with --replaces and its name.",
        )
    if asked.verb not in policy.verbs:
        raise Refusal("forbidden", f"{FILE} doesn't allow {asked.verb}.")
    if policy.paused and asked.verb != "hello":
        raise Refusal("paused", f"The site's administrator has paused the portal with {PAUSE_FILE}.")
    for name in (*asked.names, *(account.name for account in asked.accounts)):
        # Accounts made under an earlier prefix must stay within reach, or they could never be suspended.
        if name not in known.accounts and not (name.startswith(policy.prefix) and name != policy.prefix):
            raise Refusal("forbidden", f"{name} is not the site's prefix, {policy.prefix}, and a stem.")


def _hello(asked: Request, policy: Policy, known: Record) -> dict[str, Any]:
    checks = []
    if asked.preflight:
        from .accounts.preflight import preflight

        checks = preflight(policy, known)
    return {
        "policy": {
            "prefix": policy.prefix,
            "uid_range": [policy.uids[0], policy.uids[-1]],
            "max_accounts": policy.max_accounts,
            "end_date": policy.end_date and policy.end_date.isoformat(),
            "verbs": policy.verbs,
            "grid_mapfile": policy.grid_mapfile,
            "paused": policy.paused,
            "max_jobs": policy.max_jobs,
            "max_node_hours": policy.max_node_hours,
            "max_process_cap": policy.max_process_cap,
            "max_reserved_nodes": policy.max_reserved_nodes,
            "login_nodes": policy.login_nodes,
        },
        "generation": known.generation,
        "openssl": mappings.openssl(policy),
        "preflight": checks,
    }
