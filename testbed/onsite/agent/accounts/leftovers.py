"""Delete what accounts have left on the front end and the compute nodes, and list what is still there."""

from __future__ import annotations

import shlex
import time
from collections.abc import Iterator
from typing import NamedTuple

from ..account import Account
from ..activity import crontabs, nodes
from ..core import system
from ..core.policy import Policy

FRONT_END = "the front end"
SPOOLS = (
    *(*crontabs.SPOOLS, crontabs.FOLDER, "/var/mail", "/var/spool/mail"),
    *("/var/crash", "/run/lock", "/run/screen", "/dev/mqueue"),
)
# These are named after the account, and can belong to root.
NAMED = ("/var/spool/cron", "/var/spool/cron/crontabs", "/var/lib/systemd/linger")
SECONDS = 300
# find goes by owner, follows no link below the folders that it is given, and deletes relative to the folder
# that it has open. `-H` is for the site's own links, such as /var/tmp to /tmp, and never for a home.
SCRIPT = r"""
search() {{
  for folder in {folders}; do
    [ ! -d "$folder" ] || find -H "$folder" -mindepth 1 -xdev -ignore_readdir_race "$@" || status=1
  done
}}
search_homes() {{
  for home in {homes}; do
    [ ! -d "$home" ] || find "$home" -xdev -ignore_readdir_race "$@" || status=1
  done
}}
objects() {{
  [ ! -e /proc/sysvipc/$1 ] || awk -v uids=' {uids} ' '
    NR == 1 {{ for (i = 1; i <= NF; i++) if ($i == "uid") column = i; next }}
    index(uids, " " $column " ") {{ print $column, $2 }}' /proc/sysvipc/$1
}}
set -- \( {owners} \)
{{ search "$@" -delete; {home_deletion}; rm -f -- {named}; }} 2>/dev/null
status=0
search "$@" -prune -printf '\0left:%U:%p\0'
search_homes "$@" -prune -printf '\0left:%U:%p\0'
for kind in shm:m msg:q sem:s; do
  objects ${{kind%:*}} | while read -r uid id; do
    ipcrm -${{kind#*:}} "$id" || printf '\0left:%s:%s\0' "$uid" "System V ${{kind%:*}} $id"
  done
done
[ "$status" = 0 ] && [ "$(id -u)" = 0 ] && printf '\0searched\0'
"""


class Search(NamedTuple):
    place: str
    paths: dict[int, list[str]]  # What is left, by uid.
    errors: dict[int, str]


def clear(policy: Policy, accounts: list[Account], where: list[nodes.Node]) -> list[Search]:
    """Nodes that are known not to answer are left out: that is already reported."""
    if not accounts:
        return []
    here = _clear(policy, accounts, FRONT_END, ["sh"], SECONDS)
    deadline = time.monotonic() + SECONDS

    def visit(node: nodes.Node) -> Search:
        shell, seconds = policy.command("on_node", node=node.name), deadline - time.monotonic()
        if seconds <= 0:
            return Search(node.name, {}, {account.uid: "Time ran out." for account in accounts})
        # A node with its own list of users may have given one of these names or uids to someone else.
        keys = " ".join(f"{account.name} {account.uid}" for account in accounts)
        ran = system.run(shell, stdin=f"getent passwd root {keys} | cut -d: -f1,3", seconds=seconds)
        users = [line.split(":") for line in ran.output.splitlines() if line.count(":") == 1]
        if not ran.ok or ["root", "0"] not in users:
            return Search(node.name, {}, {account.uid: _fault(ran) for account in accounts})
        uids, names = dict(users), {uid: name for name, uid in users}
        taken = {
            account.uid: "Its name or uid is another account's there."
            for account in accounts
            if uids.get(account.name, str(account.uid)) != str(account.uid)
            or names.get(str(account.uid), account.name) != account.name
        }
        ours = [account for account in accounts if account.uid not in taken]
        found = _clear(policy, ours, node.name, shell, seconds) if ours else Search(node.name, {}, {})
        return found._replace(errors={**found.errors, **taken})

    return [here, *system.in_parallel(visit, [node for node in where if not node.fault], 64)]


def remains(searches: list[Search], account: Account) -> Iterator[tuple[str, str]]:
    """Yield `what` and `detail`, once for all the machines that have the same to say."""
    kinds: dict[tuple[str, str], list[str]] = {}
    for search in searches:
        # A home that the front end has is reported by itself.
        shown = set(account.homes) if search.place == FRONT_END else set()
        if paths := sorted(set(search.paths.get(account.uid, [])) - shown):
            kinds.setdefault(("files", f"On \0: {nodes.summary(paths)}"), []).append(search.place)
        if doubt := search.errors.get(account.uid):
            sentence = f"Its files could not be looked for on \0. {doubt}"
            kinds.setdefault(("unverified", sentence), []).append(search.place)
    for (what, detail), places in list(kinds.items())[:10]:
        yield what, detail.replace("\0", nodes.summary(places), 1)


def _clear(policy: Policy, accounts: list[Account], place: str, shell: list[str], seconds: float) -> Search:
    script = SCRIPT.format(
        folders=shlex.join([*policy.scratch, *SPOOLS]),
        homes=shlex.join(home for account in accounts for home in account.homes),
        uids=" ".join(str(account.uid) for account in accounts),
        owners=" -o ".join(f"-uid {account.uid}" for account in accounts),
        # A site that has a hook for homes may be keeping them.
        home_deletion=":" if "remove_home" in policy.hooks else 'search_homes "$@" -delete',
        named=shlex.join(f"{folder}/{account.name}" for account in accounts for folder in NAMED),
    )
    ran = system.run(shell, stdin=script, seconds=seconds)
    items, paths = ran.output.split("\0"), {account.uid: list[str]() for account in accounts}
    for kind, uid, path in (item.split(":", 2) for item in items if item.count(":") >= 2):
        if kind == "left" and uid.isdigit():
            paths.setdefault(int(uid), []).append(path)
    is_whole = ran.ok and "searched" in items
    return Search(place, paths, {} if is_whole else {account.uid: _fault(ran) for account in accounts})


def _fault(ran: system.Ran) -> str:
    return ran.errors.strip()[-200:] or "The search didn't finish."
