"""The command lines with which the participant's client starts an interactive session on a site."""

import base64
import json
import shlex
import zlib
from importlib import resources
from typing import Any

from testbed.schedulers.adapter import Adapter, SessionRequest

LOAD = "import base64,sys,zlib;exec(zlib.decompress(base64.b64decode(sys.argv[1])))"


def script(plan: dict[str, Any], python: str, preamble: str) -> str:
    """A Bash script that runs the preamble, and then testbed.onsite.session with this plan."""
    source = resources.files("testbed.onsite").joinpath("session.py").read_text()
    program = f"{source}\nsys.exit(main(json.loads({json.dumps(plan)!r})))\n"
    packed = base64.b64encode(zlib.compress(program.encode(), 9)).decode()
    lines = "\n".join(preamble.splitlines())
    return (
        "source /etc/profile </dev/null >/dev/null 2>&1\n"
        # A job may inherit loaded modules, whose folders the profile has just taken off PATH.
        "PATH=${GRIDCHALLENGE_PATH:+$GRIDCHALLENGE_PATH:}$PATH\n"
        f"{{ :\n{lines}\n}} </dev/null >&2\n"
        'export GRIDCHALLENGE_PATH="$PATH"\n'
        # The site's Python may be in the judge's home.
        f"exec \"$(command -v {shlex.quote(python)} || echo python3)\" -I -S -c '{LOAD}' {packed}\n"
    )


def for_login_shell(bash: str) -> str:
    """Wrap a Bash script in one line that sh, csh and fish all read alike."""
    return f"exec bash -c 'eval \"$(echo {base64.b64encode(bash.encode()).decode()} | base64 -d)\"'"


def job_plan(adapter: Adapter, request: SessionRequest, session: str) -> dict[str, Any]:
    """A plan for the front end that submits a job, in which the script `session` runs on a node."""
    job = {"name": request.name, "script": session, **adapter.session_commands(request)._asdict()}
    return {"job": job, "seconds": request.wait_seconds + request.seconds}
