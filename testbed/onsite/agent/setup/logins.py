"""The portal's two logins: make their accounts as the site makes others, and authorise their keys."""

from __future__ import annotations

import contextlib
import os
import re
from typing import NamedTuple

from ..account import Account
from ..accounts import admission, homes, preflight
from ..core import files, policy, system
from ..core.errors import SiteError
from ..core.policy import PROGRAM, Policy
from ..core.record import Record
from ..host import directory, passwd, sshd

SUDO_RULE = "/etc/sudoers.d/gridchallenge-agent"
PORTAL_TAG, JUDGE_TAG = "gridchallenge-portal", "gridchallenge-judge"


class Login(NamedTuple):
    name: str
    key: str  # Empty takes the key away.
    before: str  # Who had the key until now.


def ensure_account(rules: Policy, known: Record, name: str, *, runs_jobs: bool) -> None:
    """Make the account if it is missing, or finish one that an earlier run began."""
    database = passwd.Database()
    if database.user(name) and name not in known.unfinished_logins:
        return
    has_hook = "create_account" in rules.hooks
    if not database.user(name) and (fault := has_hook and directory.fault(rules)):
        raise SiteError(fault)
    if runs_jobs and directory.sources() and not (has_hook or "push" in rules.hooks or database.user(name)):
        raise SiteError(
            f"this site's accounts are in a directory, so a local {name} would be missing on the nodes. Run "
            f"this again with the --ldap options, or with the create_account hook set in {policy.FILE}, "
            f"or once you have made {name} yourself."
        )
    account = Account(name, None)
    account.home = f"{rules.homes}/{name}"
    if name not in known.unfinished_logins:
        known.unfinished_logins[name] = _take_uid(rules, known, database) if has_hook else -1
        known.save()
    account.uid = known.unfinished_logins[name]
    values = account.placeholders | {"expires": "never"}
    if account.uid >= 0 and rules.run_hook("create_account", **values):
        passwd.wait_until_seen({name: account.uid})
    elif not database.user(name):
        home = ["-M", "-d", account.home] if "create_home" in rules.hooks else ["-m", "-K", "HOME_MODE=0700"]
        system.check(["useradd", *home, "-s", "/bin/bash", "-p", "*", "--", name])
    user = passwd.Database().user(name)
    if not user or account.uid not in (-1, user.uid):
        raise SiteError(f"The site's create_account hook didn't give {name} the uid {account.uid}.")
    account.uid, account.gid, account.home = user.uid, user.gid, user.home
    homes.create(rules, account)
    if runs_jobs:
        rules.run_hook("add_accounting", **account.placeholders)
    rules.run_hook("push")
    del known.unfinished_logins[name]
    known.save()
    system.log(f"created the account {name}")


def admit(rules: Policy, portal: Login, judge: Login) -> list[str]:
    """Authorise the keys on this machine, and return a warning for whatever would still keep them out."""
    _set_sudo_rule(portal.name)
    command = PROGRAM if portal.name == "root" else f"sudo -n {PROGRAM}"
    warnings = []
    for login, tag, options in (
        (portal, PORTAL_TAG, f'restrict,command="{command}" '),
        (judge, JUDGE_TAG, ""),
    ):
        if login.key and not passwd.wait_until_seen({login.name: -1}):
            raise SiteError(f"There is no account {login.name} here. Make it, or set the push hook.")
        warnings += _authorise(rules, login.name, tag, login.key and options + login.key)
        if login.before != login.name:
            _authorise(rules, login.before, tag, "")
        warnings += _obstacles(rules, login) if login.key else []
    return warnings


def shut_out(rules: Policy, portal: str, judge: str) -> None:
    _authorise(rules, portal, PORTAL_TAG, "")
    _authorise(rules, judge, JUDGE_TAG, "")
    files.remove(SUDO_RULE)
    system.log("removed the portal's keys")


