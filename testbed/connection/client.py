"""Ask a front end to do several steps in one SSH round trip."""

import contextlib
import hashlib
import json
import shlex
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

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
# These steps need nothing that a login profile or a preamble provides.
PLAIN_STEPS = {
    *("facts", "knock", "put", "stage", "retract", "collect", "tail", "remove"),
    *("append_data", "remove_data"),
}


class FrontEndError(ssh.SshError):
    """The login worked, but our program didn't run."""


class _Start(NamedTuple):
    """How our program is started."""

    python: str
    work_dir: str
    setup: str = ":"
    logs_in: bool = False


# For each site's settings, how to start without its preamble. None if that has been tried, and has failed.
_shortcuts: dict[tuple[object, ...], _Start | None] = {}


def call(site: Site, steps: Sequence[Step], *, seconds: float, fresh: bool = False) -> list[Answer]:
    """Return an answer for each step. A step that failed answers `{"error": message}`.

    A login profile and its modules can take seconds of a shared machine, so plain steps go without them.
    """
    if not site.preamble.strip():
        return _call(site, _Start(site.python, site.work_dir), steps, seconds, fresh)
    full = _Start(
        site.python, site.work_dir, environment(site), logs_in=True
    )  # The profile defines `module`.
    key = (site.identity, site.host, site.judge_user, full)
    if (shortcut := _shortcuts.get(key)) and not fresh and all(map(_is_plain, steps)):
        with contextlib.suppress(FrontEndError):
            return _call(site, shortcut, steps, seconds, fresh)
        found = _call(site, full, steps, seconds, fresh)
        _shortcuts[key] = None
        return found
    if key in _shortcuts and shortcut is None:
        return _call(site, full, steps, seconds, fresh)
    *found, interpreter = _call(site, full, [*steps, {"do": "interpreter"}], seconds, fresh)
    _shortcuts[key] = _shortcut(interpreter)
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


def _call(site: Site, start: _Start, steps: Sequence[Step], seconds: float, fresh: bool) -> list[Answer]:
    python = shlex.join([start.python, "-I", "-c", READ_PROGRAM.format(size=len(PROGRAM))])
    script = f"{start.setup}\nexec {python}\n".encode()
    described = [_without_data(step) for step in steps]
    request = json.dumps({"work_dir": start.work_dir, "steps": described}).encode()
    output = site_ssh.run(
        site,
        "judge",
        [*(["bash", "-l"] if start.logs_in else ["sh"]), "-c", READ_SCRIPT.format(size=len(script))],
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


def _is_plain(step: Step) -> bool:
    return all(map(_is_plain, step["steps"].values())) if "steps" in step else step["do"] in PLAIN_STEPS


def _shortcut(interpreter: Answer) -> _Start | None:
    python, work_dir, libraries = (interpreter.get(name) for name in ("python", "work_dir", "libraries"))
    if not (isinstance(python, str) and isinstance(work_dir, str)):
        return None
    setup = f"export LD_LIBRARY_PATH={shlex.quote(libraries)}" if isinstance(libraries, str) else ":"
    return _Start(python, work_dir, setup)


def _without_data(step: Step) -> Step:
    described = dict(step)
    if "data" in described:
        described["size"] = len(described.pop("data"))
    return described
