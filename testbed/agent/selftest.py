"""Try what a participant does first, as that participant. The portal has no say in the steps."""

from __future__ import annotations

import os
import pwd
from typing import Any

from . import system
from .policy import Policy
from .record import Record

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


def selftest(policy: Policy, record: Record, names: list[str]) -> dict[str, dict[str, Any]]:
    results = system.in_parallel(lambda name: _steps(policy, record, name), names, 4)
    return {name: {"ok": steps[-1]["ok"], "steps": steps} for name, steps in zip(names, results)}


def _steps(policy: Policy, record: Record, name: str) -> list[dict[str, Any]]:
    entry = record.accounts.get(name)
    try:
        user = pwd.getpwnam(name)
    except KeyError:
        user = None
    if (
        not entry
        or not user
        or user.pw_uid != entry["uid"]
        or entry["state"] != "active"
        or policy.denial(name)
    ):
        reason = policy.denial(name) or f"{name} is not an active account of the portal's on this site."
        return [{"step": "account", "ok": False, "output": reason}]
    folder = f".gridchallenge-selftest-{os.urandom(6).hex()}"

    def run(script: str) -> system.Ran:
        return system.run(
            ["/bin/sh", "-c", script, "selftest", folder],
            stdin=PROGRAM,
            seconds=SECONDS,
            user=user.pw_uid,
            group=user.pw_gid,
            extra_groups=os.getgrouplist(name, user.pw_gid),
            # The rest of the policy's environment is for root's hooks, and may hold their secrets.
            env={"HOME": user.pw_dir, "USER": name, "LOGNAME": name, "PATH": os.environ["PATH"]},
        )

    steps = []
    for step, script in STEPS.items():
        ran = run(script)
        ok = ran.ok and (step != "run" or ran.output == f"Hello from uid {user.pw_uid}\n")
        steps.append({"step": step, "ok": ok, "output": (ran.output + ran.errors).strip()[-MAX_OUTPUT:]})
        if not ok:
            break
    run('rm -rf "$HOME/$1"')
    return steps
