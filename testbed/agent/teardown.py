"""Delete accounts with everything that they own, then look at the site to see what is left."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from . import files, gridmap, homes, keys, limits, nodes, passwd, processes, reservations, system
from .account import Account
from .apply import apply, blaming
from .plan import Plan
from .policy import Policy
from .record import Record
from .request import Wanted

SPOOLS = ("/var/spool/cron", "/var/spool/at", "/var/mail", "/var/spool/mail")


def teardown(policy: Policy, record: Record, names: list[str]) -> dict[str, Any]:
    plan = Plan(policy, record, [Wanted(name, False, [], []) for name in names])
    apply(plan)
    accounts = [plan.accounts[name] for name in names]
    for account in accounts:
        if account.entry and not account.owned and not account.failed:  # The site has taken the name or uid.
            account.entry["state"] = "removed"
        if entry := record.accounts.get(account.name):  # A repeat goes after whatever was left before.
            account.uid, account.home = entry["uid"], entry["home"]
    ours = [a for a in accounts if a.name in record.accounts and plan.database.owner(a.uid) in (None, a.name)]
    booked = {name: users for name, users in record.reservations.items() if set(users) & set(names)}
    kept = reservations.remove(record, booked)
    # An account that couldn't be suspended is kept whole for the next attempt.
    _find_files(policy, [account for account in ours if not account.failed], "-delete")
    _delete(policy, record, [account for account in ours if account.owned and not account.failed])
    limits.write(record)
    remains = list(_remains(policy, record, accounts, ours))
    for name, why in kept.items():
        remains += [
            (user, "error", f"{name} is still reserved: {why}") for user in booked[name] if user in names
        ]
    left = {name for name, _, _ in remains}
    return {
        "gone": [name for name in names if name not in left],
        "remains": [{"account": name, "what": what, "detail": detail} for name, what, detail in remains],
    }


def _delete(policy: Policy, record: Record, accounts: list[Account]) -> None:
    for account in accounts:
        system.log(f"{account.name}: delete the account and {account.home}")
        with blaming([account]):
            homes.remove(policy, account)
            if record.accounts[account.name]["accounted"]:
                policy.run_hook("remove_accounting", **account.placeholders)
                record.accounts[account.name]["accounted"] = False
            if account.exists:
                policy.run_hook("remove_account", **account.placeholders)
            files.remove(f"/var/spool/cron/{account.name}")  # Red Hat's crontabs can belong to root.
    cleared = [account for account in accounts if not account.failed]
    if cleared:
        with blaming(cleared):
            passwd.remove({account.name for account in cleared}, {account.uid for account in cleared})
            policy.run_hook("push")
    database = passwd.Database()
    for account in cleared:
        if not account.failed and not database.ids(account.name) and homes.owner(account.home) != account.uid:
            record.accounts[account.name]["state"] = "removed"
    record.save()


def _find_files(policy: Policy, accounts: list[Account], *action: str) -> system.Ran:
    """find follows no symlink and deletes relative to the folder that it has open."""
    folders = sorted({os.path.realpath(f) for f in (*policy.scratch, *SPOOLS) if os.path.isdir(f)})
    if not accounts or not folders:
        return system.Ran(True, "", "")
    owners = [word for account in accounts for word in ("-o", "-uid", str(account.uid))][1:]
    options = ["-mindepth", "1", "-xdev", "-ignore_readdir_race"]
    return system.run(["find", *folders, *options, "(", *owners, ")", *action], seconds=300)


def _remains(
    policy: Policy, record: Record, accounts: list[Account], ours: list[Account]
) -> Iterator[tuple[str, str, str]]:
    database = passwd.Database()
    busy = processes.busy({account.uid for account in ours})
    search = _find_files(policy, ours, "-printf", r"%U %p\0")
    paths: dict[str, list[str]] = {}
    for uid, _, path in (item.partition(" ") for item in search.output.split("\0")):
        paths.setdefault(uid, []).append(path)
    lines = gridmap.parse(files.read(policy.grid_mapfile)) if policy.grid_mapfile else []
    mapped = {name.strip(): line.subject or "" for line in lines for name in line.accounts}
    seen = nodes.look(policy, ours) if ours else []
    for account in accounts:
        name, ids = account.name, database.ids(account.name)
        if ids and ids[0] != account.uid:
            yield name, "account", "It is the site's own account, and was not touched."
        elif ids:
            yield name, "account", f"It still exists, with uid {account.uid}."
        if account.failed:
            yield from ((name, "error", message) for message in account.messages)
        if name not in record.accounts:
            continue
        if os.path.lexists(account.home):
            yield name, "home", account.home
        if keys.is_central(policy) and os.path.lexists(keys.path(policy, account)):
            yield name, "keys", keys.path(policy, account)
        if name in mapped:
            yield name, "subject", mapped[name]
        if str(account.uid) in paths:
            yield name, "files", nodes.summary(paths[str(account.uid)])
        if not search.ok:
            yield name, "unverified", f"The search for its files failed: {search.errors.strip()[-200:]}"
        if account.uid in busy:
            yield name, "processes", "They are still running on the front end."
        if on_nodes := [node.name for node in seen if node.uids.get(name) == str(account.uid)]:
            yield name, "account", f"It still exists on {nodes.summary(on_nodes)}."
        yield from (
            (name, "unverified", doubt) for doubt in (*account.unverified, *nodes.doubts(seen, account))
        )
