"""Build an entry as a site does, and the kit's own programs."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from portal.contest.formats.entries import folders, reader
from portal.contest.formats.local_check.settings import HARNESS_FOLDER, CheckFailed, Settings
from testbed.onsite.runner.building import java, recipes

ADVICE = " CC, CXX, FC, CUDACXX and RUSTC can name other compilers, and MPICC, MPICXX and MPIFC for MPI."


@dataclass(frozen=True)
class Program:
    command: list[str]
    folder: Path  # Where it is started.


class Builder:
    def __init__(self, settings: Settings, kit: Path, scratch: Path) -> None:
        self.settings, self.kit, self.scratch = settings, kit, scratch
        self.tools: dict[str, Program] = {}

    def entry(self, program: Path) -> Program:
        """Take a file or a folder as the portal does."""
        settings, folder = self.settings, self.scratch / "entry"
        with tempfile.TemporaryFile() if program.is_dir() else program.open("rb") as upload:
            if program.is_dir():
                folders.pack(program, upload, print)
            entry = reader.read_entry(
                program.name,
                upload,
                hand_in=settings.hand_in,
                languages=settings.languages,
                reads_stdin=settings.stdin,
            )
            unpack(entry, folder)
        print(recipes.note(folder), end="", flush=True)
        if settings.hand_in:
            return self._in_harness(folder)
        compilers = recipes.compilers(settings.type == "mpi")
        return _build(folder, recipes.for_entry(folder, settings.type, settings.build, compilers), compilers)

    def tool(self, name: str) -> Program:
        """Build the kit's file `name`, which may use the files around it."""
        if name not in self.tools:
            folder, compilers = self._new_folder(), recipes.compilers(False)
            recipe = recipes.for_files(folder, [str(self.kit / name)], self.settings.build, compilers)
            self.tools[name] = _build(folder, recipe, compilers)
        return self.tools[name]

    def tool_in_harness(self, name: str) -> Program:
        """`name` is the one file to hand in. If there are several, its folder has them all."""
        if name not in self.tools:
            hand_in, source = self.settings.hand_in, (self.kit / name).parent
            if len(hand_in) == 1:
                source = self._new_folder()
                (source / hand_in[0]).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.kit / name, source / hand_in[0])
            self.tools[name] = self._in_harness(source)
        return self.tools[name]

    def _in_harness(self, source: Path) -> Program:
        settings, folder = self.settings, self._new_folder() / "build"
        recipes.lay_over(source, self.kit / HARNESS_FOLDER, settings.hand_in, folder)
        recipe = recipes.for_harness(folder, settings.hand_in, settings.harness_build)
        return _build(folder, recipe, recipes.compilers(settings.type == "mpi"))

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))


def unpack(entry: reader.Entry, folder: Path) -> None:
    """Write the files that a site would get."""
    with tempfile.TemporaryFile() as bundle:
        with tarfile.open(fileobj=bundle, mode="w") as tar:
            entry.write_tar(tar, folder.name)
        bundle.seek(0)
        with tarfile.open(fileobj=bundle) as tar:
            tar.extraction_filter = lambda member, _: member  # The reader has checked every name.
            tar.extractall(folder.parent)


def _build(folder: Path, recipe: recipes.Recipe, compilers: dict[str, list[str]]) -> Program:
    if recipe.script.endswith(".py"):
        return Program([sys.executable, str(folder / recipe.script)], folder)
    for key in recipe.needs:
        if not shutil.which(tool := recipes.tool(key, compilers)[0]):
            raise CheckFailed(f"{tool} is not installed.{ADVICE if key in compilers else ''}")
    # What a build prints is shown only if it has something to say: on stderr, or by failing.
    built = subprocess.run(
        recipe.argv,
        cwd=folder,
        env={**os.environ, **recipes.variables(compilers)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    if built.returncode:
        sys.stderr.write(built.stdout.decode(errors="replace"))
        raise CheckFailed(f"The build failed: {recipes.shown(recipe.argv)}")
    if recipe.script:
        return Program(["java", "-cp", str(folder), java.main_class(folder / recipe.script)], folder)
    if not os.access(folder / "solve", os.X_OK):
        raise CheckFailed("The build made no program called solve.")
    return Program([str(folder / "solve")], folder)
