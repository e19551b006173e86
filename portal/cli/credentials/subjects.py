"""`dn`: claim, prove and remove one's own certificate subjects."""

import argparse
import getpass
import os
import sys
from pathlib import Path
from typing import Any

from portal.cli.client import Client, Upload, numbered
from portal.cli.credentials import common
from portal.cli.options import Commands, add_command, add_encoding_option, add_group
from portal.cli.output import print_json, print_result, print_table, printable
from portal.server.errors import CommandError, encoding_errors


def register(commands: Commands) -> None:
    actions = add_group(commands, "dn", "manage your certificate subjects")
    add = add_command(actions, "add", _add_subject, "add a certificate or subject")
    add.add_argument("file", metavar="FILE", help="the file, or - for standard input")
    add.add_argument("--dry-run", action="store_true", help="show what is understood, and save nothing")
    add.add_argument("--reading", type=int, metavar="N", help="which reading of an ambiguous subject to save")
    add_encoding_option(add)
    prove = add_command(actions, "prove", _prove, "prove that you hold a certificate's key", "event")
    usual = f"X509_USER_CERT, or the one in {common.GLOBUS}"
    prove.add_argument("--cert", metavar="FILE", help=f"PEM or PKCS#12; default: {usual}")
    prove.add_argument("--key", metavar="FILE", help="default: X509_USER_KEY, or userkey.pem beside it")
    common.add_passphrase_option(prove)
    remove = add_command(actions, "remove", _remove_subject, "remove a subject; revokes one issued here")
    remove.add_argument("id", type=int, metavar="ID", help="as `dn list` shows it")
    add_command(actions, "list", _list_subjects, "list your subjects")


def _add_subject(args: argparse.Namespace) -> None:
    from accounts.formats.certificates.subjects import read_subject

    with encoding_errors():
        upload, reading = common.read_public(args.file, lambda data: read_subject(data, args.encoding))
    readings = {str(number): subject.dn for number, subject in enumerate(reading.candidates, 1)}
    listed = "\n".join(f"  {number}  {dn}" for number, dn in readings.items())
    if args.dry_run:
        reply = Client.configured().call(
            "POST", "me/subjects", upload, preview="true", encoding=args.encoding
        )
        if args.json:
            print_json(reply | {"dn": None if reading.ambiguous else readings["1"]})
        else:
            print(printable(listed))
            common.show_notes(reply)
        return
    choice = "1" if args.reading is None else str(args.reading)
    if reading.ambiguous and args.reading is None:
        news = "\n".join([f"{reading.doubt}:", listed, *reading.notes])
        choice = common.ask(
            args, news, "Which is yours? ", "Choose with --reading N, or give the certificate."
        )
    if choice not in readings:
        raise CommandError(f"There is no such reading, so nothing was saved. The readings are:\n{listed}")
    reply = Client.configured().call("POST", "me/subjects", upload, reading=choice, encoding=args.encoding)
    _show_subjects(args, reply | {"dn": reply["subjects"][0]["dn"]})


def _prove(args: argparse.Namespace) -> None:
    from accounts.formats.certificates import proof

    client = Client.configured()
    certificate_file, key_file = _own_files(args)
    challenge = client.call("POST", "me/subjects/challenge", event=args.event)["challenge"]
    passphrase = common.given_passphrase(args)
    with common.plain_errors():
        try:
            signature = proof.sign_challenge(challenge, key_file, passphrase)
        except proof.PassphraseError:
            if passphrase is not None or not sys.stdin.isatty():
                raise
            passphrase = getpass.getpass("Passphrase of your key: ")
            signature = proof.sign_challenge(challenge, key_file, passphrase)
        upload = Upload("usercert.pem", proof.public_part(certificate_file, passphrase).encode())
    reply = client.call("POST", "me/subjects/proof", upload, signature=signature, event=args.event)
    dn = reply["subjects"][0]["dn"]
    print_result(reply | {"dn": dn}, f"Proven: {dn}", as_json=args.json)


def _own_files(args: argparse.Namespace) -> tuple[bytes, bytes]:
    """The certificate's file and the key's, found much as Globus finds them. They may be one file."""
    folder = Path(common.GLOBUS).expanduser()
    usual = next((p for p in (folder / "usercert.pem", folder / "usercred.p12") if p.exists()), None)
    path = Path(args.cert or os.environ.get("X509_USER_CERT") or usual or folder / "usercert.pem")
    certificate = common.read(str(path))
    if not args.key and (b"PRIVATE KEY" in certificate or path.suffix.lower() in (".p12", ".pfx")):
        return certificate, certificate
    key = args.key or os.environ.get("X509_USER_KEY") or path.parent / "userkey.pem"
    return certificate, common.read(str(key))


def _remove_subject(args: argparse.Namespace) -> None:
    route = numbered("me/subjects", args.id, "dn list")
    _show_subjects(args, Client.configured().call("DELETE", route))


def _list_subjects(args: argparse.Namespace) -> None:
    _show_subjects(args, Client.configured().call("GET", "me/subjects"))


def _show_subjects(args: argparse.Namespace, reply: dict[str, Any]) -> None:
    if args.json:
        print_json(reply)
    else:
        rows = [(each["id"], each["dn"], each["proof"], _expiry(each)) for each in reply["subjects"]]
        print_table(["ID", "SUBJECT", "PROOF", "EXPIRES"], rows, empty="You have no certificate subjects.")
        common.show_notes(reply)


def _expiry(subject: dict[str, Any]) -> str | None:
    if not subject["expires_at"]:
        return None
    return f"{subject['expires_at'][:10]} UTC{', renew it' if subject['needs_renewal'] else ''}"
