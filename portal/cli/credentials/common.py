"""What `key`, `dn` and `cert` share. A private key is used on this machine, and never sent."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from portal.cli.client import Upload, read_file
from portal.cli.output import printable
from portal.server.errors import CommandError

T = TypeVar("T")
GLOBUS = "~/.globus"


def read(path: str) -> bytes:
    return read_file(path, 64 * 1024, "64 KiB")


def read_public(path: str, reader: Callable[[bytes], T]) -> tuple[Upload, T]:
    """Read the file here first, so that a private key never leaves this machine."""
    content = read(path)
    with plain_errors():
        return Upload("public", content), reader(content)


def add_passphrase_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--passphrase-file", metavar="FILE", help="the key's passphrase, or - for stdin; default: ask"
    )


def given_passphrase(args: argparse.Namespace) -> str | None:
    if not args.passphrase_file:
        return None
    from accounts.formats import decoding

    text = decoding.decode(read(args.passphrase_file), errors="replace")
    return text.partition("\n")[0].removesuffix("\r")


def ask(args: argparse.Namespace, news: str, question: str, advice_for_scripts: str) -> str:
    if args.json or not sys.stdin.isatty():
        raise CommandError(f"{news}\n{advice_for_scripts}")
    print(printable(news))
    try:
        return input(question).strip()
    except EOFError:
        return ""


def show_notes(reply: dict[str, Any]) -> None:
    for note in reply["notes"]:
        print(printable(note))
    if reply.get("saved") is False:
        print("Nothing was saved.")


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    from accounts.formats.credentials.errors import CredentialError

    try:
        yield
    except CredentialError as error:
        raise CommandError(str(error)) from error
    except OSError as error:
        raise CommandError(f"Can't use {error.filename}: {error.strerror}.") from error
