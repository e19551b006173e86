"""Compare what the portal wants, as far as the policy allows it, with the site. This changes nothing."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from . import homes, keys, mappings, nodes, passwd, processes, scheduler
from .account import Account
from .policy import Policy
from .record import Record
from .request import Wanted

ACCOUNT_ACTIONS = ("create_account", "resume_account", "suspend_account", "update_account")
PASSING_ACTIONS = ("cancel_jobs", "end_processes")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()


class Plan:
    def __init__(self, policy: Policy, record: Record, wanted: list[Wanted]) -> None:
        self.policy, self.record = policy, record
        self.database = passwd.Database()
        self.nodes: list[nodes.Node] = []
        self._room = policy.max_accounts - len(record.live())
        self._used_uids = set(record.used_uids)
        self._spelling = 0 if mappings.openssl(policy) == "3" else 1
        listed = {account.name for account in wanted}
        self.unlisted = sorted(name for name in record.accounts.keys() - listed if self._is_present(name))
        # Leaving an account out doesn't get round a veto or the end date, nor does a backup undo a teardown.
        forced = [
            Wanted(name, False, [], [])
            for name in self.unlisted
            if policy.denial(name) or record.accounts[name]["state"] == "removed"
        ]
        self.accounts = {account.name: self._resolve(account) for account in (*wanted, *forced)}
        self.owned = [account for account in self.accounts.values() if account.owned]
        self.suspended = [account for account in self.owned if not account.active]
        for account in self.accounts.values():
            try:
                self._plan_account(account)
            except OSError as error:
                account.fail(error)
        if policy.grid_mapfile:
            self._plan_mappings(policy.grid_mapfile)
        self._plan_nodes()
        self._plan_eviction()

    @property
    def changes(self) -> list[dict[str, Any]]:
        return [change for account in self.accounts.values() for change in account.changes]

    @property
    def digest(self) -> str:
        return digest([change for change in self.changes if change["action"] not in PASSING_ACTIONS])

    def report(self) -> dict[str, Any]:
        return {
            "changes": self.changes,
            "plan_digest": self.digest,
            "accounts": {name: account.report() for name, account in self.accounts.items()},
            "unlisted": self.unlisted,
        }

    def _is_present(self, name: str) -> bool:
        entry = self.record.accounts[name]
        return entry["state"] != "removed" or (self.database.ids(name) or [None])[0] == entry["uid"]

    def _resolve(self, wanted: Wanted) -> Account:
        """Decide whether the account is ours, or can be, and whether it may be active."""
        name = wanted.name
        known = name in self.record.accounts and self._is_present(name)
        account = Account(name, self.record.accounts[name] if known else None)
        if wanted.active:
            account.active, account.keys = True, wanted.keys
            if self.policy.grid_mapfile:
                account.subjects = {spellings[self._spelling]: spellings[0] for spellings in wanted.subjects}
            if denial := self.policy.denial(name):
                account.refuse(denial)
        if not known and not account.active:
            return account
        ids = self.database.ids(name)
        if ids and ids[0] != account.uid:
            account.refuse(f"The site has its own account called {name}.")
        elif ids:
            account.owned, account.exists, account.gid = True, True, ids[1]
        elif known and (other := self.database.owner(account.uid)):
            account.refuse(f"The account was deleted, and its uid {account.uid} now belongs to {other}.")
        elif known:
            account.owned = True
            group = passwd.group(account.uid)
            if account.active and group and group.gr_name != name:
                account.refuse(f"The account was deleted, and its gid now belongs to {group.gr_name}.")
        else:
            self._admit(account)
        return account

    def _admit(self, account: Account) -> None:
        account.home = f"{self.policy.homes}/{account.name}"
        try:
            left_by = homes.owner(account.home)
        except OSError as error:
            account.withhold()
            account.fail(error)
            return
        if self._directory_fault:
            account.withhold()
            account.fail(self._directory_fault)
        elif self._room <= 0:
            account.refuse(f"The site allows no more than {self.policy.max_accounts} accounts.")
        elif passwd.group(account.name):
            account.refuse(f"The site has its own group called {account.name}.")
        # A home with a free uid of ours has outlived a restore of this machine. It gets its account back.
        elif left_by is not None and not (left_by in self.policy.uids and self._is_free(left_by)):
            account.refuse(f"{account.home} already exists and belongs to someone else.")
        elif (uid := left_by or next(self._fresh_uids, None)) is None:
            account.refuse(f"The site's uid range, {self.policy.values['uid_range']}, is used up.")
        else:
            account.owned, account.uid, account.gid = True, uid, uid
            self._used_uids.add(uid)
            self._room -= 1

    @cached_property
    def _directory_fault(self) -> str:
        return passwd.directory_fault(self.policy)

    @cached_property
    def _fresh_uids(self) -> Iterator[int]:
        with_files = homes.owners(self.policy)
        return (uid for uid in self.policy.uids if uid not in with_files and self._is_free(uid))

    def _is_free(self, uid: int) -> bool:
        return uid not in self._used_uids and not self.database.owner(uid) and not passwd.group(uid)

    def _plan_account(self, account: Account) -> None:
        if account.owned:
            self._plan_login(account)
        if account.active and homes.owner(account.home) != account.uid:
            account.change("create_home", account.home, account.settled)
        if (account.owned or account.entry) and not keys.in_place(self.policy, account):
            unchanged = account.entry is not None and account.entry["keys"] == account.keys
            detail = " ".join(map(keys.fingerprint, account.keys)) or "none"
            account.change("set_keys", detail, account.settled and unchanged)
        accounted = account.entry and account.entry["accounted"]
        if account.active and "add_accounting" in self.policy.hooks and not accounted:
            account.change("add_accounting", "the site's hook", False)

    def _plan_login(self, account: Account) -> None:
        name, database = account.name, self.database
        if not account.exists:
            # While the directory service is silent, a missing account may well exist there.
            if (account.active or "create_account" in self.policy.hooks) and self._directory_fault:
                account.fail(self._directory_fault)
            elif account.active:
                account.change("create_account", f"uid {account.uid}", account.settled)
            return
        local, row = name in database.passwd.rows, database.shadow.rows.get(name)
        as_wanted = not local or row == passwd.shadow_row(self.policy, name, account.active, row)
        if not account.active:
            if not (as_wanted and account.settled):
                account.change("suspend_account", "expire it", account.settled)
            if not local and "suspend_account" not in self.policy.hooks:
                account.unverified.append("It isn't expired: the site's policy has no suspend_account hook.")
        elif not account.settled:
            account.change("resume_account", "allow logins", False)
        elif local and name not in database.group.rows and self._lost_its_group(account):
            account.change("create_account", f"its group, gid {account.uid}", True)
        elif not as_wanted:
            until = f"until {self.policy.end_date}" if self.policy.end_date else "with no end date"
            account.change("update_account", f"allow logins {until}", not row or passwd.is_barred(row))

    def _lost_its_group(self, account: Account) -> bool:
        made_by_us = "create_account" not in self.policy.hooks and account.gid == account.uid
        return made_by_us and not passwd.group(account.gid)

    def _plan_mappings(self, path: str) -> None:
        try:
            mappings.plan(path, self.accounts)
        except OSError as error:
            for account in self.owned:
                account.fail(error)

    def _plan_nodes(self) -> None:
        watched = self.owned if "on_node" in self.policy.hooks else self.suspended
        if watched:
            self.nodes = nodes.look(self.policy, watched)
        for account in self.owned if "push" in self.policy.hooks else []:
            lagging = [node.name for node in self.nodes if node.lags(account)]
            if account.needs(*ACCOUNT_ACTIONS, "set_keys") or (account.entry and not account.entry["pushed"]):
                account.change("push", "the site's hook", False)
            elif lagging:
                account.change("push", f"out of date on {nodes.summary(lagging)}", True)

    def _plan_eviction(self) -> None:
        try:
            jobs = scheduler.jobs(self.policy.scheduler, self.suspended)
        except OSError as error:
            jobs = {}
            for account in self.suspended:
                account.unverified.append(f"Jobs could not be listed: {error}")
        busy = processes.busy({account.uid for account in self.suspended})
        for account in self.suspended:
            if account.name in jobs:
                account.change("cancel_jobs", nodes.summary(jobs[account.name]), account.settled)
            places = ["the front end"] if account.uid in busy else []
            places += [node.name for node in self.nodes if str(account.uid) in node.busy]
            if places:
                account.change("end_processes", f"on {nodes.summary(places)}", account.settled)
