"""`cert request` and `dn prove`. The private key is used on this machine, and never sent."""

import argparse
import contextlib
import getpass
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from portal.cli.client import Client, Upload, add_command
from portal.cli.errors import CommandError
from portal.cli.output import print_json, printable

LIMIT = (64 * 1024, "64 KiB")
GLOBUS = "~/.globus"


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    cert = commands.add_parser("cert", help="get a certificate from the event's own CA")
    actions = cert.add_subparsers(metavar="ACTION", required=True)
    request = add_command(actions, "request", _request, "make a key and get a certificate for it", "event")
    request.add_argument("--out", type=Path, metavar="DIR", default=GLOBUS, help="default: %(default)s")
    _add_passphrase_option(request)


def add_prove(actions: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    prove = add_command(actions, "prove", _prove, "prove that you hold a certificate's key", "event")
    prove.add_argument(
        "--cert", metavar="FILE", help=f"PEM or PKCS#12; default: X509_USER_CERT, or the one in {GLOBUS}"
    )
    prove.add_argument("--key", metavar="FILE", help="default: X509_USER_KEY, or userkey.pem beside it")
    _add_passphrase_option(prove)


def _add_passphrase_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--passphrase-file", metavar="FILE", help="the key's passphrase, or - for stdin; default: ask"
    )


def _request(args: argparse.Namespace) -> int:
    from accounts.credentials import requests

    client, folder = Client.configured(), args.out.expanduser()
    with _plain_errors():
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


def _prove(args: argparse.Namespace) -> int:
    from accounts.credentials import proof

    client = Client.configured()
    certificate_file, key_file = _own_files(args)
    challenge = client.call("POST", "me/subjects/challenge", event=args.event)["challenge"]
    passphrase = _given_passphrase(args)
    with _plain_errors():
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
    if args.json:
        print_json(reply | {"dn": dn})
    else:
        print(printable(f"Proven: {dn}"))
    return 0


def _own_files(args: argparse.Namespace) -> tuple[bytes, bytes]:
    """The certificate's file and the key's, found much as Globus finds them. They may be one file."""
    folder = Path(GLOBUS).expanduser()
    usual = next((p for p in (folder / "usercert.pem", folder / "usercred.p12") if p.exists()), None)
    path = Path(args.cert or os.environ.get("X509_USER_CERT") or usual or folder / "usercert.pem")
    certificate = Upload.read(str(path), *LIMIT).content
    if not args.key and (b"PRIVATE KEY" in certificate or path.suffix.lower() in (".p12", ".pfx")):
        return certificate, certificate
    key = args.key or os.environ.get("X509_USER_KEY") or path.parent / "userkey.pem"
    return certificate, Upload.read(str(key), *LIMIT).content


def _given_passphrase(args: argparse.Namespace) -> str | None:
    if not args.passphrase_file:
        return None
    text = Upload.read(args.passphrase_file, *LIMIT).content.decode("utf-8-sig", errors="replace")
    return text.partition("\n")[0].removesuffix("\r")


def _new_passphrase(args: argparse.Namespace) -> str | None:
    if args.passphrase_file or not sys.stdin.isatty():
        return _given_passphrase(args)
    passphrase = getpass.getpass("Passphrase for the new key (empty for none): ")
    if passphrase and passphrase != getpass.getpass("The same again: "):
        raise CommandError("The two passphrases differ. Nothing was made.")
    return passphrase


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    from accounts.credentials.errors import CredentialError

    try:
        yield
    except CredentialError as error:
        raise CommandError(str(error)) from error
    except OSError as error:
        raise CommandError(f"Can't use {error.filename}: {error.strerror}.") from error
