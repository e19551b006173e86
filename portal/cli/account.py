"""`login`, `key` and `dn`: one's own credentials."""

import argparse
import getpass
import os
import re
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from portal.cli import certificates
from portal.cli.client import Client, Upload, add_command, normal_url
from portal.cli.errors import CommandError
from portal.cli.output import print_json, print_table, printable

T = TypeVar("T")
LIMIT = (64 * 1024, "64 KiB")


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    login = add_command(commands, "login", _login, "save a portal's address and your API token")
    login.add_argument("url", nargs="?", metavar="URL", help="default: GRIDCHALLENGE_URL")
    login.add_argument("--url", dest="url_option", metavar="URL", help=argparse.SUPPRESS)
    login.add_argument("--token", help="default: GRIDCHALLENGE_TOKEN, or else asked for or read from stdin")

    key = commands.add_parser("key", help="manage your SSH keys").add_subparsers(
        metavar="ACTION", required=True
    )
    add = add_command(key, "add", _add_key, "add a public key")
    add.add_argument("file", metavar="FILE", help="the .pub file, or - for standard input")
    add.add_argument("--dry-run", action="store_true", help="show what is understood, and save nothing")
    add.add_argument("--yes", action="store_true", help="save the keys even if part of FILE was left out")
    add.add_argument("--replace", action="store_true", help="remove your other keys in the same step")
    add_command(key, "remove", _remove_key, "remove a key").add_argument("fingerprint", metavar="FINGERPRINT")
    add_command(key, "list", _list_keys, "list your keys")

    dn = commands.add_parser("dn", help="manage your certificate subjects")
    actions = dn.add_subparsers(metavar="ACTION", required=True)
    add = add_command(actions, "add", _add_subject, "add a certificate or subject")
    add.add_argument("file", metavar="FILE", help="the file, or - for standard input")
    add.add_argument("--dry-run", action="store_true", help="show what is understood, and save nothing")
    add.add_argument("--reading", type=int, metavar="N", help="which reading of an ambiguous subject to save")
    certificates.add_prove(actions)
    remove = add_command(actions, "remove", _remove_subject, "remove a subject; revokes one issued here")
    remove.add_argument("id", type=int, metavar="ID", help="as `dn list` shows it")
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
    from accounts.credentials.keys import read_keys

    upload, reading = _read_public(args.file, read_keys)
    if reading.ambiguous and not (args.yes or args.dry_run):
        found = "\n".join([*(f"  {key.fingerprint} {key.comment}" for key in reading.keys), *reading.notes])
        answer = _ask(args, f"This was understood:\n{found}", "Save it? [y/N] ", "To save it, add --yes.")
        if answer.lower() not in ("y", "yes"):
            raise CommandError("Nothing was saved.")
    flags = {"confirm": True, "preview": args.dry_run, "replace": args.replace}
    query = {name: "true" for name, given in flags.items() if given}
    return _show_keys(args, Client.configured().call("POST", "me/keys", upload, **query))


def _remove_key(args: argparse.Namespace) -> int:
    # Whatever else was pasted here stays out of the address, which servers log.
    found = re.search(r"(?:^|SHA256:)([A-Za-z0-9+/]{43})=?(?:\s|$)", args.fingerprint.strip())
    if not found:
        raise CommandError("That is not a SHA256 fingerprint. `gridchallenge key list` shows yours.")
    return _show_keys(args, Client.configured().call("DELETE", "me/keys", fingerprint=f"SHA256:{found[1]}"))


def _list_keys(args: argparse.Namespace) -> int:
    return _show_keys(args, Client.configured().call("GET", "me/keys"))


def _add_subject(args: argparse.Namespace) -> int:
    from accounts.credentials.subjects import read_subject

    upload, reading = _read_public(args.file, read_subject)
    readings = {str(number): subject.dn for number, subject in enumerate(reading.candidates, 1)}
    listed = "\n".join(f"  {number}  {dn}" for number, dn in readings.items())
    if args.dry_run:
        reply = Client.configured().call("POST", "me/subjects", upload, preview="true")
        if args.json:
            print_json(reply | {"dn": None if reading.ambiguous else readings["1"]})
        else:
            print(printable(listed))
            _show_notes(reply)
        return 0
    choice = "1" if args.reading is None else str(args.reading)
    if reading.ambiguous and args.reading is None:
        news = "\n".join([f"This can be read in {len(readings)} ways:", listed, *reading.notes])
        choice = _ask(args, news, "Which is yours? ", "Choose with --reading N, or give the certificate.")
    if choice not in readings:
        raise CommandError(f"There is no such reading, so nothing was saved. The readings are:\n{listed}")
    reply = Client.configured().call("POST", "me/subjects", upload, reading=choice)
    return _show_subjects(args, reply | {"dn": reply["subjects"][0]["dn"]})


def _remove_subject(args: argparse.Namespace) -> int:
    return _show_subjects(args, Client.configured().call("DELETE", f"me/subjects/{args.id}"))


def _list_subjects(args: argparse.Namespace) -> int:
    return _show_subjects(args, Client.configured().call("GET", "me/subjects"))


def _read_public(path: str, reader: Callable[[bytes], T]) -> tuple[Upload, T]:
    """Read the file here first, so that a private key never leaves this machine."""
    from accounts.credentials.errors import CredentialError

    upload = Upload.read(path, *LIMIT)
    try:
        return upload, reader(upload.content)
    except CredentialError as error:
        raise CommandError(str(error)) from error


def _ask(args: argparse.Namespace, news: str, question: str, advice_for_scripts: str) -> str:
    if args.json or not sys.stdin.isatty():
        raise CommandError(f"{news}\n{advice_for_scripts}")
    print(printable(news))
    try:
        return input(question).strip()
    except EOFError:
        return ""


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
        rows = [(each["id"], each["dn"], each["proof"], _expiry(each)) for each in reply["subjects"]]
        print_table(["ID", "SUBJECT", "PROOF", "EXPIRES"], rows, empty="You have no certificate subjects.")
        _show_notes(reply)
    return 0


def _expiry(subject: dict[str, Any]) -> str | None:
    if not subject["expires_at"]:
        return None
    return f"{subject['expires_at'][:10]} UTC{', renew it' if subject['needs_renewal'] else ''}"


def _show_notes(reply: dict[str, Any]) -> None:
    for note in reply["notes"]:
        print(printable(note))
    if reply.get("saved") is False:
        print("Nothing was saved.")
