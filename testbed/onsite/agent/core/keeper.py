"""One login node, the keeper, has the record, the lock and the policy. The others hand everything to it."""

from __future__ import annotations

import base64
import json
import os
import shlex
import sys
from collections.abc import Sequence
from typing import NamedTuple

from . import files, record, system
from .policy import PROGRAM

FILE = f"{record.FOLDER}/keeper.json"
SECONDS = 3600  # The caller has a deadline of its own.
# Runs the caller's copy of the agent, which may be newer than the one that is installed there.
CARRY = """
folder=$(mktemp -d) || exit
trap 'rm -r "$folder"' EXIT
base64 -d > "$folder/agent.pyz" <<'END' || exit
{program}
END
python={python}; [ -x "$python" ] || python=python3
"""


class Keeper(NamedTuple):
    name: str
    shell: list[str]  # The command that gives a root shell there.


def find() -> Keeper | None:
    """Return the keeper, if it is another machine."""
    stored = b"" if os.path.exists(record.FILE) else files.read(FILE)
    return Keeper(*json.loads(stored)) if stored else None


def run_agent(
    shell: list[str], arguments: Sequence[str], stdin: bytes, seconds: float, *, carry: bool = False
) -> system.Ran:
    """Run the agent on another login node."""
    script, program = "", PROGRAM
    if carry:
        own = base64.encodebytes(files.read(sys.argv[0])).decode()
        script = CARRY.format(program=own, python=shlex.quote(os.path.realpath(sys.executable)))
        program = '"$python" -I "$folder/agent.pyz"'
    script += (
        f"base64 -d <<'END' | {program} {shlex.join(arguments)}\n{base64.encodebytes(stdin).decode()}END\n"
    )
    return system.run(shell, stdin=script, seconds=seconds)
