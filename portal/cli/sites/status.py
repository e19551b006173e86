"""`status` and `ssh-config`: one's accounts on the sites."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from accounts import private_files
from portal.cli.client import Client
from portal.cli.options import Commands, add_command
from portal.cli.output import print_json, print_result, print_table, printable
from portal.server.errors import CommandError

HEADER = "# Written by gridchallenge ssh-config, which replaces this file.\n"


def register(commands: Commands) -> None:
    add_command(commands, "status", _status, "show your account on each site, and its health", "event")
    config = add_command(commands, "ssh-config", _ssh_config, "write an ssh config and known_hosts", "event")
    config.add_argument(
        "--out", type=Path, metavar="DIR", default="~/.ssh/gridchallenge", help="default: %(default)s"
    )


def _status(args: argparse.Namespace) -> None:
    reply = Client.configured().call("GET", "me/status", event=args.event)
    if args.json:
        print_json(reply)
        return
    columns = ["name", "account", "state", "selftest"]
    rows = [
        [*(site[column] for column in columns), _health(site), _terms(site), site["message"]]
        for site in reply["sites"]
    ]
    headings = ["SITE", "ACCOUNT", "STATE", "SELF-TEST", "HEALTH", "INTERACTIVE", ""]
    print_table(headings, rows, empty="The event has no sites yet.")
    for site in reply["sites"]:
        if step := site["failed_step"]:
            print(printable(f"\nThe self-test on {site['name']} failed at {step['step']}:\n{step['output']}"))


def _health(site: dict[str, Any]) -> str:
    return "maintenance" if site.get("maintenance_until") else str(site["health"])


def _terms(site: dict[str, Any]) -> str:
    if not (site["account"] and (terms := site.get("interactive"))):
        return ""
    cap = f", {terms['process_cap']} processes" if terms["process_cap"] else ""
    return f"{terms['place'].replace('_', ' ')}, {terms['minutes']} min{cap}"


def _ssh_config(args: argparse.Namespace) -> None:
    folder = args.out.expanduser().resolve()
    paths = {name: folder / name for name in ("config", "known_hosts")}
    reply = Client.configured().call(
        "GET", "me/ssh-config", event=args.event, known_hosts_path=str(paths["known_hosts"])
    )
    try:
        for path in paths.values():
            if path.exists() and not path.read_bytes().startswith(HEADER.encode()):
                raise CommandError(f"{path} is not ours to replace. Give --out another folder.")
        for name, path in paths.items():
            private_files.write(path, (HEADER + reply[name]).encode())
    except OSError as error:
        raise CommandError(f"Can't write to {folder}: {error.strerror}.") from error
    said = f"Log in with: ssh -F {shlex.quote(str(paths['config']))} SITE"
    if not reply["config"]:
        said = f"You have no accounts yet, so {paths['config']} lists no sites."
    print_result({name: str(path) for name, path in paths.items()}, said, as_json=args.json)
