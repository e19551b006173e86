"""`monitor`: watch the task graph of a program that one started by hand."""

import argparse
import contextlib
import functools
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import PIPE
from typing import NoReturn

from portal.cli.options import Commands, add_command
from portal.cli.output import printable
from portal.server.errors import CommandError
from portal.taskgraph.lines import Piece


def register(commands: Commands) -> None:
    parser = add_command(
        commands, "monitor", _monitor, "watch a program's task graph in your browser", "event"
    )
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("place", nargs="?", metavar="[SITE:]FILE", help="the program's file, on a site or here")
    what.add_argument("--sample", action="store_true", help="print a parallel program that writes one")
    parser.add_argument(
        "--follow", action="store_true", help="keep reading a file on this machine as it grows"
    )
    parser.add_argument("-i", dest="key", metavar="KEY", help="your private key, as for ssh")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: a free one")


def _monitor(args: argparse.Namespace) -> None:
    from portal.taskgraph.local_server import SAMPLE

    if args.sample:
        sys.stdout.write(SAMPLE.read_text())
        return
    site, colon, path = args.place.partition(":")
    if not colon or "/" in site:  # This is how scp tells a local path from a remote one.
        _show_local(args, Path(args.place))
    if not site or not path or path.endswith("/"):
        raise CommandError("Name a site and a file, as in alpha:work/tasks.jsonl.")
    raise CommandError(_follow_remote(args, site, path))


def _show_local(args: argparse.Namespace, path: Path) -> NoReturn:
    from portal.taskgraph import local_file

    if not os.path.isfile(path) and (os.path.exists(path) or not args.follow):
        raise CommandError(
            f"{path} is no file on this machine. For one on a site, name both, as in alpha:work/tasks.jsonl."
        )
    with _serving(args, functools.partial(local_file.piece, path, follows=args.follow)):
        while True:
            time.sleep(3600)


def _follow_remote(args: argparse.Namespace, site: str, path: str) -> str:
    """Follow the file over SSH, and return why the connection ended."""
    from portal.cli import cleanup
    from portal.cli.sites import own_ssh
    from portal.taskgraph.remote import Follower, remote_command

    with own_ssh.configured(own_ssh.describe(site, args.event), args.key) as ssh:
        argv = [*ssh, "-T", "--", site, remote_command(path)]
        with cleanup.child(argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as process:
            follower = Follower(process)
            with _serving(args, follower.piece):
                return follower.follow()


@contextlib.contextmanager
def _serving(args: argparse.Namespace, piece: Callable[[int], Piece]) -> Iterator[None]:
    from portal.taskgraph.local_server import LocalServer

    try:
        server = LocalServer(args.place, piece, args.port)
    except (OSError, OverflowError) as error:
        raise CommandError(f"Can't listen on port {args.port}: {error}") from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            said = f"Showing {printable(args.place)}. Ctrl-C stops. The graph is at\n{server.url}"
            print(json.dumps({"url": server.url}) if args.json else said, flush=True)
            yield
        finally:
            server.shutdown()
