"""Try what a participant does first, as that participant. The portal has no say in the steps."""

from __future__ import annotations

import os
import time
from typing import Any

from ..account import Account
from ..core import files, system
from ..core.errors import Refusal
from ..core.policy import Policy
from ..core.record import LOCK_FILE, LOCK_SECONDS, Record
from ..host import passwd
from ..quiet import watcher
from . import drift, keys, login_nodes

SECONDS = 60
MAX_OUTPUT = 4000
PROGRAM = r"""
#include <stdio.h>
#include <unistd.h>
int main(void) { printf("Hello from uid %ld\n", (long)getuid()); return 0; }
"""
STEPS = {
    "home": 'cd "$HOME" && mkdir -m 700 "$1" && cat > "$1/hello.c" && echo "Wrote to $HOME as $(id -un)"',
    "compile": 'cd "$HOME/$1" && cc -O2 -o hello hello.c && cc --version | head -n 1',
    "run": 'cd "$HOME/$1" && ./hello',
}
TIDY = 'rm -rf "$HOME/$1"'


def selftest(policy: Policy, names: list[str]) -> dict[str, dict[str, Any]]:
    with files.locked(LOCK_FILE, LOCK_SECONDS):  # A change that is half made would look like drift.
        accounts = _inspected(policy, Record(), names)
    _ask_login_rules(policy, [account for account in accounts if not _why_unusable(account)])
    results = system.in_parallel(_steps, accounts, 4)
    return {name: {"ok": steps[-1]["ok"], "steps": steps} for name, steps in zip(names, results)}


def _inspected(policy: Policy, record: Record, names: list[str]) -> list[Account]:
    """The agent has no participant's key to log in with, so it looks at what sshd would."""
    database = passwd.Database()
    inspector = drift.Inspector(policy, record, database)
    accounts = [Account(name, record.accounts.get(name)) for name in names]
    for account in accounts:
        name, entry, user = account.name, account.entry, database.user(account.name)
        denial = policy.denial(name)
        if denial or not (entry and user and user.uid == entry["uid"] and entry["state"] == "active"):
            account.fail(denial or f"{name} is not an active account of the portal's on this site.")
            continue
        account.owned = account.active = True
        account.user, account.gid, account.keys = user, user.gid, entry["keys"]
        try:
            inspector.inspect(account)
            inspector.inspect_home(account)
            if not keys.in_place(policy, account):
                account.fail(f"{keys.path(policy, account)} or its folder isn't as the agent left it.")
        except OSError as error:
            account.fail(error)
    inspector.inspect_together([account for account in accounts if account.active])
    return accounts


def _ask_login_rules(policy: Policy, accounts: list[Account]) -> None:
    found = login_nodes.refusals(policy, {account.name: account.keys for account in accounts}, set())
    if refused := [account for account in accounts if found.get(account.name)]:
        with files.locked(LOCK_FILE, LOCK_SECONDS):  # The next `apply` must not go by an older answer.
            record = Record()
            for account in refused:
                account.problems.append(found[account.name])
                record.accounts[account.name]["refusal"] = found[account.name]
            record.save()


def _why_unusable(account: Account) -> str:
    changes = [
        f"It needs a repair: {change['detail']}."
        for change in account.changes
        if change["drift"] and change["action"] != "follow_home"
    ]
    return " ".join([*account.messages, *account.problems, *changes])


def _steps(account: Account) -> list[dict[str, Any]]:
    name, user = account.name, account.user
    if (reason := _why_unusable(account)) or not user:
        return [{"step": "account", "ok": False, "output": reason}]
    folder = f".gridchallenge-selftest-{os.urandom(6).hex()}"

    def run(script: str) -> system.Ran:
        return system.run(
            ["/bin/sh", "-c", script, "selftest", folder],
            stdin=PROGRAM,
            seconds=SECONDS,
            user=user.uid,
            group=user.gid,
            extra_groups=os.getgrouplist(name, user.gid),
            # The rest of the policy's environment is for root's hooks, and may hold their secrets.
            env={"HOME": user.home, "USER": name, "LOGNAME": name, "PATH": os.environ["PATH"]},
        )

    steps = []
    for step, script in STEPS.items():
        start, ran = time.time(), run(script)
        if ran.was_stopped and watcher.has_paused_since(start):
            run(TIDY)
            raise Refusal("busy", "The self-test was paused for a timed run.")
        ok = ran.ok and (step != "run" or ran.output == f"Hello from uid {user.uid}\n")
        steps.append({"step": step, "ok": ok, "output": (ran.output + ran.errors).strip()[-MAX_OUTPUT:]})
        if not ok:
            break
    run(TIDY)
    return steps
