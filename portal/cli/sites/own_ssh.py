"""The participant's own OpenSSH client, pointed at a site with the host keys that the portal has pinned."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from portal.cli import cleanup
from portal.cli.client import Client, site_route
from portal.server.errors import CommandError

# The first value of an option wins, so the user's own files can add keys but can't undo these.
PINNED = """\
Host *
  StrictHostKeyChecking yes
  GlobalKnownHostsFile /dev/null
  UpdateHostKeys no
  ControlPath none
  RemoteCommand none
  ForwardAgent no
  ClearAllForwardings yes
  ConnectTimeout 30
  ServerAliveInterval 15
  ServerAliveCountMax 4
  LogLevel ERROR
"""


def describe(site_name: str, event: str | None = None, problem: str | None = None) -> dict[str, Any]:
    """What the portal says about working on the site."""
    route = f"{site_route(site_name)}/interactive"
    return Client.configured().call("GET", route, event=event, problem=problem)


@contextlib.contextmanager
def configured(site: dict[str, Any], key: str | Path | None) -> Iterator[list[str]]:
    """Yield `ssh -F FILE`. A file is needed, as ssh hands no other option on to the jump host's ssh."""
    if not shutil.which("ssh"):
        raise CommandError("This needs OpenSSH's ssh. Install it (Debian: openssh-client).")
    identity = ""
    if key:
        path = Path(key).expanduser().absolute()
        if not (path.is_file() and os.access(path, os.R_OK)):
            raise CommandError(f"Can't read the key {key}.")
        if path.suffix == ".pub" and path.with_suffix("").is_file():
            path = path.with_suffix("")
        identity = f"  IdentityFile {_quoted(path)}\n  IdentitiesOnly yes\n"
    with (
        tempfile.TemporaryDirectory(prefix="gridchallenge-ssh-") as name,
        cleanup.if_killed('rm -r "$1"', name),
    ):
        config, known_hosts = Path(name, "config"), Path(name, "known_hosts")
        known_hosts.write_text(site["known_hosts"])
        own = "" if key else "Include ~/.ssh/config /etc/ssh/ssh_config\n"
        config.write_text(
            f"{site['ssh_config']}\n{PINNED}  UserKnownHostsFile {_quoted(known_hosts)}\n{identity}{own}"
        )
        yield ["ssh", "-F", str(config)]


def _quoted(path: Path) -> str:
    if not str(path).isprintable() or "${" in str(path):
        raise CommandError(f"ssh can't be given {path}, as it holds a control character or ${{.")
    return '"{}"'.format(str(path).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))
