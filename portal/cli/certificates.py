"""`cert request`: make a key here, and have the event's CA certify it."""

import argparse
import getpass
import sys
from pathlib import Path

from portal.cli import credentials
from portal.cli.client import Client, Upload
from portal.cli.errors import CommandError
from portal.cli.options import Commands, add_command, add_group
from portal.cli.output import print_json, printable


def register(commands: Commands) -> None:
    actions = add_group(commands, "cert", "get a certificate from the event's own CA")
    request = add_command(actions, "request", _request, "make a key and get a certificate for it", "event")
    request.add_argument(
        "--out", type=Path, metavar="DIR", default=credentials.GLOBUS, help="default: %(default)s"
    )
    credentials.add_passphrase_option(request)


def _request(args: argparse.Namespace) -> int:
    from accounts.credentials import requests

    client, folder = Client.configured(), args.out.expanduser()
    with credentials.plain_errors():
        has_key = (folder / requests.KEY_FILE).exists()
        request = requests.start_request(folder, None if has_key else _new_passphrase(args))
        upload = Upload(requests.REQUEST_FILE, request.encode(errors="replace"))
        requests.requested_key(upload.content)  # A file that was waiting there may be anything.
        reply = client.call("POST", "me/certificates", upload, event=args.event)
        requests.install_certificate(folder, reply["certificate"], reply["trust_files"])
    subject = reply["subject"]
    paths = {"certificate": folder / requests.CERTIFICATE_FILE, "key": folder / requests.KEY_FILE}
    if args.json:
        print_json(subject | {name: str(path) for name, path in paths.items()})
    else:
        print(printable(f"Issued {subject['dn']}, valid until {subject['expires_at']}."))
        print(printable(f"Saved in {folder}. Next, run grid-proxy-init."))
    return 0


def _new_passphrase(args: argparse.Namespace) -> str | None:
    if args.passphrase_file or not sys.stdin.isatty():
        return credentials.given_passphrase(args)
    passphrase = getpass.getpass("Passphrase for the new key (empty for none): ")
    if passphrase and passphrase != getpass.getpass("The same again: "):
        raise CommandError("The two passphrases differ. Nothing was made.")
    return passphrase
