"""What the commands' parsers have in common."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Run = Callable[[argparse.Namespace], int | None]  # Returns the exit status, where None means 0.


def add_group(commands: Commands, name: str, summary: str, metavar: str = "COMMAND") -> Commands:
    group = commands.add_parser(name, help=summary, description=summary)
    return group.add_subparsers(title=f"{metavar.lower()}s", metavar=metavar, required=True)


def add_command(
    commands: Commands, name: str, run: Run, summary: str, *scopes: str, json: bool = True
) -> argparse.ArgumentParser:
    """`scopes` are "event" and "problem", if the command can be pointed at another one."""
    parser = commands.add_parser(name, help=summary, description=summary)
    if json:
        parser.add_argument("--json", action="store_true", help="print JSON")
    for scope in scopes:
        parser.add_argument(f"--{scope}", metavar="NAME", help=f"default: the current {scope}")
    parser.set_defaults(run=run)
    return parser


def add_encoding_option(parser: argparse.ArgumentParser, file: str = "a file") -> None:
    parser.add_argument("--encoding", help=f"that of {file} which is not in UTF-8, such as windows-1250")


def add_data_option(parser: argparse.ArgumentParser, *, demo: bool = False) -> None:
    folder = "demo-data" if demo else os.environ.get("GRIDCHALLENGE_DATA") or "data"
    parser.add_argument(
        "--data", type=Path, default=folder, metavar="DIR", help="the data folder; default: %(default)s"
    )
