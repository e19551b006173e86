"""Create and delete home folders. What is inside one belongs to its participant, and isn't trusted."""

from __future__ import annotations

import contextlib
import os
import stat

from ..account import Account
from ..core import files, system
from ..core.errors import SiteError
from ..core.policy import Policy

SKELETON = "/etc/skel"
MAX_LINKS = 40


def owner(path: str) -> int | None:
    """Return the uid that owns a home, or None if it is missing. Anything but a folder counts as root's."""
    return owner_of(status_of(path))


def owner_of(status: os.stat_result | None) -> int | None:
    return None if status is None else status.st_uid if stat.S_ISDIR(status.st_mode) else 0


def status_of(path: str) -> os.stat_result | None:
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode) and status.st_uid == 0:  # The site has moved it to another disk.
            status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status


def owners(policy: Policy) -> dict[int, list[str]]:
    """Return what each uid has among the homes, with or without an account."""
    found: dict[int, list[str]] = {}
    with contextlib.suppress(FileNotFoundError), os.scandir(policy.homes) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                found.setdefault(entry.stat(follow_symlinks=False).st_uid, []).append(entry.path)
    return found


def create(policy: Policy, account: Account) -> None:
    if owner(account.home) is None:
        # The site's hook answers for the place that the policy names, but not for one that was followed.
        if "create_home" not in policy.hooks or account.home in account.homes[1:]:
            _require_safe_place(account)
        if policy.run_hook("create_home", **account.placeholders):
            _wait_until_seen(account.home, exists=True)
        else:
            _build(account)
    if owner(account.home) != account.uid:
        raise SiteError(f"{account.home} is missing or doesn't belong to {account.name}.")


def close(account: Account) -> None:
    with files.as_user(account.uid, account.gid):
        os.chmod(account.home, 0o700)


def remove(policy: Policy, account: Account) -> None:
    """Delete the home. One that the site has moved may have others' files, so `leftovers` deals with it."""
    if not _first_unsafe_folder(os.path.dirname(account.home)):
        _remove_tree(_staging_path(account))
    for home in dict.fromkeys(account.homes):
        if owner(home) != account.uid:
            continue
        if policy.run_hook("remove_home", **account.placeholders | {"home": home}):
            _wait_until_seen(home, exists=False)
        elif home == account.homes[0]:
            _remove_tree(os.path.realpath(home))
            files.remove(home)


def relabel(path: str) -> list[str]:
    """Under SELinux, sshd can read keys only if they have the label of their place. Return any error."""
    if not (os.path.exists("/sys/fs/selinux/enforce") and os.path.exists(path)):
        return []
    ran = system.run(["restorecon", "-R", path])
    return [] if ran.ok else [f"SELinux labels could not be restored in {path}: {ran.errors.strip()[-200:]}"]


def _wait_until_seen(home: str, *, exists: bool) -> None:
    """An NFS client remembers a name, or its absence, until it sees that the folder has changed.

    Opening the folder makes it ask, unless the mount has `nocto`.
    """
    folder = os.path.dirname(home)

    def is_seen() -> bool:
        with contextlib.suppress(OSError):
            os.close(os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        return (owner(home) is not None) == exists

    if not is_seen() and _is_remote(folder):
        system.wait_for(is_seen)


def _is_remote(folder: str) -> bool:
    ran = system.run(["stat", "--file-system", "--format=%T", "--", folder], seconds=20)
    return ran.output.startswith(("nfs", "fuse"))


def _require_safe_place(account: Account) -> None:
    if folder := _first_unsafe_folder(os.path.dirname(account.home)):
        raise SiteError(
            f"{account.home} is missing, and root can't safely make it while others can change {folder}. "
            "Make the home yourself, or let only root write there."
        )


def _first_unsafe_folder(path: str) -> str:
    """Return the first place on the way to a folder, through any links, that someone but root can change."""
    here, ahead, links = "/", path.split("/"), 0
    while ahead:
        step = os.path.normpath(os.path.join(here, ahead.pop(0)))
        try:
            status = os.lstat(step)
        except (FileNotFoundError, NotADirectoryError):
            break
        if status.st_uid != 0 or links > MAX_LINKS:
            return step
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(step)
            here, ahead, links = "/" if target.startswith("/") else here, target.split("/") + ahead, links + 1
        elif status.st_mode & 0o022 and not status.st_mode & stat.S_ISVTX:
            return step
        else:
            here = step
    # A sticky folder protects what root has in it, but anyone can get there first with a new name.
    return here if os.stat(here).st_mode & 0o022 else ""


def _build(account: Account) -> None:
    # The folder is filled under another name while only root can enter it, so a home is never half made.
    staging = _staging_path(account)
    _remove_tree(staging)
    os.makedirs(staging, 0o700)
    if os.path.isdir(SKELETON):
        _copy(SKELETON, staging, account)
    os.chown(staging, account.uid, account.gid)
    os.rename(staging, account.home)
    account.unverified += relabel(account.home)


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


def _staging_path(account: Account) -> str:
    return f"{os.path.dirname(account.home)}/.{account.name}.gridchallenge-new"


def _remove_tree(path: str) -> None:
    if os.path.lexists(path):  # rm follows no symlink, even one that appears while it works.
        system.check(["rm", "-rf", "--one-file-system", "--", path], seconds=600)
