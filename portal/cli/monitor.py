"""`monitor`: watch the task graph of a program that one started by hand."""

import argparse
import contextlib
import json
import sys
import threading
from subprocess import PIPE

from portal.cli.errors import CommandError
from portal.cli.options import Commands, add_command
from portal.cli.output import printable


def register(commands: Commands) -> None:
    parser = add_command(
        commands, "monitor", _monitor, "watch a program's task graph in your browser", "event"
    )
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("place", nargs="?", metavar="SITE:FILE", help="the file that the program appends to")
    what.add_argument("--sample", action="store_true", help="print a parallel program that writes one")
    parser.add_argument("-i", dest="key", metavar="KEY", help="your private key, as for ssh")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: a free one")


def _monitor(args: argparse.Namespace) -> int:
    from portal.cli import lifeline, own_ssh
    from portal.monitor.local_server import SAMPLE, LocalServer
    from portal.monitor.remote import Follower, remote_command

    if args.sample:
        sys.stdout.write(SAMPLE.read_text())
        return 0
    site, _, path = args.place.partition(":")
    if not site or not path or path.endswith("/"):
        raise CommandError("Name a site and a file, as in alpha:work/tasks.jsonl.")
    with contextlib.ExitStack() as stack:
        ssh = stack.enter_context(own_ssh.configured(own_ssh.describe(site, args.event), args.key))
        argv = [*ssh, "-T", "--", site, remote_command(path)]
        process = stack.enter_context(lifeline.child(argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0))
        follower = Follower(process)
        try:
            server = stack.enter_context(LocalServer(args.place, follower.piece, args.port))
        except (OSError, OverflowError) as error:
            raise CommandError(f"Can't listen on port {args.port}: {error}") from error
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        said = f"Following {printable(args.place)}. Ctrl-C stops. The graph is at\n{server.url}"
        print(json.dumps({"url": server.url}) if args.json else said, flush=True)
        raise CommandError(follower.follow())
