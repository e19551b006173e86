"""Find what has been changed about an account behind the agent's back, and whether it is safe to undo."""

from __future__ import annotations

import os
from functools import cached_property

from ..account import Account
from ..core import system
from ..core.policy import FILE, Policy
from ..core.record import Record
from ..host import passwd
from . import homes, keys, privileges

NO_LOGIN = ("nologin", "false", "true")


class Inspector:
    """Adds a change for each repairable difference, and a problem for any other. It alters nothing."""

    def __init__(self, policy: Policy, record: Record, database: passwd.Database) -> None:
        self.policy, self.database = policy, database
        self._groups = privileges.Groups(policy, database, record.judge_login)
        self._working_shells: dict[str, bool] = {}

    def inspect(self, account: Account) -> None:
        """Check the passwd, shadow and group entries of an existing account of the agent's."""
        user, is_local = account.user, account.name in self.database.passwd.rows
        assert user
        if user.home != account.home:
            self._home_path(account, user.home, is_local=is_local)
        # A directory's entry may still be as the suspend_account hook left it.
        if account.active and (is_local or account.is_settled):
            self._shell(account, user.shell, is_local=is_local)
            self._groups.inspect(account, user.gid, is_local=is_local)
            if is_local:
                self._password(account)
            elif account.entry and "resume_account" in self.policy.hooks:
                last_day = self.policy.values["end_date"]
                if account.entry.get("until", last_day) != last_day:
                    account.change("update_account", self._until, False)

    @property
    def _until(self) -> str:
        end_date = self.policy.end_date
        return f"allow logins until {end_date}" if end_date else "allow logins with no end date"

    def inspect_home(self, account: Account) -> None:
        """Check the home of an active account."""
        status = homes.status_of(account.home)
        if status is None:
            account.change(
                "create_home",
                f"{account.home} was missing" if account.is_settled else account.home,
                account.is_settled,
            )
        elif homes.owner_of(status) != account.uid:
            account.problems.append(f"Its home, {account.home}, belongs to someone else or isn't a folder.")
        elif status.st_mode & self._mode_mask != 0o700:
            detail = f"{account.home} had mode {status.st_mode & 0o7777:03o}; set it to 700"
            account.change("close_home", detail, account.is_settled)

    @cached_property
    def _mode_mask(self) -> int:
        """sshd refuses the keys in a home that others can write to. A site's hook may want a group to."""
        return 0o702 if "create_home" in self.policy.hooks and keys.is_central(self.policy) else 0o722

    def inspect_together(self, accounts: list[Account]) -> None:
        """The checks of active accounts that start another program, batched for speed."""
        remote = {a.name: a for a in accounts if a.is_settled and a.name not in self.database.passwd.rows}
        remote = {name: account for name, account in remote.items() if not account.needs("update_account")}
        if remote:  # A directory without shadow entries, as behind SSSD, prints none.
            for line in system.run(["getent", "shadow", *remote], seconds=20).output.splitlines():
                row = line.split(":")
                if row[0] in remote and len(row) == 9 and passwd.has_expired(row):
                    remote[row[0]].problems.append("It has expired in the site's directory.")

    def _home_path(self, account: Account, path: str, *, is_local: bool) -> None:
        if path.startswith("/") and homes.owner(path) == account.uid:
            account.change("follow_home", f"it has moved from {account.home} to {path}", True)
            account.home = path
        elif account.active and is_local:
            account.repair(passwd.HOME_FIELD, account.home, f"its home was {path}; set it to {account.home}")
        elif account.active and account.is_settled:
            findings = account.unverified if keys.is_central(self.policy) else account.problems
            findings.append(f"The site's directory gives it the home {path}, which is missing or another's.")

    def _shell(self, account: Account, shell: str, *, is_local: bool) -> None:
        ours = self.policy.shell
        if self._works(shell):
            if shell != ours and shell not in self._listed_shells:
                account.unverified.append(f"Its shell, {shell}, isn't in /etc/shells, so logins may fail.")
        elif is_local and self._works(ours):
            account.repair(passwd.SHELL_FIELD, ours, f"its shell was {shell}; set it to {ours}")
        else:
            where = f"Set shell in {FILE}." if is_local else "Change it in the site's directory."
            account.problems.append(f"Its shell, {shell}, allows no login. {where}")

    def _works(self, shell: str) -> bool:
        if shell not in self._working_shells:
            refuses = os.path.basename(shell) in NO_LOGIN
            self._working_shells[shell] = not refuses and os.path.isfile(shell) and os.access(shell, os.X_OK)
        return self._working_shells[shell]

    @cached_property
    def _listed_shells(self) -> list[str]:
        return ["/bin/sh", *passwd.Table("shells").rows]

    def _password(self, account: Account) -> None:
        if self.database.passwd.rows[account.name][passwd.PASSWORD_FIELD] != "x":
            account.repair(passwd.PASSWORD_FIELD, "x", "/etc/passwd held a password or a lock; remove it")
        row = self.database.shadow.rows.get(account.name)
        wanted = passwd.shadow_row(self.policy, account.name, True, row)
        if passwd.has_password(wanted):
            account.unverified.append("It has a password, which is left to the site's create_account hook.")
        if account.is_settled and row != wanted:
            fault = passwd.shadow_fault(row, wanted)
            account.change("update_account", fault or self._until, bool(fault))
