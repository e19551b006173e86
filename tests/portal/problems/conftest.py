import functools
import subprocess
import sys

import pytest

from portal.contest.formats.problems.packages import BUNDLED_FOLDER, bundled


class Programs:
    """A bundled problem's programs, built with its own flags."""

    def __init__(self, name, scratch):
        self.package = bundled()[name]
        self.folder = BUNDLED_FOLDER / name
        self.scratch = scratch
        self.command = functools.cache(self._build)

    def _build(self, path):
        source = self.folder / path
        if source.suffix == ".py":
            return [sys.executable, "-I", "-S", source]
        build, program = self.package.manifest.build.model_dump(), self.scratch / path.replace("/", "-")
        compiler = ["gcc", *build["c"]] if source.suffix == ".c" else ["gfortran", *build["fortran"]]
        subprocess.run(
            [*compiler, "-Wall", "-Werror", "-o", program, source, *build["libraries"]], check=True
        )
        return [program]

    def generate(self, kind, seed):
        command = [*self.command(self.package.manifest.programs.generator), kind]
        return subprocess.run(command, input=seed.encode(), stdout=subprocess.PIPE, check=True).stdout

    def outputs(self, given):
        """What the reference, the kit's program and each sample print for an input."""
        manifest = self.package.manifest
        solvers = [manifest.programs.reference, manifest.kit.answers_from]
        solvers += [f"samples/{name}" for name in self.package.samples()]
        (self.scratch / "input").write_bytes(given)
        return {
            path: subprocess.check_output([*self.command(path), self.scratch / "input"]) for path in solvers
        }

    def check(self, given, answer, output):
        paths = [self.scratch / name for name in ("input", "answer", "output")]
        for path, content in zip(paths, (given, answer, output), strict=True):
            path.write_bytes(content)
        return subprocess.run([*self.command(self.package.manifest.programs.checker), *paths]).returncode


@pytest.fixture(scope="module")
def programs(request, tmp_path_factory):
    return Programs(request.module.PROBLEM, tmp_path_factory.mktemp("programs"))
