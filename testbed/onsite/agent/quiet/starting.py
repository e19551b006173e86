"""Start a watcher on the front end and on the compute nodes where entries may be timed."""

from __future__ import annotations

import base64
import io
import json
import os
import pkgutil
import shlex
import sys
import zipfile

from ..activity import nodes
from ..core import system
from ..core.errors import SiteError
from ..core.policy import FILE, PAUSE_FILE, Policy
from ..core.record import Record
from ..host import passwd
from .watcher import READY

SECONDS = 15
# Nodes may not have the agent, so the watcher comes with the script. Only validated names are in the terms.
START = """
program=$(mktemp /run/gridchallenge-watcher.XXXXXX) || exit
trap 'rm -f "$program"' EXIT
base64 -d > "$program" <<'END' || exit
{program}
END
python={python}; [ -x "$python" ] || python=python3
cd / && "$python" -IS "$program" <<'END'
{terms}
END
"""


def quiet(policy: Policy, record: Record, wanted: list[str]) -> list[str]:
    """Return a sentence for each reason why some machines won't be kept quiet."""
    if not (judge := record.judge_login and passwd.Database().ids(record.judge_login)):
        raise SiteError("The agent doesn't know the judge's account. Run install again, with --judge.")
    terms = {
        "judge": judge[0],
        "accounts": {name: entry["uid"] for name, entry in record.live().items()},
        "site_files": [FILE, PAUSE_FILE, os.path.realpath(sys.argv[0])],
    }
    python = shlex.quote(os.path.realpath(sys.executable))
    script = START.format(program=_program(), python=python, terms=json.dumps(terms))

    def start(argv: list[str]) -> str:
        ran = system.run(argv, stdin=script, seconds=SECONDS)
        return "" if ran.ok and READY in ran.output.split() else ran.errors.strip()[-300:] or "no answer"

    faults = {"the front end": start(["sh"])}
    try:
        names = _own_nodes(policy, wanted)
    except SiteError as error:
        names, faults["the compute nodes"] = [], str(error)
    if "on_node" not in policy.hooks:
        faults.update(dict.fromkeys(names, "the site's policy has no on_node hook."))
    elif names:
        commands = [policy.command("on_node", node=name) for name in names]
        faults.update(zip(names, system.in_parallel(start, commands, 64)))
    places: dict[str, list[str]] = {}
    for place, fault in faults.items():
        places.setdefault(fault, []).append(place)
    return [f"On {nodes.summary(where)}: {fault}" for fault, where in places.items() if fault][:10]


def _own_nodes(policy: Policy, wanted: list[str]) -> list[str]:
    """The portal only chooses among the site's nodes. It can't name a host for root to log in to."""
    short = {name.partition(".")[0] for name in wanted}
    return [name for name in nodes.names(policy) if name.partition(".")[0] in short] if wanted else []


def _program() -> str:
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr("__main__.py", "from quiet.watcher import main\n\nraise SystemExit(main())\n")
        for name in ("__init__.py", "pausing.py", "watcher.py"):
            archive.writestr(f"quiet/{name}", pkgutil.get_data(str(__package__), name) or b"")
    return base64.b64encode(output.getvalue()).decode()
