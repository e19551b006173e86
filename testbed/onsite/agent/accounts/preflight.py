"""Find what would keep participants out, and say what to ask the site's administrator for."""

from __future__ import annotations

import hashlib
import os
from fnmatch import fnmatchcase
from typing import Any

from .. import VERSION
from ..account import Account
from ..activity import nodes, scheduler
from ..activity.visits import UNLISTED, Visits
from ..core import files, keeper
from ..core.errors import SiteError
from ..core.policy import FILE, Policy
from ..core.record import Record
from ..host import directory, sshd
from . import keys

SAMPLED_NODES = 8


class CheckFailed(Exception):
    def __init__(self, seen: object, request: str) -> None:
        self.seen, self.request = str(seen), request


def preflight(policy: Policy, record: Record) -> list[dict[str, Any]]:
    example = f"{policy.prefix}example"
    # Each account has a group of its own name, unless the site's hook decides otherwise.
    groups = None if "create_account" in policy.hooks else [example, *policy.allowed_groups]
    checks = {
        "authorized_keys": lambda: check_key_files(policy, _sshd_settings(policy, example)),
        "login_rules": lambda: check_login_rules(policy, _sshd_settings(policy, example), example, groups),
        "homes": lambda: _homes(policy),
        "directory": lambda: _directory(policy),
        "grid_mapfile": lambda: _grid_mapfile(policy),
        "scheduler": lambda: _scheduler(policy),
        "nodes": lambda: _nodes(policy, record),
    }
    if policy.login_nodes:
        checks["login_nodes"] = lambda: _login_nodes(policy)
    results = []
    for name, check in checks.items():
        try:
            seen, request = check(), ""  # type: ignore[no-untyped-call]
        except CheckFailed as failure:
            seen, request = failure.seen, failure.request
        except OSError as error:
            seen, request = str(error), f"Please put this right, or correct {FILE}: {error}"
        results.append({"check": name, "ok": not request, "seen": seen, "request": request})
    return results


def _sshd_settings(policy: Policy, name: str) -> dict[str, list[str]]:
    try:
        return sshd.settings(policy, name)
    except SiteError as error:
        raise CheckFailed(error, f"Please make `sshd -T` work, or set sshd_config in {FILE}.") from None


def check_key_files(policy: Policy, settings: dict[str, list[str]]) -> str:
    read = sshd.key_files(settings)
    seen = f"sshd reads keys from {' and '.join(read) or 'no file'}; the agent writes {policy.keys_file}."
    if policy.keys_file not in read:
        raise CheckFailed(
            seen,
            f"Please set keys_file in {FILE} to a file that sshd reads, or put "
            f"`AuthorizedKeysFile {' '.join([*read, policy.keys_file])}` "
            f"in {policy.sshd_config} and reload sshd.",
        )
    if keys.is_central(policy):
        for folder in _existing_parents(policy.keys_file.partition("%u")[0] + "x"):
            status = os.stat(folder)
            if status.st_uid != 0 or status.st_mode & 0o023 != 0o001:
                raise CheckFailed(
                    f"sshd reads keys as the user and checks their folders; {folder} has "
                    f"owner {status.st_uid} and mode {status.st_mode & 0o7777:o}.",
                    f"Please run: chown root {folder} && chmod 755 {folder}",
                )
    return seen


def check_login_rules(
    policy: Policy, settings: dict[str, list[str]], name: str, groups: list[str] | None, pattern: str = ""
) -> str:
    pattern, where = pattern or f"{policy.prefix}*", f"in {policy.sshd_config} and reload sshd."
    for keyword in ("AllowUsers", "AllowGroups", "DenyUsers", "DenyGroups"):
        names = groups if keyword.endswith("Groups") else [name]
        if names is None:
            continue
        listed = settings.get(keyword.lower(), [])
        matched = any(fnmatchcase(one, item.partition("@")[0]) for item in listed for one in names)
        seen = f"sshd has `{keyword} {' '.join(listed)}`."
        if keyword.startswith("Allow") and listed and not matched:
            raise CheckFailed(seen, f"Please add `{pattern}` to {keyword} {where}")
        if keyword.startswith("Deny") and matched:
            raise CheckFailed(seen, f"Please stop {keyword} from matching `{pattern}` {where}")
    methods = settings.get("authenticationmethods", ["any"])
    if settings.get("pubkeyauthentication") == ["no"] or not {"any", "publickey"} & set(methods):
        raise CheckFailed(
            "sshd doesn't accept a key alone, and the account has no password or second factor.",
            f"Please add `Match User {pattern}` with `PubkeyAuthentication yes` and "
            f"`AuthenticationMethods publickey`, before any other Match block, {where}",
        )
    for file in filter(os.path.exists, ("/etc/nologin", "/run/nologin")):
        raise CheckFailed(f"{file} exists, so only root can log in.", f"Please remove {file} when you can.")
    if not os.access(policy.shell, os.X_OK):
        raise CheckFailed(f"{policy.shell} is not installed.", f"Please set shell in {FILE} to one that is.")
    return f"sshd lets {pattern} log in with a key."


