"""Sends the current folder to a site, and compiles it with the judge's command."""

import argparse
import os
import shlex
import tempfile
from pathlib import Path

from portal.cli.contest import sources
from portal.cli.sites import own_ssh, sessions
from portal.contest.formats.entries import folders, reader
from portal.server.errors import CommandError
from testbed.onsite.runner.building import recipes
from testbed.onsite.runner.building.recipes import (
    BUILD_FILES,
    COMPILERS,
    LANGUAGES,
    MPI_COMPILERS,
    USUAL,
    language_of,
)


def build(args: argparse.Namespace) -> int:
    names = _sources(args.file)
    site = own_ssh.describe(args.site, args.event, args.problem)
    line = _command(names, site["flags"], mpi=args.mpi or site["mpi"], optimise=not args.debug)
    if args.debug and names[0] in BUILD_FILES:
        sessions.say(f"The {names[0]} chooses the flags: ask for debugging information there.")
    with tempfile.TemporaryFile() as archive:
        sources.pack_current_folder(archive)
        with sessions.command(site, args, {"argv": ["sh", "-xc", line], "receive": True}) as ssh:
            status = sessions.run(ssh, stdin=archive)
    if status == 0:
        print(f"Built in {args.site}:{sessions.folder(args)}")
    return status


def _sources(named: str | None) -> list[str]:
    """The build file to start from, or the sources to build."""
    kinds = ", ".join(LANGUAGES)
    if named:
        name = os.path.relpath(named)
        if not os.path.isfile(name) or any(part.startswith(".") for part in Path(name).parts):
            raise CommandError(f"{named} is not a visible file in the current folder.")
        if not language_of(name):
            raise CommandError(f"{named} is none of {kinds}.")
        return [name]
    names = sorted(name for name in os.listdir() if not name.startswith(".") and os.path.isfile(name))
    for name in BUILD_FILES:
        if name in names:
            return [name]
    found = [name for name in names if language_of(name)]
    if not found:
        raise CommandError(f"This folder has no Makefile and no source file ({kinds}).")
    if len(found) == 1:
        return found
    if not (program := _program_of_several()):
        raise CommandError(f"Add a Makefile, or choose with --file among {', '.join(found[:8])}.")
    return program


def _program_of_several() -> list[str]:
    """The sources that the judge would build, unless it would have to rename or move them."""
    with tempfile.TemporaryFile() as packed:
        try:
            folders.pack(Path(), packed, lambda _: None)
            names = [file.path for file in reader.read_entry("folder.zip", packed).compiled]
        except reader.ArchiveError:
            return []
    return names if len(names) > 1 and all(map(os.path.isfile, names)) else []


def _command(names: list[str], flags: dict[str, list[str]], *, mpi: bool, optimise: bool) -> str:
    chosen = COMPILERS | MPI_COMPILERS if mpi else COMPILERS
    compilers = {language: [f"${{{variable}:-{usual}}}"] for language, (variable, usual) in chosen.items()}
    if names[0] in BUILD_FILES:
        missing = "echo 'The build left no executable named solve, which the judge needs.' >&2; exit 1"
        exports = (f'export {COMPILERS[language][0]}="{compilers[language][0]}"; ' for language in USUAL)
        # The folder keeps the last build's program, which a rule with no prerequisites would take for new.
        fresh = "" if os.path.exists("solve") and not sources.is_compiled("solve") else "rm -f solve; "
        line = recipes.shown(recipes.for_files(Path(), names, flags, compilers).argv)
        return f"{''.join(exports)}{fresh}{line} && {{ test -x solve || {{ {missing}; }}; }}"
    if mpi:
        compilers["cuda"] += ["-ccbin", "mpicxx"]
    debugging = {one: [*flags.get(one, ["-O2"]), "-g", *([] if optimise else ["-O0"])] for one in COMPILERS}
    debugging["rust"] = [flag for flag in flags.get("rust", ["-O"]) if optimise or flag != "-O"] + ["-g"]
    recipe = recipes.for_files(Path(), names, flags | debugging, compilers)
    # The site's shell expands each compiler's variable.
    line = " && ".join(f"{step[0]} {shlex.join(step[1:])}" for step in recipe.steps)
    # A failed build must not leave the previous program, which would be mistaken for the new one.
    return line if recipe.script else f"rm -f solve; {line}"
