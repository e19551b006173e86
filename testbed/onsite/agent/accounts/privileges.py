"""Keep participants out of the groups that would give them root, or the judge's files."""

from __future__ import annotations

import contextlib
import glob
import re
from functools import cached_property

from ..account import Account
from ..activity import processes
from ..core import files
from ..core.policy import FILE, Policy
from ..host import passwd

PRIVILEGED = {
    *("root", "sudo", "wheel", "admin", "adm", "shadow", "disk", "kmem"),
    *("docker", "lxd", "incus-admin", "libvirt"),
}
RULE = r"(?!Defaults|\w+_Alias)([^\s=]+)\s[^=]*=.*"
ANY_COMMAND = r".*[\s=):,]ALL"
COMMENT = r"#(?!\d).*"  # With a number, it is a uid.


class Groups:
    def __init__(self, policy: Policy, database: passwd.Database, judge: str) -> None:
        self._allowed, self._has_hook = policy.allowed_groups, "create_account" in policy.hooks
        self._local = {name: row for name, row in database.group.rows.items() if len(row) == 4}
        self._names = {row[2]: name for name, row in self._local.items()}
        self._rules = _sudoers()
        sudoers = {who[1:] for who, (is_full, _) in self._rules.items() if is_full and who.startswith("%")}
        self._privileged = {*PRIVILEGED, *sudoers, judge}
        members = {name: row[3].split(",") for name, row in self._local.items() if row[3]}
        for name in sudoers - self._local.keys():
            if group := passwd.group(name):
                members[name] = group.gr_mem
                self._names.setdefault(str(group.gr_gid), name)
        self._groups_of: dict[str, list[str]] = {}
        for name, listed in members.items():
            for member in listed:
                self._groups_of.setdefault(member, []).append(name)

    def inspect(self, account: Account, gid: int, *, is_local: bool) -> None:
        self._inspect_groups(account, gid, is_local=is_local)
        self._inspect_processes(account)
        for is_full, path in filter(None, map(self._rules.get, (account.name, f"#{account.uid}"))):
            if is_full:
                account.problems.append(f"{path} lets it run any command with sudo. Take that rule out.")
            else:
                account.unverified.append(f"{path} lets it run some commands with sudo.")

    def _inspect_groups(self, account: Account, gid: int, *, is_local: bool) -> None:
        primary = self._names.get(str(gid), str(gid))
        if primary != account.name and primary not in self._allowed:
            if is_local and not self._has_hook and self._names.get(str(account.uid)) == account.name:
                account.gid = account.uid
                if primary in self._privileged:
                    account.lost_groups[gid] = primary
                account.repair(
                    passwd.GID_FIELD, str(account.uid), f"its group was {primary}; give it its own"
                )
            elif primary in self._privileged:
                account.problems.append(_privileged_group_advice(primary))
        for group in self._groups_of.get(account.name, []):
            if group == account.name or group in self._allowed:
                continue
            if group in self._privileged and group in self._local:
                account.groups_to_leave.append(group)
                if self._local[group][2].isdigit():
                    account.lost_groups[int(self._local[group][2])] = group
                account.change("update_account", f"it was in the group {group}; take it out", True)
            elif group in self._privileged:
                account.problems.append(_privileged_group_advice(group))
            elif not self._has_hook:  # The site may need it there, as for a GPU or AllowGroups.
                account.unverified.append(
                    f"It was put in the group {group}, which allowed_groups doesn't list."
                )

    def _inspect_processes(self, account: Account) -> None:
        """Processes keep a group after the account has left it, so those with a privileged one must end."""
        staying = {self._names.get(str(account.gid)), *self._groups_of.get(account.name, [])}
        harmless = {account.name, *self._allowed, *(staying - {*account.groups_to_leave})}
        named = {gid: self._names.get(str(gid), "") for gid in self._process_gids.get(account.uid, ())}
        if privileged := {gid: name for gid, name in named.items() if name in self._privileged - harmless}:
            account.lost_groups.update(privileged)
            account.change(
                "end_processes", f"those in the group {', '.join(sorted(privileged.values()))}", True
            )

    @cached_property
    def _process_gids(self) -> dict[int, set[int]]:
        """The gids of each uid's processes."""
        found: dict[int, set[int]] = {}
        for process in processes.running().values():
            found.setdefault(process.uid, set()).update(process.gids)
        return found


def _privileged_group_advice(group: str) -> str:
    return f"It is in the privileged group {group}. Take it out, or list that under allowed_groups in {FILE}."


def _sudoers() -> dict[str, tuple[bool, str]]:
    """For each user and %group that a rule names, return whether it may run any command, and the file."""
    aliases: dict[str, list[str]] = {}
    rules = []
    for path in ("/etc/sudoers", *filter(_is_read, glob.glob("/etc/sudoers.d/*"))):
        with contextlib.suppress(OSError):
            text = re.sub(COMMENT, "", files.read(path).decode(errors="replace")).replace("\\\n", " ")
            for line in map(str.strip, re.sub(r"[ \t]*,[ \t]*", ",", text).replace('"', "").splitlines()):
                if line.startswith("User_Alias"):
                    aliases |= {
                        name: who.split(",") for name, who in re.findall(r"(\w+)\s*=\s*([^\s:]+)", line)
                    }
                elif rule := re.fullmatch(RULE, line):
                    rules.append((rule[1].split(","), bool(re.fullmatch(ANY_COMMAND, line)), path))
    found: dict[str, tuple[bool, str]] = {}
    for named, is_full, path in rules:
        for who in named:  # The list grows as aliases are expanded.
            named.extend(member for member in aliases.get(who, []) if member not in named)
            found[who] = max(found.get(who, (False, "")), (is_full, path))
    return found


def _is_read(path: str) -> bool:
    """sudo passes over backups, such as `name~` and `name.bak`."""
    return "." not in path.rpartition("/")[2] and not path.endswith("~")
