"""The account database: look names up through NSS, and edit the local files in one batch.

Editing follows systemd-sysusers: take the lock that useradd and passwd take, then replace each file in one
step. It is done once for any number of accounts. A site that wants its own tools sets hooks.
"""

from __future__ import annotations

import datetime
import grp
import os
import pwd
import re
from collections.abc import Collection

from . import files, system
from .errors import SiteError
from .policy import FILE as POLICY_FILE
from .policy import Policy

LOCK_FILE = "/etc/.pwd.lock"
EXPIRED = "1"  # Locking the password isn't enough: with PAM, a key still logs in.
EXPIRY_FIELD = 7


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

    def ids(self, name: str) -> tuple[int, int] | None:
        row = self.passwd.rows.get(name, [])
        if len(row) == 7 and row[2].isdigit() and row[3].isdigit():
            return int(row[2]), int(row[3])
        try:
            return pwd.getpwnam(name)[2:4]
        except KeyError:
            return None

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
    if active and (not row[1] or row[1].startswith("!")):
        row[1] = "*"
    last_day = policy.end_date and str((policy.end_date - datetime.date(1970, 1, 1)).days + 1)
    row[EXPIRY_FIELD] = (last_day or "") if active else EXPIRED
    return row


def is_barred(row: list[str]) -> bool:
    return len(row) != 9 or row[1].startswith("!") or row[EXPIRY_FIELD] in ("0", EXPIRED)


def write(policy: Policy, create: dict[str, tuple[int, str]], active: dict[str, bool]) -> None:
    """Add the accounts in `create` (name: uid, home), and set the expiry of the local ones in `active`."""
    with files.locked(LOCK_FILE, 15):
        now = Database()
        if create and not now.shadow.exists:
            raise SiteError(f"There is no /etc/shadow; set the create_account hook in {POLICY_FILE}.")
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
    _flush_caches()


def remove(names: Collection[str], uids: Collection[int]) -> None:
    """Delete local accounts, their own groups and their memberships of others."""
    with files.locked(LOCK_FILE, 15):
        for name in ("passwd", "shadow"):
            Table(name).write(dict.fromkeys(names))
        groups, gids = Table("group"), set(map(str, uids))
        own = [name for name in names if name not in groups.rows or groups.rows[name][2] in gids]
        for table in (groups, Table("gshadow")):
            changes: dict[str, list[str] | None] = {
                name: [*row[:3], ",".join(member for member in row[3].split(",") if member not in names)]
                for name, row in table.rows.items()
                if len(row) == 4
            }
            table.write({**changes, **dict.fromkeys(own)})
    _flush_caches()


def directory_sources() -> list[str]:
    """Return the NSS sources of accounts that are on another machine."""
    line = re.search(
        r"^\s*passwd:([^#\n]*)", files.read("/etc/nsswitch.conf").decode("latin-1"), re.MULTILINE
    )
    remote = {"ldap", "nis", "nisplus", "winbind", "hesiod"}
    if os.path.exists("/etc/sssd/sssd.conf"):  # Red Hat lists sss whether or not it is set up.
        remote.add("sss")
    return [source for source in (line[1].split() if line else []) if source in remote]


def directory_fault(policy: Policy) -> str:
    """Say if the directory service is silent. NSS then calls every name and uid free."""
    known = [policy.directory_user] if policy.directory_user else []
    lookups = [["getent", "-s", source, "passwd", *known] for source in directory_sources()]
    for argv in lookups or [["getent", "passwd", name] for name in known]:
        if not system.run(argv, seconds=20).output:
            return f"The directory service doesn't answer: `{' '.join(argv)}` prints nothing."
    return ""


def _flush_caches() -> None:
    if os.path.exists("/var/run/nscd/socket"):
        system.run(["nscd", "-i", "passwd"], seconds=10)
        system.run(["nscd", "-i", "group"], seconds=10)
    if os.path.exists("/var/lib/sss/pipes/nss"):
        system.run(["sss_cache", "-UG"], seconds=10)
