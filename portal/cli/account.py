"""`login`, `key` and `dn`: one's own credentials."""

import argparse
import getpass
import os
import sys
from typing import Any

from portal.cli.client import Client, Upload, add_command, normal_url
from portal.cli.errors import CommandError
from portal.cli.output import print_json, print_table, printable

LIMIT = (64 * 1024, "64 KiB")


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    login = add_command(commands, "login", _login, "save a portal's address and your API token")
    login.add_argument("url", nargs="?", metavar="URL", help="default: GRIDCHALLENGE_URL")
    login.add_argument("--url", dest="url_option", metavar="URL", help=argparse.SUPPRESS)
    login.add_argument("--token", help="default: GRIDCHALLENGE_TOKEN, or else asked for or read from stdin")

    key = commands.add_parser("key", help="manage your SSH keys").add_subparsers(
        metavar="ACTION", required=True
    )
    add_command(key, "add", _add_key, "add a public key").add_argument("file", metavar="FILE")
    add_command(key, "remove", _remove_key, "remove a key").add_argument("fingerprint", metavar="FINGERPRINT")
    add_command(key, "list", _list_keys, "list your keys")

    dn = commands.add_parser("dn", help="manage your certificate subjects")
    actions = dn.add_subparsers(metavar="ACTION", required=True)
    add_command(actions, "add", _add_subject, "add a certificate or subject").add_argument(
        "file", metavar="FILE"
    )
    add_command(actions, "remove", _remove_subject, "remove a subject").add_argument(
        "id", type=int, metavar="ID"
    )
    add_command(actions, "list", _list_subjects, "list your subjects")


def _login(args: argparse.Namespace) -> int:
    url = normal_url(args.url or args.url_option or os.environ.get("GRIDCHALLENGE_URL", ""))
    token = args.token or os.environ.get("GRIDCHALLENGE_TOKEN")
    if not token:
        token = (
            getpass.getpass(f"API token (from {url}/me/tokens/): ")
            if sys.stdin.isatty()
            else sys.stdin.readline()
        )
    client = Client(url, token.strip())
    me = client.call("GET", "me")
    try:
        path = client.save()
    except OSError as error:
        raise CommandError(f"Can't save the login: {error}.") from error
    if args.json:
        print_json(me | {"url": url})
    else:
        print(printable(f"Logged in to {url} as {me['email']}. Saved in {path}."))
    return 0


def _add_key(args: argparse.Namespace) -> int:
    upload = _public_upload(args.file, "key")
    return _show_keys(args, Client.configured().call("POST", "me/keys", upload))


def _remove_key(args: argparse.Namespace) -> int:
    return _show_keys(args, Client.configured().call("DELETE", "me/keys", fingerprint=args.fingerprint))


def _list_keys(args: argparse.Namespace) -> int:
    return _show_keys(args, Client.configured().call("GET", "me/keys"))


def _add_subject(args: argparse.Namespace) -> int:
    upload = _public_upload(args.file, "dn")
    reply = Client.configured().call("POST", "me/subjects", upload)
    return _show_subjects(args, reply | {"dn": reply["subjects"][0]["dn"]})


def _remove_subject(args: argparse.Namespace) -> int:
    return _show_subjects(args, Client.configured().call("DELETE", f"me/subjects/{args.id}"))


def _list_subjects(args: argparse.Namespace) -> int:
    return _show_subjects(args, Client.configured().call("GET", "me/subjects"))


def _public_upload(path: str, kind: str) -> Upload:
    """Read the file here first, so that a private key never leaves this machine."""
    from accounts.credentials.errors import CredentialError
    from accounts.credentials.keys import read_keys
    from accounts.credentials.subjects import read_subject

    upload = Upload.read(path, *LIMIT)
    try:
        (read_keys if kind == "key" else read_subject)(upload.content)
    except CredentialError as error:
        raise CommandError(str(error)) from error
    return upload


def _show_keys(args: argparse.Namespace, reply: dict[str, Any]) -> int:
    if args.json:
        print_json(reply | {"fingerprints": [key["fingerprint"] for key in reply["keys"]]})
    else:
        rows = [(key["fingerprint"], key["type"], key["comment"]) for key in reply["keys"]]
        print_table(["FINGERPRINT", "TYPE", "COMMENT"], rows, empty="You have no keys.")
        _show_notes(reply)
    return 0


def _show_subjects(args: argparse.Namespace, reply: dict[str, Any]) -> int:
    if args.json:
        print_json(reply)
    else:
        rows = [(subject["id"], subject["dn"]) for subject in reply["subjects"]]
        print_table(["ID", "SUBJECT"], rows, empty="You have no certificate subjects.")
        _show_notes(reply)
    return 0


def _show_notes(reply: dict[str, Any]) -> None:
    for note in reply["notes"]:
        print(printable(note))
