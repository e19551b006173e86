"""Delete accounts with everything that they own, then look at the site to see what is left."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from ..account import Account
from ..activity import nodes, processes
from ..core import files, system
from ..core.policy import Policy
from ..core.record import Record, homes_of
from ..host import gridmap, passwd
from ..request import Wanted
from . import homes, keys, leftovers, limits, login_nodes, reservations
from .apply import apply, blaming
from .plan import Plan


def teardown(policy: Policy, record: Record, names: list[str]) -> dict[str, Any]:
    plan = Plan(policy, record, [Wanted(name, False, [], []) for name in names])
    apply(plan)
    accounts = [plan.accounts[name] for name in names]
    for account in accounts:
        if account.entry and not account.owned and not account.failed:  # The site has taken the name or uid.
            account.entry["state"] = "removed"
        if entry := record.accounts.get(account.name):  # A repeat goes after whatever was left before.
            account.uid, account.homes = entry["uid"], homes_of(entry)
            account.home = account.homes[-1]
            # While the directory service is down, a missing account's uid may belong to someone else.
            if not (account.exists or account.failed) and plan.directory_fault:
                account.fail(plan.directory_fault)
    ours = [a for a in accounts if a.name in record.accounts and plan.database.owner(a.uid) in (None, a.name)]
    booked = {name: users for name, users in record.reservations.items() if set(users) & set(names)}
    kept = reservations.remove(record, booked)
    # An account that couldn't be suspended is kept whole for the next attempt.
    for account in (account for account in ours if account.owned and not account.failed):
        system.log(f"{account.name}: delete the account and {account.home}")
        with blaming([account]):
            homes.remove(policy, account)
    # Skip a name that the site now uses itself, since the home and crontab would be that account's.
    unused = [a for a in ours if not a.failed and (plan.database.ids(a.name) or [a.uid])[0] == a.uid]
    everywhere = plan.visits.everywhere() if ours else []
    searches = leftovers.clear(policy, unused, nodes.inspect(policy, everywhere, unused) if unused else [])
    _delete(policy, record, [account for account in ours if account.owned and not account.failed])
    limits.write(record)
    plan.nodes = everywhere
    behind = login_nodes.update(plan, changed=[])
    in_directory = [account for account in ours if account.name not in plan.database.passwd.rows]
    seen = nodes.inspect(policy, plan.nodes, ours, refresh=in_directory)
    seen = [behind.get(node.name, node) for node in seen]
    remains = list(_remains(policy, record, accounts, ours, searches, seen))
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
        with blaming([account]):
            if record.accounts[account.name]["accounted"]:
                policy.run_hook("remove_accounting", **account.placeholders)
                record.accounts[account.name]["accounted"] = False
            if account.exists:
                policy.run_hook("remove_account", **account.placeholders)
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


def _remains(
    policy: Policy,
    record: Record,
    accounts: list[Account],
    ours: list[Account],
    searches: list[leftovers.Search],
    seen: list[nodes.Node],
) -> Iterator[tuple[str, str, str]]:
    database = passwd.Database()
    busy = processes.busy({account.uid for account in ours})
    among_homes = homes.owners(policy)
    lines = gridmap.parse(files.read(policy.grid_mapfile)) if policy.grid_mapfile else []
    mapped = {name.strip(): line.subject or "" for line in lines for name in line.accounts}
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
        if (other := database.owner(account.uid)) not in (None, name):
            yield name, "unverified", f"Its uid now belongs to {other}, so no files were looked for."
        # The last are homes that were moved without the account being told, perhaps to keep them.
        places = [*account.homes, *(among_homes.get(account.uid, []) if other in (None, name) else [])]
        yield from ((name, "home", home) for home in dict.fromkeys(places) if os.path.lexists(home))
        if keys.is_central(policy) and os.path.lexists(keys.path(policy, account)):
            yield name, "keys", keys.path(policy, account)
        if name in mapped:
            yield name, "subject", mapped[name]
        yield from ((name, what, detail) for what, detail in leftovers.remains(searches, account))
        if account.uid in busy:
            yield name, "processes", "They are still running on the front end."
        if on_nodes := [node.name for node in seen if node.uids.get(name) == str(account.uid)]:
            yield name, "account", f"It still exists on {nodes.summary(on_nodes)}."
        unchecked = nodes.unverified(seen, account, "Its account, processes and files")
        yield from ((name, "unverified", detail) for detail in (*account.unverified, *unchecked))
