"""`cert request`: make a key here, and have the event's CA certify it."""

import argparse
import getpass
import sys
from pathlib import Path

from portal.cli.client import Client, Upload
from portal.cli.credentials import common
from portal.cli.options import Commands, add_command, add_group
from portal.cli.output import print_result
from portal.server.errors import CommandError


def register(commands: Commands) -> None:
    actions = add_group(commands, "cert", "get a certificate from the event's own CA")
    request = add_command(actions, "request", _request, "make a key and get a certificate for it", "event")
    request.add_argument(
        "--out", type=Path, metavar="DIR", default=common.GLOBUS, help="default: %(default)s"
    )
    common.add_passphrase_option(request)


def _request(args: argparse.Namespace) -> None:
    from accounts.formats.certificates import requests

    client, folder = Client.configured(), args.out.expanduser()
    with common.plain_errors():
        has_key = (folder / requests.KEY_FILE).exists()
        request = requests.start_request(folder, None if has_key else _new_passphrase(args))
        content = request.encode(errors="replace")
        requests.requested_key(content)  # A request left by an earlier try may hold anything.
        upload = Upload(requests.REQUEST_FILE, content)
        reply = client.call("POST", "me/certificates", upload, event=args.event)
        requests.install_certificate(folder, reply["certificate"], reply["trust_files"])
    subject = reply["subject"]
    paths = {"certificate": folder / requests.CERTIFICATE_FILE, "key": folder / requests.KEY_FILE}
    said = f"Issued {subject['dn']}, valid until {subject['expires_at']}."
    said += f"\nSaved in {folder}. Next, run grid-proxy-init."
    print_result(subject | {name: str(path) for name, path in paths.items()}, said, as_json=args.json)


def _new_passphrase(args: argparse.Namespace) -> str | None:
    if args.passphrase_file or not sys.stdin.isatty():
        return common.given_passphrase(args)
    passphrase = getpass.getpass("Passphrase for the new key (empty for none): ")
    if passphrase and passphrase != getpass.getpass("The same again: "):
        raise CommandError("The two passphrases differ. Nothing was made.")
    return passphrase
