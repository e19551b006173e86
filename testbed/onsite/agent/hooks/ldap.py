"""Accounts in an LDAP directory with the RFC 2307 schema, through OpenLDAP's client programs.

Each gets an entry and a group of its own, and joins `ldap_groups`. Every step is safe to repeat.
"""

from __future__ import annotations

import base64
import datetime
import os
import tempfile

from ..core import system
from ..core.errors import SiteError
from ..core.policy import FILE, Policy
from ..host.passwd import EXPIRED

NO_LOGIN = "/sbin/nologin"
Entries = dict[str, dict[str, list[str]]]  # Attributes in lower case, by DN.


class Person:
    """One account's entries, as the server has them now. No cache is in the way."""

    def __init__(self, policy: Policy, name: str, uid: int) -> None:
        self.policy, self.name, self.uid, self.base = policy, name, str(uid), policy.values["ldap_base"]
        self.wanted_groups = policy.ldap_groups
        named = "".join(f"(cn={group})" for group in (name, *self.wanted_groups))
        groups = f"(&(objectClass=posixGroup)(|(gidNumber={uid}){named}))"
        found = self._search(f"(|(uid={name})(uidNumber={uid}){groups})", "uid uidNumber cn gidNumber")
        self.people = {dn: entry for dn, entry in found.items() if "uid" in entry or "uidnumber" in entry}
        self.groups = {dn: entry for dn, entry in found.items() if dn not in self.people}
        self.dn = _only(self.people, "uid", name, "uidnumber", self.uid)
        self.group_dn = _only(self.groups, "cn", name, "gidnumber", self.uid)

    def create(self, home: str, expires: str) -> None:
        name, uid, values = self.name, self.uid, self.policy.values
        own = (self.dn, self.group_dn)
        for dn, entry in (self.people | self.groups).items():
            clashes = dn in self.people or name in entry.get("cn", []) or uid in entry.get("gidnumber", [])
            if clashes and dn not in own:
                raise SiteError(f"{dn} already has the name {name} or the number {uid}.")
        changes = []
        if not self.group_dn:
            dn = f"cn={name},{values['ldap_group_base'] or f'ou=Groups,{self.base}'}"
            changes.append(_add(dn, ["posixGroup"], cn=name, gidNumber=uid))
        if not self.dn:
            self.dn = f"uid={name},{values['ldap_people'] or f'ou=People,{self.base}'}"
            classes = ["account", "posixAccount", "shadowAccount"]
            fields = {"uid": name, "cn": name, "uidNumber": uid, "gidNumber": uid, "homeDirectory": home}
            changes.append(_add(self.dn, classes, **fields, loginShell=NO_LOGIN))
        self._change([*changes, *self._opening(expires)])

    def resume(self, expires: str) -> None:
        if not self.dn:
            raise SiteError(f"The directory has no {self.name} with the uid {self.uid}.")
        self._change(self._opening(expires))

    def suspend(self) -> None:
        """SSSD ignores shadowExpire unless it is told otherwise, so the shell and the groups go too."""
        if self.dn:
            joined = [dn for dn in self._memberships() if dn in self.groups]
            self._change(
                [_replace(self.dn, loginShell=NO_LOGIN, shadowExpire=EXPIRED), *self._leaving(joined)]
            )

    def remove(self) -> None:
        # Memberships go by name, so the next owner of the name would inherit them.
        leaving = self._leaving(self._memberships()) if self.dn else []
        own = filter(None, (self.group_dn, self.dn))
        self._change([*leaving, *(_line("dn", dn) + "changetype: delete\n" for dn in own)])

    def _opening(self, expires: str) -> list[str]:
        changes, joined = [], self._memberships()
        for group in self.wanted_groups:
            dn = next((dn for dn, entry in self.groups.items() if group in entry.get("cn", [])), "")
            if not dn:
                raise SiteError(f"There is no posixGroup {group} in {self.base}. See ldap_groups in {FILE}.")
            if dn not in joined:
                changes.append(self._membership(dn, "add"))
        day = ""
        if expires != "never":
            day = str((datetime.date.fromisoformat(expires) - datetime.date(1970, 1, 1)).days + 1)
        return [*changes, _replace(self.dn, loginShell=self.policy.shell, shadowExpire=day)]

    def _memberships(self) -> list[str]:
        return [*self._search(f"(&(objectClass=posixGroup)(memberUid={self.name}))", "1.1")]

    def _leaving(self, groups: list[str]) -> list[str]:
        return [self._membership(dn, "delete") for dn in groups]

    def _membership(self, group: str, change: str) -> str:
        return f"{_line('dn', group)}changetype: modify\n{change}: memberUid\n{_line('memberUid', self.name)}"

    def _search(self, pattern: str, attributes: str) -> Entries:
        ldif = _call(self.policy, "ldapsearch", "-LLL", "-b", self.base, pattern, *attributes.split())
        found: Entries = {}
        for line in ldif.replace("\n ", "").splitlines():
            attribute, _, value = line.partition(":")
            value = (
                base64.b64decode(value[1:]).decode(errors="replace") if value[:1] == ":" else value.strip()
            )
            if attribute == "dn":
                entry = found[value] = {}
            elif found and attribute[:1].isalpha():
                entry.setdefault(attribute.lower(), []).append(value)
        return found

    def _change(self, changes: list[str]) -> None:
        if changes:
            _call(self.policy, "ldapmodify", stdin="\n".join(changes))


def _only(entries: Entries, name_field: str, name: str, number_field: str, number: str) -> str:
    """An entry is ours only if it has both the name and the number."""
    ours = (
        dn for dn, e in entries.items() if name in e.get(name_field, []) and e.get(number_field) == [number]
    )
    return next(ours, "")


def _line(attribute: str, value: str) -> str:
    return f"{attribute}:: {base64.b64encode(value.encode()).decode()}\n"


def _add(dn: str, classes: list[str], **fields: str) -> str:
    lines = [*(("objectClass", name) for name in classes), *fields.items()]
    return _line("dn", dn) + "changetype: add\n" + "".join(_line(*each) for each in lines)


def _replace(dn: str, **fields: str) -> str:
    """An empty value removes the attribute."""
    steps = (f"replace: {name}\n{_line(name, value) if value else ''}-\n" for name, value in fields.items())
    return _line("dn", dn) + "changetype: modify\n" + "".join(steps)


def _call(policy: Policy, program: str, *arguments: str, stdin: str = "") -> str:
    uri, path = policy.values["ldap_uri"], policy.values["ldap_password_file"]
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if status.st_uid != 0 or status.st_mode & 0o077:
            raise SiteError(f"Only root may own or read the directory's password. Run: chmod 600 {path}")
        password = file.read().rstrip(b"\r\n")
    if not password:
        raise SiteError(f"{path} is empty.")
    start_tls = ["-ZZ"] if uri.startswith("ldap://") and policy.values["ldap_tls"] != "no" else []
    # A nameless copy, since the programs would take the file's last line break as part of the password.
    with tempfile.TemporaryFile(dir="/run", buffering=0) as copy:
        copy.write(password)
        login = ["-x", "-D", policy.values["ldap_bind_dn"], "-y", f"/dev/fd/{copy.fileno()}"]
        argv = [program, "-H", uri, *start_tls, "-o", "nettimeout=10", *login, *arguments]
        return system.check(argv, stdin=stdin, seconds=30, pass_fds=[copy.fileno()])
