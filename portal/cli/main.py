"""The `gridchallenge` command. Its modules import Django only inside the commands that need it."""

import argparse
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import Any

import portal.cli
from portal.cli.errors import CommandError
from portal.cli.output import print_json, printable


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
    for found in pkgutil.iter_modules(portal.cli.__path__):
        module = importlib.import_module(f"portal.cli.{found.name}")
        if hasattr(module, "register"):
            module.register(commands)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    try:
        status: int = args.run(args)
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
    return status
