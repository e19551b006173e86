"""The account database: look names up through NSS, and edit the local files in one batch.

Editing follows systemd-sysusers: take the lock that useradd and passwd take, then replace each file in one
step. It is done once for any number of accounts. A site that wants its own tools sets hooks.
"""

from __future__ import annotations

import datetime
import grp
import os
import pwd
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from ..core import files, system
from ..core.errors import SiteError
from ..core.policy import FILE, Policy
from . import directory

LOCK_FILE = "/etc/.pwd.lock"
EXPIRED = "1"  # Locking the password isn't enough: with PAM, a key still logs in.
PASSWORD_FIELD, GID_FIELD, HOME_FIELD, SHELL_FIELD = 1, 3, 5, 6
CHANGED_FIELD, MAX_AGE_FIELD, EXPIRY_FIELD = 2, 4, 7  # Fields of /etc/shadow.


class User(NamedTuple):
    uid: int
    gid: int
    home: str
    shell: str


class Table:
    """One of the colon-separated files. Lines that aren't ours are written back byte for byte."""

    def __init__(self, name: str) -> None:
        self.path = f"/etc/{name}"
        self.exists = os.path.exists(self.path)
        self._lines = files.read(self.path).decode(errors="surrogateescape").split("\n")
        self.rows = {row[0]: row for row in (line.split(":") for line in reversed(self._lines))}

    def write(self, changes: dict[str, list[str] | None]) -> None:
        """Add or replace the given rows, and drop those given as None."""
        changes = {name: row for name, row in changes.items() if self.rows.get(name) != row}
        if not changes or not self.exists:
            return
        new = {name: ":".join(row) for name, row in changes.items() if row}
        lines = []
        for line in self._lines[:-1] if self._lines[-1] == "" else self._lines:
            name = line.partition(":")[0]
            if name not in changes or name in new:
                lines.append(new.pop(name, line))
        end = next((i for i, line in enumerate(lines) if line.startswith("+")), len(lines))  # NIS comes last.
        lines[end:end] = new.values()
        files.rewrite(self.path, "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))


class Database:
    """A snapshot. Asking NSS for each of 3000 local names would read /etc/passwd 3000 times."""

    def __init__(self) -> None:
        self.passwd, self.shadow, self.group = Table("passwd"), Table("shadow"), Table("group")
        self._names = {row[2]: name for name, row in self.passwd.rows.items() if len(row) == 7}

    def user(self, name: str) -> User | None:
        row = self.passwd.rows.get(name, [])
        if len(row) == 7 and row[2].isdigit() and row[3].isdigit():
            return User(int(row[2]), int(row[3]), row[5], row[6] or "/bin/sh")
        try:
            found = pwd.getpwnam(name)
        except KeyError:
            return None
        return User(found.pw_uid, found.pw_gid, found.pw_dir, found.pw_shell or "/bin/sh")

    def ids(self, name: str) -> tuple[int, int] | None:
        user = self.user(name)
        return (user.uid, user.gid) if user else None

    def owner(self, uid: int) -> str | None:
        try:
            return self._names.get(str(uid)) or pwd.getpwuid(uid).pw_name
        except KeyError:
            return None


def group(key: str | int) -> grp.struct_group | None:
    try:
        return grp.getgrnam(key) if isinstance(key, str) else grp.getgrgid(key)
    except KeyError:
        return None


def shadow_row(policy: Policy, name: str, active: bool, current: list[str] | None) -> list[str]:
    """Return the row that an account should have. It expires by itself after the site's end date."""
    # Without PAM, sshd refuses even a key if the password starts with `!`. `*` matches no password.
    row = list(current) if current and len(current) == 9 else [name, "*", "", "", "", "", "", "", ""]
    if active and (not row[1] or row[1].startswith("!") or "create_account" not in policy.hooks):
        row[1] = "*"
    if active and _password_is_too_old(row):  # sshd would ask for a new one, even after a key.
        row[CHANGED_FIELD] = row[MAX_AGE_FIELD] = ""
    last_day = policy.end_date and str((policy.end_date - datetime.date(1970, 1, 1)).days + 1)
    row[EXPIRY_FIELD] = (last_day or "") if active else EXPIRED
    return row


def shadow_fault(row: list[str] | None, wanted: list[str]) -> str:
    """Say what was done to an active account's row. A new end date is not drift."""
    if not row or len(row) != 9:
        return "its line in /etc/shadow was missing or damaged; write it"
    if has_expired(row):
        return "it was expired; allow logins"
    if row[1] != wanted[1]:
        return "it was locked; allow logins" if row[1].startswith("!") else "its password was set; remove it"
    return "its password had expired; allow logins" if _password_is_too_old(row) else ""


def has_password(row: list[str]) -> bool:
    return len(row[1]) >= 13  # No hash is shorter.


def has_expired(row: list[str]) -> bool:
    return row[EXPIRY_FIELD].isdigit() and int(row[EXPIRY_FIELD]) <= time.time() // 86400


def _password_is_too_old(row: list[str]) -> bool:
    changed, days = row[CHANGED_FIELD], row[MAX_AGE_FIELD]
    is_limited = changed.isdigit() and days.isdigit()
    return changed == "0" or (is_limited and int(changed) + int(days) <= time.time() // 86400)


def write(policy: Policy, create: dict[str, tuple[int, str]], active: dict[str, bool]) -> None:
    """Add the accounts in `create` (name: uid, home), and set the expiry of the local ones in `active`."""
    with files.locked(LOCK_FILE, 15):
        now = Database()
        if create and not now.shadow.exists:
            raise SiteError(f"There is no /etc/shadow; set the create_account hook in {FILE}.")
        for name, (uid, _) in create.items():
            ids = now.ids(name)
            if (ids and ids[0] != uid) or now.owner(uid) not in (None, name):
                raise SiteError(f"The name {name} or the uid {uid} was taken a moment ago.")
        # An account exists once it is in passwd, so that file comes last.
        groups = {name: uid for name, (uid, _) in create.items() if name not in now.group.rows}
        gshadow = Table("gshadow")
        gshadow.write({name: [name, "!", "", ""] for name in create if name not in gshadow.rows})
        now.group.write({name: [name, "x", str(gid), ""] for name, gid in groups.items()})
        now.shadow.write(
            {
                name: shadow_row(policy, name, state, now.shadow.rows.get(name))
                for name, state in active.items()
                if name in create or name in now.passwd.rows
            }
        )
        now.passwd.write(
            {
                name: [name, "x", str(uid), str(uid), "Grid Challenge participant", home, policy.shell]
                for name, (uid, home) in create.items()
                if name not in now.passwd.rows
            }
        )
    flush_caches()


def repair(fields: dict[str, dict[int, str]], leaving: dict[str, list[str]]) -> None:
    """Set fields of local accounts' lines in passwd, and take accounts out of local groups."""
    with files.locked(LOCK_FILE, 15):
        users = Table("passwd")
        users.write(
            {
                name: [values.get(number, field) for number, field in enumerate(users.rows[name])]
                for name, values in fields.items()
                if name in users.rows
            }
        )
        for table in (Table("group"), Table("gshadow")):
            table.write(_without(table, lambda member, group: group in leaving.get(member, ())))
    flush_caches()


def remove(names: Collection[str], uids: Collection[int]) -> None:
    """Delete local accounts, their own groups and their memberships of others."""
    with files.locked(LOCK_FILE, 15):
        for name in ("passwd", "shadow"):
            Table(name).write(dict.fromkeys(names))
        groups, gids = Table("group"), set(map(str, uids))
        own = [name for name in names if name not in groups.rows or groups.rows[name][2] in gids]
        for table in (groups, Table("gshadow")):
            table.write({**_without(table, lambda member, _: member in names), **dict.fromkeys(own)})
    flush_caches()


def _without(groups: Table, leaves: Callable[[str, str], bool]) -> dict[str, list[str] | None]:
    return {
        name: [*row[:3], ",".join(member for member in row[3].split(",") if not leaves(member, name))]
        for name, row in groups.rows.items()
        if len(row) == 4
    }


def wait_until_seen(uids: dict[str, int]) -> bool:
    """Wait until accounts that a hook has made can be looked up by name and uid. A uid of -1 is any.

    Having looked for them beforehand, we have taught the caches that they don't exist.
    """

    def are_seen() -> bool:
        database = Database()
        users = ((database.user(name), uid) for name, uid in uids.items())
        return all(user and (user.uid != uid or database.owner(uid)) for user, uid in users)

    if are_seen():
        return True
    flush_caches()
    return system.wait_for(are_seen) if directory.sources() else are_seen()


def flush_caches() -> None:
    if os.path.exists("/var/run/nscd/socket"):
        system.run(["nscd", "-i", "passwd"], seconds=10)
        system.run(["nscd", "-i", "group"], seconds=10)
    if os.path.exists("/var/lib/sss/pipes/nss"):
        system.run(["sss_cache", "-UG"], seconds=10)
