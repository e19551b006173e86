"""Ask sshd what it would do for a user."""

from __future__ import annotations

import contextlib
import glob
import os
import re

from ..core import files, system
from ..core.policy import Policy


def settings(policy: Policy, user: str) -> dict[str, list[str]]:
    """Return the effective configuration, by lower-case keyword, with Include and Match blocks resolved."""
    if os.path.exists("/etc/debian_version"):  # Missing until a socket-activated sshd has had a connection.
        os.makedirs("/run/sshd", 0o755, exist_ok=True)
    connection = f"user={user},host=participant.invalid,addr={policy.login_from}"
    found: dict[str, list[str]] = {}
    for line in system.check(
        ["sshd", "-T", "-f", policy.sshd_config, "-C", connection], seconds=20
    ).splitlines():
        keyword, _, value = line.partition(" ")
        found.setdefault(keyword.lower(), []).extend(value.split())
    return found


def configuration(policy: Policy) -> str:
    """Return the text of the configuration and of the files that it includes, without comments."""
    texts, paths = [], [policy.sshd_config]
    for path in paths:
        with contextlib.suppress(OSError):
            texts.append(re.sub(r"#.*", "", files.read(path).decode(errors="replace")))
            for pattern in " ".join(re.findall(r"(?mi)^[ \t]*include[ \t=]+(.*)", texts[-1])).split():
                paths += sorted(set(glob.glob(os.path.join("/etc/ssh", pattern.strip('"')))) - set(paths))
    return "\n".join(texts)


def accepts(found: dict[str, list[str]], key: str) -> bool:
    """Whether sshd takes this type of key. The keyword had another name before OpenSSH 8.5."""
    listed = ",".join(found.get("pubkeyacceptedalgorithms") or found.get("pubkeyacceptedkeytypes", []))
    kinds = re.sub(r"rsa-sha2-\d+", "ssh-rsa", listed).split(",")
    return not listed or key.split()[0] in kinds


def key_files(found: dict[str, list[str]]) -> list[str]:
    """Return the files that sshd reads keys from, written as the policy's keys_file is."""
    return [name.removeprefix("%h/") for name in found.get("authorizedkeysfile", []) if name != "none"]