def _homes(policy: Policy) -> str:
    if "create_home" in policy.hooks:
        return "The site's create_home hook makes them."
    probe = f"{policy.homes}/.gridchallenge-preflight-{os.getpid()}"
    try:
        os.mkdir(probe, 0o700)
        try:
            os.chown(probe, policy.uids[-1], policy.uids[-1])
        finally:
            os.rmdir(probe)
    except OSError as error:
        raise CheckFailed(
            f"root can't make a home for uid {policy.uids[-1]} in {policy.homes}: {error.strerror}.",
            f"Please set homes in {FILE} to a folder that root can write to, or the create_home hook.",
        ) from None
    with files.as_user(policy.uids[-1], policy.uids[-1]):
        reachable = os.path.isdir(f"{policy.homes}/.")
    if not reachable:
        raise CheckFailed(
            f"Users can't enter {policy.homes}.", f"Please run `chmod o+x` on {policy.homes} and above."
        )
    return f"root can make homes in {policy.homes}."


def _directory(policy: Policy) -> str:
    if fault := directory.fault(policy):
        raise CheckFailed(fault, f"Please put this right, as no account is made meanwhile. {fault}")
    sources = directory.sources()
    return f"{' and '.join(sources)} answered." if sources else "Accounts are in local files."


def _grid_mapfile(policy: Policy) -> str:
    if not policy.grid_mapfile:
        return "The site has none."
    path = os.path.realpath(policy.grid_mapfile)
    if not os.access(_existing_parents(path)[0], os.W_OK):
        raise CheckFailed(
            f"root can't replace {path}.",
            f"Please set grid_mapfile in {FILE} to a file that it can, or to none.",
        )
    if not os.path.exists(path):
        return f"{path} will be created."
    if os.stat(path).st_mode & 0o002:
        raise CheckFailed(
            f"Anyone can edit {path} and map themselves to root.", f"Please run: chmod 644 {path}"
        )
    return f"root can replace {path}."


def _scheduler(policy: Policy) -> str:
    if policy.scheduler == "none":
        return "The policy names no scheduler, so suspension cancels no batch jobs."
    try:
        scheduler.nodes(policy.scheduler)
    except SiteError as error:
        raise CheckFailed(
            error,
            f"Please make {policy.scheduler} answer root, or correct scheduler or [environment] in {FILE}.",
        ) from None
    return f"{policy.scheduler} answered."


def _nodes(policy: Policy, record: Record) -> str:
    everywhere = [node for node in Visits(policy, record).everywhere() if node.name not in policy.login_nodes]
    if everywhere and everywhere[-1].name == UNLISTED:
        raise SiteError(everywhere[-1].fault)
    sample = everywhere[:: len(everywhere) // SAMPLED_NODES + 1]
    listed = [node.name for node in everywhere]
    if not listed:
        return "No compute nodes are known differing from the front end."
    where = nodes.summary(listed)
    set_push = f"Please set the push hook in {FILE} to the command that copies accounts to the compute nodes."
    has_hook = bool({"push", "create_account"} & policy.hooks.keys())
    if "on_node" not in policy.hooks:
        if not has_hook:
            raise CheckFailed(
                f"Accounts are made on the front end, and nothing shows that they reach {where}.",
                f"{set_push} If they get there by themselves, set on_node so that this can be checked.",
            )
        return f"The site's hooks reach {where}. With no on_node hook, that isn't checked."
    accounts = [Account(name, entry) for name, entry in record.live().items() if entry["state"] == "active"]
    for account in accounts:
        account.active = True
    visited = nodes.inspect(policy, sample, accounts)
    seen, silent = [node for node in visited if not node.fault], [node for node in visited if node.fault]
    if not seen:
        raise CheckFailed(
            f"No answer from {nodes.summary([node.name for node in silent])}: {silent[0].fault}",
            f"Please make the on_node hook in {FILE} work for these nodes, or list the others under nodes.",
        )
    for account in accounts:
        if unverified := nodes.unverified(seen, account):
            raise CheckFailed(f"{account.name}: {' '.join(unverified)}", set_push)
    ours = hashlib.sha256(files.read("/etc/passwd")).hexdigest()
    differing = [node.name for node in seen if node.passwd_digest != ours]
    if differing and not accounts and not has_hook:
        raise CheckFailed(
            f"New accounts would be missing on {nodes.summary(differing)}: /etc/passwd differs.", set_push
        )
    rest = f" No answer from {nodes.summary([node.name for node in silent])}." if silent else ""
    return (
        f"{nodes.summary([node.name for node in seen])} answered, with every active account in place.{rest}"
    )


def _login_nodes(policy: Policy) -> str:
    for node in policy.login_nodes:
        ran = keeper.run_agent(policy.command("on_node", node=node), ["--version"], b"", 20)
        if ran.output.split()[-1:] != [VERSION]:
            raise CheckFailed(
                f"Agent {VERSION} doesn't answer on {node}. {ran.errors.strip()[-200:]}".strip(),
                f"Please let root ssh to {node} and run install again, or correct login_nodes in {FILE}.",
            )
    return f"The agent also answers on {nodes.summary(policy.login_nodes)}."


def _existing_parents(path: str) -> list[str]:
    parents = []
    while path != "/":
        path = os.path.dirname(path)
        parents.append(path)
    return [folder for folder in parents if os.path.isdir(folder)]
