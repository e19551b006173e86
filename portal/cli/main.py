"""The `gridchallenge` command. Its modules import Django only inside the commands that need it."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import Any

from portal.cli.output import print_json, printable
from portal.server.errors import CommandError

# Each has a `register`. The help lists their commands in this order: participants' first.
MODULES = (
    *("login", "credentials.keys", "credentials.subjects", "credentials.certificates", "sites.status"),
    *("contest.entries", "contest.standing", "contest.practice"),
    *("sites.shell", "sites.monitor", "sites.bookings", "check"),
    *("contest.verify", "contest.problem", "contest.data_sets"),
    *("admin.serve", "admin.operations", "admin.lab"),
)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib import metadata  # Only this option needs it, and it is slow to load.

        print(metadata.version("gridchallenge"))
        parser.exit()


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="gridchallenge",
        description="Run, or take part in, a programming competition on several clusters.",
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in MODULES:
        importlib.import_module(f"portal.cli.{name}").register(commands)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    try:
        return args.run(args) or 0
    except CommandError as error:
        if getattr(args, "json", False):
            print_json({"error": str(error)})
        print(f"gridchallenge: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
