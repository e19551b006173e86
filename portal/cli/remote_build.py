"""Sends the current folder to a site, and compiles it with the judge's command."""

import argparse
import os
import shlex
import tempfile
from pathlib import Path

from portal.cli import own_ssh, sessions, sources
from portal.cli.errors import CommandError


def build(args: argparse.Namespace) -> int:
    source = _source(args.file)
    site = own_ssh.describe(args.site, args.event, args.problem)
    line = _command(source, site["flags"], mpi=args.mpi or site["mpi"], optimise=not args.debug)
    if args.debug and source is None:
        sessions.say("The Makefile chooses the flags: put -g -O0 there.")
    with tempfile.TemporaryFile() as archive:
        sources.pack_current_folder(archive)
        with sessions.command(site, args, {"argv": ["sh", "-xc", line], "receive": True}) as ssh:
            status = sessions.run(ssh, stdin=archive)
    if status == 0:
        print(f"Built in {args.site}:{sessions.folder(args)}")
    return status


def _source(named: str | None) -> str | None:
    """None if make is to build."""
    from testbed.runner.building import LANGUAGES, MAKEFILES, language_of

    kinds = ", ".join(LANGUAGES)
    if named:
        name = os.path.relpath(named)
        if not os.path.isfile(name) or any(part.startswith(".") for part in Path(name).parts):
            raise CommandError(f"{named} is not a visible file in the current folder.")
        if not language_of(name):
            raise CommandError(f"{named} is none of {kinds}.")
        return name
    names = sorted(name for name in os.listdir() if not name.startswith(".") and os.path.isfile(name))
    if any(name in MAKEFILES for name in names):
        return None
    found = [name for name in names if language_of(name)]
    if not found:
        raise CommandError(f"This folder has no Makefile and no source file ({kinds}).")
    if len(found) > 1:
        raise CommandError(f"Add a Makefile, or choose with --file among {', '.join(found[:8])}.")
    return found[0]


def _command(source: str | None, flags: dict[str, list[str]], *, mpi: bool, optimise: bool) -> str:
    from testbed.runner.building import CHECK_PYTHON, COMPILERS, MAKE, MPI_COMPILERS, language_of

    if source is None:
        missing = "echo 'The build left no executable named solve, which the judge needs.' >&2; exit 1"
        exports = (
            f'export {COMPILERS[kind][0]}="${{{v}:-{tool}}}"; ' for kind, (v, tool) in MPI_COMPILERS.items()
        )
        return f"{''.join(exports) if mpi else ''}{MAKE} && {{ test -x solve || {{ {missing}; }}; }}"
    language, name = language_of(source) or "", f"./{source}" if source.startswith(("-", "@")) else source
    if language == "python":
        return shlex.join(["python3", "-I", "-c", CHECK_PYTHON, name])
    if language == "java":
        return shlex.join(["javac", "-encoding", "UTF-8", "-d", ".", name])
    compiler = "${{{}:-{}}}".format(*(MPI_COMPILERS if mpi else COMPILERS)[language])
    options = [*flags.get(language, ["-O2"]), "-g", *([] if optimise else ["-O0"])]
    # A failed build must not leave the last program to be taken for its own.
    return (
        f"rm -f solve; {compiler} {shlex.join([*options, '-o', 'solve', name, *flags.get('libraries', [])])}"
    )
