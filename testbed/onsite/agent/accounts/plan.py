"""Compare what the portal wants, as far as the policy allows it, with the site. This changes nothing."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..account import Account
from ..activity import nodes, processes, scheduler, visits
from ..core.policy import Policy
from ..core.record import Record
from ..host import directory, passwd
from ..request import Wanted
from . import drift, homes, keys, mappings

ACCOUNT_ACTIONS = ("create_account", "resume_account", "suspend_account", "update_account")
PASSING_ACTIONS = ("cancel_jobs", "end_processes")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()


class Plan:
    def __init__(self, policy: Policy, record: Record, wanted: list[Wanted]) -> None:
        self.policy, self.record = policy, record
        self.database = passwd.Database()
        self._inspector = drift.Inspector(policy, record, self.database)
        self.nodes: list[nodes.Node] = []
        self.visits = visits.Visits(policy, record)
        self.can_list_jobs = True
        self._accounts_left = policy.max_accounts - len(record.live())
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
        self._confirm_free()
        self.owned = [account for account in self.accounts.values() if account.owned]
        self.suspended = [account for account in self.owned if not account.active]
        for account in self.accounts.values():
            try:
                self._plan_account(account)
            except OSError as error:
                account.fail(error)
        self._inspector.inspect_together([a for a in self.owned if a.active and a.exists])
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

    def late_nodes(self, account: Account) -> list[str]:
        """Return the nodes that missed a revocation, and answer again."""
        if not (account.entry and account.entry.get("unreached")):
            return []
        return [node.name for node in self.nodes if not node.fault and visits.is_owed(account, node.name)]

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
        user = self.database.user(name)
        if not user and not self.directory_fault:
            user = self.database.user(name)  # The directory service may only just have come back.
        if user and user.uid != account.uid:
            changed = f", or has changed this one's uid from {account.uid} to {user.uid}" if known else ""
            account.refuse(f"The site has its own account called {name}{changed}.")
        elif user:
            account.owned, account.exists, account.gid, account.user = True, True, user.gid, user
        elif known and (other := self.database.owner(account.uid)):
            account.refuse(f"The account was deleted, and its uid {account.uid} now belongs to {other}.")
        elif known:
            account.owned = True
            group = passwd.group(account.uid)
            if account.active and group and group.gr_name != name:
                account.refuse(f"The account was deleted, and its gid now belongs to {group.gr_name}.")
        else:
            self._allocate(account)
        return account

    def _allocate(self, account: Account) -> None:
        account.home = f"{self.policy.homes}/{account.name}"
        try:
            left_by = homes.owner(account.home)
        except OSError as error:
            account.withhold()
            account.fail(error)
            return
        if self.directory_fault:
            account.withhold()
            account.fail(self.directory_fault)
        elif self._accounts_left <= 0:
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
            self._accounts_left -= 1

    def _confirm_free(self) -> None:
        """Trust that a name or uid is free only if the directory service answered before and after."""
        missing = [account for account in self.accounts.values() if account.owned and not account.exists]
        if missing and not self.directory_fault:
            self.directory_fault = directory.fault(self.policy)
        for account in missing if self.directory_fault else []:
            # An account that the site's hook made is in that directory, and can still be suspended.
            if not (account.entry and "create_account" in self.policy.hooks):
                account.owned = False
                account.withhold()
            account.fail(self.directory_fault)

    @cached_property
    def directory_fault(self) -> str:
        return directory.fault(self.policy)

    @cached_property
    def _fresh_uids(self) -> Iterator[int]:
        with_files = homes.owners(self.policy)
        return (uid for uid in self.policy.uids if uid not in with_files and self._is_free(uid))

    def _is_free(self, uid: int) -> bool:
        return uid not in self._used_uids and not self.database.owner(uid) and not passwd.group(uid)

    def _plan_account(self, account: Account) -> None:
        if account.owned:
            self._plan_login(account)
        if account.active:
            self._inspector.inspect_home(account)
        if (account.owned or account.entry) and not keys.in_place(self.policy, account):
            unchanged = account.entry is not None and account.entry["keys"] == account.keys
            detail = " ".join(map(keys.fingerprint, account.keys)) or "none"
            account.change("set_keys", detail, account.is_settled and unchanged)
        # Whoever had a key that is removed may be logged in, and may have added one of their own.
        given = account.entry["keys"] if account.active and account.entry else []
        if removed := [keys.fingerprint(key) for key in given if key not in account.keys]:
            account.change("end_sessions", f"a key was removed: {' '.join(removed)}", False)
        accounted = account.entry and account.entry["accounted"]
        if account.active and "add_accounting" in self.policy.hooks and not accounted:
            account.change("add_accounting", "the site's hook", False)

    def _plan_login(self, account: Account) -> None:
        name, database = account.name, self.database
        if not account.exists:
            if account.active and not account.failed:
                account.change("create_account", f"uid {account.uid}", account.is_settled)
            return
        local, row = name in database.passwd.rows, database.shadow.rows.get(name)
        if not account.active:
            as_wanted = not local or row == passwd.shadow_row(self.policy, name, False, row)
            if not (as_wanted and account.is_settled):
                account.change("suspend_account", "expire it", account.is_settled)
            if not local and "suspend_account" not in self.policy.hooks:
                account.unverified.append("It isn't expired: the site's policy has no suspend_account hook.")
        elif not account.is_settled:
            account.change("resume_account", "allow logins", False)
        elif local and name not in database.group.rows and self._lost_its_group(account):
            account.change("create_account", f"its group, gid {account.uid}", True)
        self._inspector.inspect(account)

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
            # A node that is asked for a new account too early would go on saying that there is none.
            existing = [account for account in watched if account.exists or not account.active]
            self.nodes = nodes.inspect(self.policy, self.visits.due(watched), existing)
        for account in watched:
            if account.active and (late := self.late_nodes(account)):
                account.change("end_processes", f"sessions of a removed key on {nodes.summary(late)}", False)
        for account in self.owned if "push" in self.policy.hooks else []:
            lagging = [node.name for node in self.nodes if node.mismatch(account)]
            is_new = account.needs(*ACCOUNT_ACTIONS, "follow_home", "set_keys")
            if is_new or (account.entry and not account.entry["pushed"]):
                account.change("push", "the site's hook", False)
            elif lagging:
                account.change("push", f"out of date on {nodes.summary(lagging)}", True)

    def _plan_eviction(self) -> None:
        try:
            jobs = scheduler.jobs(self.policy.scheduler, self.suspended)
        except OSError as error:
            jobs, self.can_list_jobs = {}, False
            for account in self.suspended:
                account.unverified.append(f"Jobs could not be listed: {error}")
        busy = processes.busy({account.uid for account in self.suspended})
        for account in self.suspended:
            if account.name in jobs:
                account.change("cancel_jobs", nodes.summary(jobs[account.name]), account.is_settled)
            places = ["the front end"] if account.uid in busy else []
            late = self.late_nodes(account)
            places += [node.name for node in self.nodes if str(account.uid) in node.busy or node.name in late]
            if places:
                account.change("end_processes", f"on {nodes.summary(places)}", account.is_settled)
