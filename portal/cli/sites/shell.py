"""`shell`, `build` and `debug`: working on a site with one's own key."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from portal.cli.options import Commands, Run, add_command


def register(commands: Commands) -> None:
    shell = _add(commands, "shell", _shell, "open a terminal on a site's node, or run a command there")
    _take_words(shell, "[-- COMMAND ...]")
    build = _add(commands, "build", _build, "compile the current folder on a site, as the judge would")
    build.add_argument("--file", metavar="SOURCE", help="default: the build file, or the folder's sources")
    build.add_argument("--problem", metavar="NAME", help="whose flags to use; default: the current problem")
    build.add_argument("--debug", action="store_true", help="don't optimise, so that gdb sees every variable")
    build.add_argument("--mpi", action="store_true", help="use MPI's compilers; default: if the problem does")
    debug = _add(commands, "debug", _debug, "attach your gdb to a program on a site's node")
    debug.add_argument("--ranks", type=_number(int, 1), metavar="N", help="start N MPI ranks")
    debug.add_argument("--rank", type=_number(int, 0), metavar="K", help="the one to debug; default: 0")
    debug.add_argument("--gdb", default="gdb", metavar="PROGRAM", help="default: %(default)s")
    debug.add_argument("--ex", action="append", default=[], metavar="COMMAND", help="for gdb, once attached")
    debug.add_argument("--batch", action="store_true", help="end after the --ex commands")
    _take_words(debug, "-- PROGRAM [ARGUMENT ...]")


def _add(commands: Commands, name: str, run: Run, summary: str) -> argparse.ArgumentParser:
    parser = add_command(commands, name, run, summary, "event", json=False)
    add = parser.add_argument
    add("site", metavar="SITE")
    add("-i", "--key", metavar="KEY", help="your private key; default: those that ssh tries")
    add("--dir", metavar="DIR", help="on the site; default: ~/gridchallenge/ and the current folder's name")
    add("--minutes", type=_number(float, 0.01), metavar="N", help="default: the site's time limit")
    add("--node", metavar="NAME", help="default: any")
    add("--front-end", action="store_true", help="stay on the front end")
    add("--job", action="store_true", help="go through the scheduler even if the site doesn't require it")
    add("--cpus", type=_number(int, 1), metavar="N", help="for the job; default: one, or one for each rank")
    add("--gpus", type=_number(int, 1), metavar="N", help="for the job; default: none")
    add("--wait", type=_number(float, 0), default=30, metavar="MINUTES", help="for a node; default: 30")
    add("--job-option", action="append", default=[], metavar="WORD", help="such as --job-option=--mem=4G")
    return parser


def _take_words(parser: argparse.ArgumentParser, usage: str) -> None:
    """Put all that follows `--` in `words`. argparse itself would drop a further `--`."""
    parse = parser.parse_known_args

    def parse_up_to_dashes(args: list[str], namespace: Any = None) -> tuple[argparse.Namespace, list[str]]:
        end = args.index("--") if "--" in args else len(args)
        found, unknown = parse(args[:end], namespace)
        if unknown:
            parser.error(f"{unknown[0]} is not an option. Put -- before a command.")
        found.words = args[end + 1 :]
        return found, []

    parser.usage = f"%(prog)s SITE [-i KEY] [options] {usage}"
    parser.parse_known_args = parse_up_to_dashes  # type: ignore[method-assign,assignment]


def _number(kind: type[float], least: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) <= 10_000:
            raise argparse.ArgumentTypeError(f"give a number from {least} to 10000")
        return value

    return number


def _shell(args: argparse.Namespace) -> int:
    from portal.cli.sites import own_ssh, sessions

    site = own_ssh.describe(args.site, args.event)
    tty = sys.stdin.isatty() and sys.stdout.isatty()
    with sessions.command(site, args, {"argv": args.words}, tty=tty) as ssh:
        return sessions.run(ssh)


def _build(args: argparse.Namespace) -> int:
    from portal.cli.sites import remote_build

    return remote_build.build(args)


def _debug(args: argparse.Namespace) -> int:
    from portal.cli.sites import remote_debug

    return remote_debug.debug(args)
