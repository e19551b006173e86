"""Sends the current folder to a site, and compiles it with the judge's command."""

import argparse
import os
import shlex
import tempfile
from pathlib import Path

from portal.cli.contest import sources
from portal.cli.sites import own_ssh, sessions
from portal.server.errors import CommandError
from testbed.onsite.runner.building import recipes
from testbed.onsite.runner.building.recipes import (
    BUILD_FILES,
    COMPILERS,
    LANGUAGES,
    MPI_COMPILERS,
    language_of,
)


def build(args: argparse.Namespace) -> int:
    source = _source(args.file)
    site = own_ssh.describe(args.site, args.event, args.problem)
    line = _command(source, site["flags"], mpi=args.mpi or site["mpi"], optimise=not args.debug)
    if args.debug and source in BUILD_FILES:
        sessions.say(f"The {source} chooses the flags: put -g -O0 there.")
    with tempfile.TemporaryFile() as archive:
        sources.pack_current_folder(archive)
        with sessions.command(site, args, {"argv": ["sh", "-xc", line], "receive": True}) as ssh:
            status = sessions.run(ssh, stdin=archive)
    if status == 0:
        print(f"Built in {args.site}:{sessions.folder(args)}")
    return status


def _source(named: str | None) -> str:
    """The source file or the build file to start from."""
    kinds = ", ".join(LANGUAGES)
    if named:
        name = os.path.relpath(named)
        if not os.path.isfile(name) or any(part.startswith(".") for part in Path(name).parts):
            raise CommandError(f"{named} is not a visible file in the current folder.")
        if not language_of(name):
            raise CommandError(f"{named} is none of {kinds}.")
        return name
    names = sorted(name for name in os.listdir() if not name.startswith(".") and os.path.isfile(name))
    for name in BUILD_FILES:
        if name in names:
            return name
    found = [name for name in names if language_of(name)]
    if not found:
        raise CommandError(f"This folder has no Makefile and no source file ({kinds}).")
    if len(found) > 1:
        raise CommandError(f"Add a Makefile, or choose with --file among {', '.join(found[:8])}.")
    return found[0]


def _command(source: str, flags: dict[str, list[str]], *, mpi: bool, optimise: bool) -> str:
    chosen = MPI_COMPILERS if mpi else COMPILERS
    if source in BUILD_FILES:
        missing = "echo 'The build left no executable named solve, which the judge needs.' >&2; exit 1"
        exports = (f'export {COMPILERS[kind][0]}="${{{v}:-{tool}}}"; ' for kind, (v, tool) in chosen.items())
        # The folder keeps the last build's program, which a rule with no prerequisites would take for new.
        fresh = "" if os.path.exists("solve") and not sources.is_compiled("solve") else "rm -f solve; "
        line = recipes.shown(recipes.command(source, flags, []))
        return f"{''.join(exports)}{fresh}{line} && {{ test -x solve || {{ {missing}; }}; }}"
    language = language_of(source) or ""
    if language not in COMPILERS:
        return shlex.join(recipes.command(source, flags, []))
    compiler = "${{{}:-{}}}".format(*chosen[language])
    options = [*flags.get(language, ["-O2"]), "-g", *([] if optimise else ["-O0"])]
    # A failed build must not leave the previous program, which would be mistaken for the new one.
    return f"rm -f solve; {compiler} {shlex.join(recipes.command(source, flags | {language: options}, []))}"
