"""An account's authorized keys: in a file of root's if sshd reads one, otherwise in its home."""

from __future__ import annotations

import binascii
import contextlib
import hashlib
import os
import stat

from ..account import Account
from ..core import files
from ..core.policy import Policy
from . import homes

HEADER = b"# Managed by gridchallenge-agent. Change keys on the portal: edits here are undone.\n"
OWN_FILES = (".ssh/authorized_keys", ".ssh/authorized_keys2")


def fingerprint(key: str) -> str:
    digest = hashlib.sha256(binascii.a2b_base64(key.split()[1])).digest()
    return "SHA256:" + binascii.b2a_base64(digest).decode().rstrip("=\n")


def is_central(policy: Policy) -> bool:
    return policy.keys_file.startswith("/")


def path(policy: Policy, account: Account) -> str:
    if is_central(policy):
        return policy.keys_file.replace("%u", account.name)
    return f"{account.home}/{policy.keys_file}"


def in_place(policy: Policy, account: Account) -> bool:
    file = path(policy, account)
    if not account.owned:  # Someone else has the name now. Only a file that we wrote is ours to delete.
        return not (is_central(policy) and files.read(file).startswith(HEADER))
    if is_central(policy) and not _has_exactly(file, account.keys, 0, 0o644):
        return False
    if is_central(policy) and account.active:
        return True
    with files.as_user(account.uid, account.gid):
        if not account.active:
            return not _own_files(policy, account)
        try:
            folders_ok = _is_strict(os.stat(account.home)) and _is_strict(os.lstat(os.path.dirname(file)))
        except OSError:
            folders_ok = False
        return (folders_ok or not account.keys) and _has_exactly(file, account.keys, account.uid, 0o600)


def write(policy: Policy, account: Account) -> None:
    file = path(policy, account)
    if is_central(policy):
        os.makedirs(os.path.dirname(file), 0o755, exist_ok=True)
        _put(file, account.keys, 0o644)  # sshd reads it as the user.
    if not account.owned or (is_central(policy) and account.active):
        return
    if account.active:
        with files.as_user(account.uid, account.gid):
            _prepare(account.home, os.path.dirname(file))
            _put(file, account.keys, 0o600)
    else:  # Keys that they added themselves would work wherever the account isn't expired.
        set_aside(policy, account)
    account.unverified += homes.relabel(os.path.dirname(file))


def mirror(policy: Policy, name: str, keys: list[str]) -> None:
    """Write an account's file of root's on another login node. Only a file that we wrote is deleted."""
    file = policy.keys_file.replace("%u", name)
    if not _has_exactly(file, keys, 0, 0o644) and (keys or files.read(file).startswith(HEADER)):
        os.makedirs(os.path.dirname(file), 0o755, exist_ok=True)
        _put(file, keys, 0o644)
        homes.relabel(file)


def set_aside(policy: Policy, account: Account, *, unless: list[str] | None = None) -> None:
    """Rename the key files in the home, apart from one that is just as we wrote it with the keys `unless`."""
    with files.as_user(account.uid, account.gid):
        for own in _own_files(policy, account):
            _prepare(account.home, os.path.dirname(own))
            if not (
                unless and own == path(policy, account) and _has_exactly(own, unless, account.uid, 0o600)
            ):
                with contextlib.suppress(FileNotFoundError):
                    os.rename(own, f"{own}.suspended-{os.urandom(4).hex()}")


def _content(keys: list[str]) -> bytes:
    return HEADER + "".join(f"{key}\n" for key in keys).encode()


def _has_exactly(file: str, keys: list[str], uid: int, mode: int) -> bool:
    if not keys:
        return not os.path.lexists(file)
    content = _content(keys)
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return False
    try:
        status = os.fstat(descriptor)
        right_kind = (status.st_mode, status.st_uid) == (stat.S_IFREG | mode, uid)
        return right_kind and os.read(descriptor, len(content) + 1) == content
    finally:
        os.close(descriptor)


def _put(file: str, keys: list[str], mode: int) -> None:
    if keys:
        files.replace(file, _content(keys), mode, durable=False)  # The next run repairs a lost write.
    else:
        files.remove(file)


def _own_files(policy: Policy, account: Account) -> list[str]:
    names = OWN_FILES if is_central(policy) else {*OWN_FILES, policy.keys_file}
    return [file for file in (f"{account.home}/{name}" for name in names) if _may_exist(file, account)]


def _may_exist(file: str, account: Account) -> bool:
    try:
        os.lstat(file)
    except PermissionError:  # The owner of a home can hide keys with a chmod, and show them again.
        with contextlib.suppress(OSError):
            return os.stat(account.home).st_uid == account.uid
        return False
    except OSError:
        return False
    return True


def _is_strict(status: os.stat_result) -> bool:
    """Whether sshd's StrictModes accepts this folder."""
    return stat.S_ISDIR(status.st_mode) and status.st_mode & 0o722 == 0o700


def _prepare(home: str, folder: str) -> None:
    os.chmod(home, os.stat(home).st_mode & 0o7755 | 0o700)
    if os.path.islink(folder):
        os.unlink(folder)
    os.makedirs(folder, 0o700, exist_ok=True)
    os.chmod(folder, 0o700)
