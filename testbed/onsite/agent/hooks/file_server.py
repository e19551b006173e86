"""Make and delete homes on the file server, where root isn't squashed."""

from __future__ import annotations

import os
import shlex

from ..core import system
from ..core.errors import SiteError
from ..core.policy import Policy

# The home is filled under another name while only root can enter it, so it is never half made.
CREATE = """
[ ! -e "$name" ] && [ ! -L "$name" ] || exit 0
staging=.$name.gridchallenge-new
rm -rf --one-file-system -- "$staging"
mkdir -m 700 -- "$staging"
[ ! -d /etc/skel ] || cp -R /etc/skel/. "$staging"
chown -hR "$uid:$gid" "$staging"
mv -T -- "$staging" "$name"
"""
REMOVE = """
[ -d "$name" ] || exit 0
[ "$(stat -c %u -- "$name")" = "$uid" ] || { echo "$PWD/$name belongs to someone else." >&2; exit 1; }
rm -rf --one-file-system -- "$name"
"""


def run(policy: Policy, script: str, home: str, uid: int, gid: int) -> None:
    host, _, folder = policy.values["home_server"].partition(":")
    parent, name = os.path.split(os.path.normpath(home))
    if parent != policy.homes or not name:
        raise SiteError(f"{home} is not directly in {policy.homes}, so its place on {host} is unknown.")
    start = f"set -e; cd {shlex.quote(folder or parent)}; name={shlex.quote(name)} uid={uid} gid={gid}\n"
    ssh = ["ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "--", host, "sh"]
    system.check(ssh, stdin=start + script, seconds=110)
