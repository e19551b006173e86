"""`login`: remember a portal and a token."""

import argparse
import getpass
import os
import sys

from portal.cli.client import Client, normal_url
from portal.cli.options import Commands, add_command
from portal.cli.output import print_result
from portal.server.errors import CommandError


def register(commands: Commands) -> None:
    login = add_command(commands, "login", _login, "save a portal's address and your API token")
    login.add_argument("url", nargs="?", metavar="URL", help="default: GRIDCHALLENGE_URL")
    login.add_argument("--url", dest="url_option", metavar="URL", help=argparse.SUPPRESS)
    login.add_argument("--token", help="default: GRIDCHALLENGE_TOKEN, or else asked for or read from stdin")


def _login(args: argparse.Namespace) -> None:
    url = normal_url(args.url or args.url_option or os.environ.get("GRIDCHALLENGE_URL", ""))
    token = args.token or os.environ.get("GRIDCHALLENGE_TOKEN")
    if not token:
        prompt = f"API token (from {url}/me/tokens/): "
        token = getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline()
    client = Client(url, token.strip())
    me = client.call("GET", "me")
    try:
        path = client.save()
    except OSError as error:
        raise CommandError(f"Can't save the login: {error}.") from error
    said = f"Logged in to {url} as {me['email']}. Saved in {path}."
    print_result(me | {"url": url}, said, as_json=args.json)
