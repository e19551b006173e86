"""Set aside an account's crontab and at jobs, which could put back a key that has been taken away."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from ..account import Account
from ..core import system

SPOOLS = ("/var/spool/cron", "/var/spool/at")
# The files aren't moved to the home, which may be full, and whose owner decides where its paths lead.
FOLDER = "/var/spool/gridchallenge-set-aside"
# For the front end and the nodes. It prints what it has moved. Some crontabs belong to root, and at's
# counter, .SEQ, can belong to whoever used it first.
FUNCTION = f"""
set_aside() {{
  for spool in {" ".join(SPOOLS)}; do
    [ ! -d $spool ] || find -H $spool -type f ! -name '.*' \\( -uid $2 -o -name $1 \\)
  done | while read -r file; do
    kept={FOLDER}/$1.$(date +%Y%m%d-%H%M%S-%N)$(echo "${{file#/var/spool}}" | tr / .)
    mkdir -p -m 755 {FOLDER} && mv "$file" "$kept" && chown $2 "$kept" && chmod 600 "$kept" || exit 1
    echo "$kept"
  done
}}
"""


def set_aside(accounts: Sequence[Account]) -> tuple[set[int], dict[int, str]]:
    """Do this on the front end. Return the uids whose files were moved, and an error for each that failed."""
    moved: set[int] = set()
    stuck: dict[int, str] = {}
    if not accounts:
        return moved, stuck
    names, owners = _spooled()
    for account in (account for account in accounts if account.name in names or account.uid in owners):
        ran = system.run(["sh"], stdin=f"{FUNCTION}set_aside {account.name} {account.uid}")
        for path in ran.output.splitlines():
            system.log(f"{account.name}: a crontab or at job was set aside as {path}")
            moved.add(account.uid)
        if not ran.ok:
            stuck[account.uid] = f"Its crontab or at jobs could not be set aside: {ran.errors.strip()[-200:]}"
    return moved, stuck


def _spooled() -> tuple[set[str], set[int]]:
    """Return the files' names and owners, which saves a search for each of thousands of accounts."""
    names, owners = set(), set()
    for folder, _, listed in (found for spool in SPOOLS for found in os.walk(spool)):
        for name in listed:
            names.add(name)
            with contextlib.suppress(FileNotFoundError):
                owners.add(os.lstat(f"{folder}/{name}").st_uid)
    return names, owners
