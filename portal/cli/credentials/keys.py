"""`key`: one's own SSH keys."""

import argparse
import re
from typing import Any

from portal.cli.client import Client
from portal.cli.credentials import common
from portal.cli.options import Commands, add_command, add_group
from portal.cli.output import print_json, print_table
from portal.server.errors import CommandError


def register(commands: Commands) -> None:
    key = add_group(commands, "key", "manage your SSH keys")
    add = add_command(key, "add", _add_key, "add a public key")
    add.add_argument("file", metavar="FILE", help="the .pub file, or - for standard input")
    add.add_argument("--dry-run", action="store_true", help="show what is understood, and save nothing")
    add.add_argument("--yes", action="store_true", help="save the keys even if part of FILE was left out")
    add.add_argument("--replace", action="store_true", help="remove your other keys in the same step")
    add_command(key, "remove", _remove_key, "remove a key").add_argument("fingerprint", metavar="FINGERPRINT")
    add_command(key, "list", _list_keys, "list your keys")


def _add_key(args: argparse.Namespace) -> None:
    from accounts.formats.credentials.keys import read_keys

    upload, reading = common.read_public(args.file, read_keys)
    if reading.ambiguous and not (args.yes or args.dry_run):
        found = "\n".join([*(f"  {key.fingerprint} {key.comment}" for key in reading.keys), *reading.notes])
        answer = common.ask(
            args, f"This was understood:\n{found}", "Save it? [y/N] ", "To save it, add --yes."
        )
        if answer.lower() not in ("y", "yes"):
            raise CommandError("Nothing was saved.")
    flags = {"confirm": True, "preview": args.dry_run, "replace": args.replace}
    query = {name: "true" for name, given in flags.items() if given}
    _show_keys(args, Client.configured().call("POST", "me/keys", upload, **query))


def _remove_key(args: argparse.Namespace) -> None:
    # Whatever else was pasted here stays out of the address, which servers log.
    found = re.search(r"(?:^|SHA256:)([A-Za-z0-9+/]{43})=?(?:\s|$)", args.fingerprint.strip())
    if not found:
        raise CommandError("That is not a SHA256 fingerprint. `gridchallenge key list` shows yours.")
    _show_keys(args, Client.configured().call("DELETE", "me/keys", fingerprint=f"SHA256:{found[1]}"))


def _list_keys(args: argparse.Namespace) -> None:
    _show_keys(args, Client.configured().call("GET", "me/keys"))


def _show_keys(args: argparse.Namespace, reply: dict[str, Any]) -> None:
    if args.json:
        print_json(reply | {"fingerprints": [key["fingerprint"] for key in reply["keys"]]})
    else:
        rows = [(key["fingerprint"], key["type"], key["comment"]) for key in reply["keys"]]
        print_table(["FINGERPRINT", "TYPE", "COMMENT"], rows, empty="You have no keys.")
        common.show_notes(reply)
