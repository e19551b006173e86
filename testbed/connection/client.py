"""Ask a front end to do several steps in one SSH round trip."""

import hashlib
import json
import shlex
from collections.abc import Sequence
from importlib import resources
from typing import Any

from testbed import ssh
from testbed.connection import site_ssh, untrusted, zipapps
from testbed.models import Site
from testbed.onsite.frontend import MARKER, Answer

Step = dict[str, Any]  # {"do": a function of testbed.onsite.frontend, its arguments...}

PROGRAM = (resources.files("testbed.onsite") / "frontend.py").read_bytes()
# The login shell may be csh, so the command line is fixed and short, and all else comes on standard input.
READ_SCRIPT = 'eval "$(dd bs=1 count={size} 2>/dev/null)"'
READ_PROGRAM = (
    "import sys; "
    "sys.version_info < (3, 9) and sys.exit('Python 3.9 or later is needed, not ' + sys.version.split()[0]); "
    "exec(sys.stdin.buffer.read({size}))"
)


class FrontEndError(ssh.SshError):
    """The login worked, but our program didn't run."""


def call(site: Site, steps: Sequence[Step], *, seconds: float, fresh: bool = False) -> list[Answer]:
    """Return an answer for each step. A step that failed answers `{"error": message}`."""
    start = shlex.join([site.python, "-I", "-c", READ_PROGRAM.format(size=len(PROGRAM))])
    script = f"{environment(site)}\nexec {start}\n".encode()
    shell = ["bash", "-l"] if site.preamble.strip() else ["sh"]  # `module` is defined by the login profile.
    described = [_without_data(step) for step in steps]
    request = json.dumps({"work_dir": site.work_dir, "steps": described}).encode()
    output = site_ssh.run(
        site,
        "judge",
        [*shell, "-c", READ_SCRIPT.format(size=len(script))],
        b"".join([script, PROGRAM, request, b"\n", *(step.get("data", b"") for step in steps)]),
        seconds=seconds,
        fresh=fresh,
    )
    # Login scripts may print anything before and after the reply. The reply itself is one line.
    _, marked, reply = output.stdout.rpartition(f"\n{MARKER}".encode())
    found = untrusted.parse(reply.partition(b"\n")[0], len(steps)) if marked else None
    if found is None:
        raise FrontEndError(
            f"Logged in, but could not work there: {last_words(output)}",
            "Check the site's Python, preamble and work folder, and the judge account's shell.",
            "The portal can log in, but can't work there.",
        )
    return found


def environment(site: Site) -> str:
    """The site's preamble as shell text that neither reads our input nor writes to our output."""
    lines = "\n".join(site.preamble.splitlines())
    return f"{{ :\n{lines}\n}} </dev/null >&2" if lines.strip() else ":"


def runner_name() -> str:
    return f"runner-{hashlib.sha256(zipapps.build('runner')).hexdigest()[:16]}.pyz"


def put_runner() -> Step:
    return {"do": "put", "path": runner_name(), "data": zipapps.build("runner")}


def last_words(output: ssh.Output) -> str:
    text = (output.stderr.strip() or output.stdout[-1000:]).decode(errors="replace").replace("\0", "")
    return (
        untrusted.one_line(" ".join(text.strip().splitlines()[-2:])[-400:], 400)
        or f"exit status {output.status}"
    )


def _without_data(step: Step) -> Step:
    described = dict(step)
    if "data" in described:
        described["size"] = len(described.pop("data"))
    return described