def sshd_settings(rules: Policy, user: str) -> dict[str, list[str]]:
    try:
        return sshd.settings(rules, user)
    except SiteError:  # A manual site needs no sshd for us. The preflight reports it.
        return {"authorizedkeysfile": [policy.DEFAULTS["keys_file"]]}


def _take_uid(rules: Policy, known: Record, database: passwd.Database) -> int:
    """From the top of the range, since participants' start at the bottom."""
    taken = {*known.used_uids, *homes.owners(rules)}
    for uid in reversed(rules.uids):
        if uid not in taken and not database.owner(uid) and not passwd.group(uid):
            known.used_uids.append(uid)
            return uid
    raise SiteError(f"The site's uid range, {rules.values['uid_range']}, is used up.")


def _obstacles(rules: Policy, login: Login) -> list[str]:
    name, settings, found = login.name, sshd_settings(rules, login.name), []
    if name == "root" and settings.get("permitrootlogin") == ["no"]:
        found.append("sshd refuses root. Set PermitRootLogin forced-commands-only, or use --login USER.")
    if not sshd.accepts(settings, login.key):
        found.append(
            f"sshd takes no {login.key.split()[0]} key from {name}. Choose another type on the site's "
            "Connection page in the portal, and run the command that it then gives."
        )
    _, gid = passwd.Database().ids(name) or (0, 0)
    groups = [group.gr_name for group in map(passwd.group, os.getgrouplist(name, gid)) if group]
    try:
        preflight.check_login_rules(rules, settings, name, groups, pattern=name)
    except preflight.CheckFailed as failure:
        found.append(f"{name} can't log in. {failure.seen} {failure.request}")
    service = settings.get("pamservicename", ["sshd"])[0]
    if settings.get("usepam") == ["yes"] and (
        why := admission.pam_refusals(rules, service, [name]).get(name)
    ):
        found.append(f"{name} may be unable to log in. {why}")
    return found


def _set_sudo_rule(login: str) -> None:
    if login == "root":
        files.remove(SUDO_RULE)
        return
    # The empty string allows no arguments.
    rule = f'Defaults!{PROGRAM} !requiretty\n{login} ALL=(root) NOPASSWD: {PROGRAM} ""\n'
    system.check(["visudo", "-cf", "-"], stdin=rule)  # A bad rule would break sudo for everyone.
    files.replace(SUDO_RULE, rule.encode(), 0o440)


def _authorise(rules: Policy, name: str, tag: str, line: str) -> list[str]:
    """Replace the user's key that is marked `tag` with `line`, keep their others, and return warnings."""
    user = passwd.Database().user(name) if name else None
    if user is None:
        return []
    patterns = sshd.key_files(sshd_settings(rules, name))
    tokens = {"%u": name, "%U": str(user.uid), "%h": user.home, "%%": "%"}
    paths = [os.path.join(user.home, re.sub("%[uUh%]", lambda m: tokens[m[0]], p)) for p in patterns]
    # A file that every user shares would give this key to all of them.
    paths = [path for path, pattern in zip(paths, patterns) if pattern[0] != "/" or "%" in pattern]
    if line and not paths:
        raise SiteError(f"sshd reads no key file for {name}. Authorise this line yourself: {line}")
    warnings = []
    for path in paths:
        in_home = path.startswith(f"{user.home}/")
        with files.as_user(user.uid, user.gid) if in_home else contextlib.nullcontext():
            before = files.read(path)
            after = re.sub(rb"(?m)^.* %s\r?(\n|\Z)" % tag.encode(), b"", before)
            if line and path == paths[0]:
                # The line goes first, because sshd takes the options of the first line that fits.
                after = f"{line} {tag}\n".encode() + after
                os.makedirs(os.path.dirname(path), 0o700 if in_home else 0o755, exist_ok=True)
            if after and after != before:
                files.rewrite(path, after, 0o600 if in_home else 0o644)
            elif after != before:
                files.remove(os.path.realpath(path))
        warnings += homes.relabel(os.path.dirname(path))
    return warnings
