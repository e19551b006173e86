"""Runs scripts in the judge's login shell, which has `module` and needs no Python."""

import re
import secrets
from collections.abc import Sequence

from testbed.connection import client, site_ssh
from testbed.models import Site

SECONDS = 300
# The portal uses a login shell only on a site that has a preamble.
LOG_IN = "# Use a login shell, whose profile sets the PATH."


def run_each(site: Site, scripts: Sequence[str]) -> list[str]:
    """What each script prints in a subshell of its own, after the site's preamble."""
    if not scripts:
        return []
    marker = f"gridchallenge-{secrets.token_hex(8)}"
    parts = [f"echo; echo {marker}\n(\n{script}\n) </dev/null 2>&1 | head -c 1000000" for script in scripts]
    text = "\n".join([client.environment(site), *parts, f"echo; echo {marker}\n"]).encode()
    argv = ["bash", "-l", "-c", client.READ_SCRIPT.format(size=len(text))]
    output = site_ssh.run(site, "judge", argv, text, seconds=SECONDS)
    printed = output.stdout.decode(errors="replace").replace("\0", "").split(f"\n{marker}\n")[1:-1]
    if len(printed) != len(scripts):
        raise client.FrontEndError(
            f"Logged in, but a login shell ended early: {client.last_words(output)}",
            "Check the site's preamble, and that the judge account can run bash.",
        )
    return printed


def values(printed: str, name: str) -> list[str]:
    """The values of the lines `NAME:VALUE`."""
    return [value.strip() for value in re.findall(rf"(?m)^{name}:(.{{0,20000}})$", printed)]


def value(printed: str, name: str) -> str:
    return next(iter(values(printed, name)), "")
