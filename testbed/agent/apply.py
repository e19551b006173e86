"""Carry a plan out. Every step can be repeated, and one account's failure holds up no other."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from . import homes, keys, mappings, nodes, passwd, processes, scheduler, system
from .account import Account
from .errors import SiteError
from .plan import ACCOUNT_ACTIONS, PASSING_ACTIONS, Plan

CANCEL_SECONDS = 10


def apply(plan: Plan) -> None:
    changing = [account for account in plan.accounts.values() if account.changes]

    def needing(*actions: str) -> list[Account]:
        return [account for account in changing if account.needs(*actions)]

    _write_intentions(plan, changing)
    for change in plan.changes:
        system.log("{account}: {action}: {detail}".format(**change) + (" (drift)" if change["drift"] else ""))
    _set_logins(plan, needing(*ACCOUNT_ACTIONS))
    for account in changing:
        if account.exists or not account.active:
            _furnish(plan, account)
    if plan.policy.grid_mapfile and (remapped := needing("add_subject", "remove_subject")):
        with blaming(remapped):
            mappings.apply(plan.policy.grid_mapfile, remapped)
    if to_push := needing("push"):
        with blaming(to_push):
            plan.policy.run_hook("push")
            for account in to_push:
                plan.record.accounts[account.name]["pushed"] = True
    # Someone can log in or submit between planning and expiry, so the newly suspended are looked at again.
    evicted = needing("suspend_account", *PASSING_ACTIONS)
    _evict(plan, evicted)
    if needing(*ACCOUNT_ACTIONS, *PASSING_ACTIONS, "push"):
        plan.nodes = nodes.revisit(plan.policy, plan.nodes, plan.owned, end=evicted)
    _write_results(plan)


def note_doubts(plan: Plan) -> None:
    for account in plan.owned if "on_node" in plan.policy.hooks else plan.suspended:
        account.unverified += nodes.doubts(plan.nodes, account)


@contextlib.contextmanager
def blaming(accounts: list[Account]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        system.log(f"{nodes.summary([account.name for account in accounts])}: failed: {error}")
        for account in accounts:
            account.fail(error)


def _write_intentions(plan: Plan, changing: list[Account]) -> None:
    """Record first, so that a run that is killed leaves nothing that the next one takes for the site's."""
    record = plan.record
    for account in (account for account in changing if account.owned):
        if account.entry is None:
            record.used_uids.append(account.uid)
            account.entry = record.accounts[account.name] = {
                "uid": account.uid,
                "home": account.home,
                "state": "pending",
                "keys": [],
                "subjects": [],
                "accounted": False,
                "pushed": False,
            }
        if not account.settled:
            account.entry["state"] = "pending"
        if account.needs("push"):
            account.entry["pushed"] = False
    try:
        record.save()
    except OSError as error:
        # A full disk, which a participant can bring about, must not keep their access alive.
        if not plan.suspended:
            raise
        for account in changing:
            if account.active:
                account.changes.clear()
                account.fail(error)


def _set_logins(plan: Plan, accounts: list[Account]) -> None:
    policy, create = plan.policy, {}
    for account in accounts:
        with blaming([account]):
            if not account.needs("create_account"):
                hook = "resume_account" if account.active else "suspend_account"
                policy.run_hook(hook, **account.placeholders)
            elif not policy.run_hook("create_account", **account.placeholders):
                create[account.name] = account.uid, account.home
    if not accounts:
        return
    # A hook may have made the account with another uid, or not at all.
    ours = [a for a in accounts if a.name in create or _confirm(a, plan.database)]
    with blaming(ours):
        passwd.write(policy, create, {account.name: account.active for account in ours})
        for account in ours:
            account.exists = True


def _confirm(account: Account, database: passwd.Database) -> bool:
    ids = database.ids(account.name)
    if ids and ids[0] == account.uid:
        account.gid = ids[1]
        return True
    if not account.failed:
        account.fail(f"The site's create_account hook didn't give {account.name} the uid {account.uid}.")
    return False


def _furnish(plan: Plan, account: Account) -> None:
    if account.needs("create_home"):
        with blaming([account]):
            homes.create(plan.policy, account)
    if account.needs("set_keys"):
        with blaming([account]):
            keys.write(plan.policy, account)
    if account.needs("add_accounting"):
        with blaming([account]):
            plan.policy.run_hook("add_accounting", **account.placeholders)
            plan.record.accounts[account.name]["accounted"] = True


def _evict(plan: Plan, accounts: list[Account]) -> None:
    uids = {account.uid for account in accounts}
    processes.end(uids, seconds=1)  # First, so that nobody is left to submit another job.
    deadline = time.monotonic() + CANCEL_SECONDS
    asking = [a for a in accounts if not any(doubt.startswith("Jobs") for doubt in a.unverified)]
    try:
        while (jobs := scheduler.jobs(plan.policy.scheduler, asking)) and time.monotonic() < deadline:
            scheduler.cancel(plan.policy.scheduler, [job for ids in jobs.values() for job in ids])
            processes.end(uids, seconds=1)
            time.sleep(0.2)
        for name, ids in jobs.items():
            plan.accounts[name].unverified.append(
                f"Jobs were cancelled but haven't ended: {nodes.summary(ids)}."
            )
    except SiteError as error:
        for account in asking:
            account.unverified.append(f"Jobs could not be listed: {error}")
    left = processes.end(uids)
    for account in accounts:
        if account.uid in left:
            account.fail("Some processes outlived SIGKILL; they may be waiting for a disk or a file server.")


def _write_results(plan: Plan) -> None:
    changed = False
    for account in plan.accounts.values():
        entry = account.entry
        if entry is None:
            continue
        if account.failed:  # Remember whatever may have been mapped, to take it back if the name is lost.
            entry["subjects"] = sorted({*entry["subjects"], *account.subjects})
        elif (entry["state"], entry["keys"], entry["subjects"]) != (
            account.state,
            account.keys,
            [*account.subjects],
        ):
            entry["state"], entry["keys"], entry["subjects"] = (
                account.state,
                account.keys,
                [*account.subjects],
            )
            changed = True
    if changed or plan.changes:
        plan.record.save()
