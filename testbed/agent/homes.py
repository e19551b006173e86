"""Create and delete home folders. What is inside one belongs to its participant, and isn't trusted."""

from __future__ import annotations

import contextlib
import os
import stat

from . import files, system
from .account import Account
from .errors import SiteError
from .policy import Policy

SKELETON = "/etc/skel"


def owner(path: str) -> int | None:
    """Return the uid that owns a home, or None if it is missing. Anything but a folder counts as root's."""
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode) and status.st_uid == 0:  # The site has moved it to another disk.
            status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_uid if stat.S_ISDIR(status.st_mode) else 0


def owners(policy: Policy) -> set[int]:
    """Return every uid that has a home, with or without an account."""
    found = set()
    with contextlib.suppress(FileNotFoundError), os.scandir(policy.homes) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                found.add(entry.stat(follow_symlinks=False).st_uid)
    return found


def create(policy: Policy, account: Account) -> None:
    if owner(account.home) is None and not policy.run_hook("create_home", **account.placeholders):
        _build(account)
    if owner(account.home) != account.uid:
        raise SiteError(f"{account.home} is missing or doesn't belong to {account.name}.")


def remove(policy: Policy, account: Account) -> None:
    _remove_tree(_unfinished(account))
    if owner(account.home) == account.uid and not policy.run_hook("remove_home", **account.placeholders):
        _remove_tree(os.path.realpath(account.home))
        files.remove(account.home)


def relabel(path: str) -> None:
    """Under SELinux, sshd can read keys only if they have the label of their place."""
    if os.path.exists("/sys/fs/selinux/enforce"):
        system.run(["restorecon", "-R", path])


def _build(account: Account) -> None:
    # It is filled under another name while only root can enter it, so a home is never half made.
    unfinished = _unfinished(account)
    _remove_tree(unfinished)
    os.makedirs(unfinished, 0o700)
    if os.path.isdir(SKELETON):
        _copy(SKELETON, unfinished, account)
    os.chown(unfinished, account.uid, account.gid)
    os.rename(unfinished, account.home)
    relabel(account.home)


def _copy(source: str, target: str, account: Account) -> None:
    for entry in list(os.scandir(source)):
        path, mode = f"{target}/{entry.name}", entry.stat(follow_symlinks=False).st_mode & 0o777
        if entry.is_symlink():
            os.symlink(os.readlink(entry), path)
        elif entry.is_dir():
            os.mkdir(path, mode)
            _copy(entry.path, path, account)
        elif entry.is_file():
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(files.read(entry.path))
        else:
            continue
        os.lchown(path, account.uid, account.gid)


def _unfinished(account: Account) -> str:
    return f"{os.path.dirname(account.home)}/.{account.name}.gridchallenge-new"


def _remove_tree(path: str) -> None:
    if os.path.lexists(path):  # rm follows no symlink, even one that appears while it works.
        system.check(["rm", "-rf", "--one-file-system", "--", path], seconds=600)
