"""Whether this machine's login rules let an account in: sshd's own, then PAM's, which include SSSD's."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import json
import os
import pkgutil
import re
import sys
from fnmatch import fnmatchcase

from ..core import system
from ..core.policy import FILE, Policy
from ..host import passwd, sshd
from . import preflight

SECONDS = 30
RULE_FILES = (
    *("/etc/pam.d/*", "/etc/security/access*", "/etc/security/access.d/*", "/etc/security/time.conf"),
    *("/etc/sssd/sssd.conf", "/etc/sssd/conf.d/*", "/etc/nologin", "/run/nologin", FILE),
)


def rules_digest(policy: Policy) -> str:
    """Changes when a file of rules does. Rules that are kept in a directory service change unseen."""
    seen = [sshd.configuration(policy)]
    for path in sorted(path for pattern in RULE_FILES for path in glob.glob(pattern)):
        with contextlib.suppress(OSError):
            seen.append(f"{path} {os.stat(path).st_ctime_ns}")
    return hashlib.sha256("\n".join(seen).encode()).hexdigest()


def refusals(policy: Policy, keys: dict[str, list[str]]) -> dict[str, str]:
    """For each account, given with its keys: why it can't log in, or "". Those not known are left out."""
    found: dict[str, str] = {}
    services: dict[str, list[str]] = {}
    rules, database = _Sshd(policy), passwd.Database()
    for name, own_keys in keys.items():
        if not (user := database.user(name)):
            found[name] = f"The account is missing. {_ask(name)}"
            continue
        try:
            groups = rules.groups(name, user.gid)
            settings = rules.settings(name, groups)
            preflight.check_key_files(policy, settings)
            preflight.check_login_rules(policy, settings, name, groups)
        except preflight.CheckFailed as failure:
            found[name] = f"{failure.seen} {_ask(name)}"
        except OSError:  # The preflight reports an sshd that can't be asked. A manual site may have none.
            found[name] = ""
        else:
            if own_keys and not any(sshd.accepts(settings, key) for key in own_keys):
                found[name] = "sshd takes no key of these types. Add one of another, such as ECDSA or RSA."
            elif settings.get("usepam") == ["yes"]:
                services.setdefault(settings.get("pamservicename", ["sshd"])[0], []).append(name)
            else:
                found[name] = ""
    for service, names in services.items():
        found |= pam_refusals(policy, service, names)
    return found


def pam_refusals(policy: Policy, service: str, names: list[str]) -> dict[str, str]:
    source = (pkgutil.get_data(str(sshd.__package__), "pam.py") or b"").decode()
    argv = [sys.executable, "-IS", "-c", source, service, policy.login_from]
    ran = system.run(argv, stdin="\n".join(names), seconds=SECONDS, keep=r'^\[".*"\]$', env={"LC_ALL": "C"})
    if not ran.ok:
        system.log(f"PAM could not be asked about every account: {ran.errors.strip()[-300:]}")
    origin = "" if policy.values["login_from"] else f" If only some addresses may, set login_from in {FILE}."
    return {
        name: why and f"PAM's rules, such as pam_access or SSSD's, say: {why} {_ask(name)}{origin}"
        for name, why in map(json.loads, ran.output.splitlines())
    }


def _ask(name: str) -> str:
    return f"Ask the site's administrator to let {name} log in."


class _Sshd:
    """Asks sshd once for all the accounts that its Match lines can't tell apart."""

    def __init__(self, policy: Policy) -> None:
        self.policy, text = policy, sshd.configuration(policy)
        self._has_groups = "group" in text.lower()
        matches = " ".join(re.findall(r"(?mi)^[ \t]*match\b(.*)", text))
        self._patterns = set(re.findall(r"""[^\s,!="']+""", matches))
        self._known: dict[frozenset[tuple[str, bool]], dict[str, list[str]] | OSError] = {}

    def groups(self, name: str, gid: int) -> list[str]:
        gids = os.getgrouplist(name, gid) if self._has_groups else []
        return [group.gr_name for group in map(passwd.group, gids) if group]

    def settings(self, name: str, groups: list[str]) -> dict[str, list[str]]:
        kind = frozenset(
            (pattern, is_user)
            for pattern in self._patterns
            for is_user, words in ((True, [name]), (False, groups))
            if any(fnmatchcase(word, pattern) for word in words)
        )
        if kind not in self._known:
            try:
                self._known[kind] = sshd.settings(self.policy, name)
            except OSError as error:
                self._known[kind] = error
        if isinstance(found := self._known[kind], OSError):
            raise found
        return found
