#!/usr/bin/env python3
"""Build a program, run it on this problem's inputs, and check its output."""

# Starter kits carry this file as try.py. It runs on participants' machines, with Python 3.9 and no packages.
# The kit's try.lib has the portal's own code for reading and building an entry.

from __future__ import annotations

import argparse
import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
if __name__ == "__main__":
    sys.path.insert(0, str(KIT / "try.lib"))

from portal.contest.formats.entries import folders, reader  # noqa: E402
from testbed.onsite.runner.building import java, recipes  # noqa: E402

WRONG = 42
NO_INPUT = 'exec "$@" </dev/null'
# Starts $1 copies of a command together, and then prints their outputs in order.
COPIES = """export GRIDCHALLENGE_SIZE=$1; printed=$2; shift 2; rank=0; status=0; started=
while [ $rank -lt $GRIDCHALLENGE_SIZE ]; do
  GRIDCHALLENGE_RANK=$rank "$@" >"$printed.$rank" & started="$started $!"; rank=$((rank + 1))
done
rank=0
for pid in $started; do wait $pid || status=$?; cat "$printed.$rank"; rank=$((rank + 1)); done
exit $status"""
STACK_BYTES = 256 * 1024 * 1024


class CheckFailed(Exception):
    """The check can't go on."""


class LocalCheck:
    def __init__(self, settings: dict[str, Any], scratch: Path) -> None:
        self.settings = settings
        self.scratch = scratch
        self.tools: dict[str, list[str]] = {}

    def entry(self, program: Path) -> list[str]:
        """Take a file or a folder as the portal does, build it, and return the command that starts it."""
        launcher, folder = self.launcher(), self.scratch / "entry"
        with tempfile.TemporaryFile() if program.is_dir() else program.open("rb") as upload:
            if program.is_dir():
                folders.pack(program, upload, print)
            unpack(reader.read_entry(program.name, upload), folder)
        kind = self.settings["shape"]["type"]
        compilers = recipes.compilers(kind == "mpi")
        recipe = recipes.for_entry(folder, kind, self.settings["build"], compilers)
        print(recipes.note(folder), end="", flush=True)
        return launcher + self.build(folder, recipe, compilers)

    def build(self, folder: Path, recipe: recipes.Recipe, compilers: recipes.Words) -> list[str]:
        """Build in `folder`, and return the command that starts the program."""
        folder.mkdir(exist_ok=True)
        if recipes.language_of(recipe.script) == "python":
            return [sys.executable, str(folder / recipe.script)]
        for key in recipe.needs:
            if not shutil.which(tool := recipes.tool(key, compilers)[0]):
                is_mpi = self.settings["shape"]["type"] == "mpi"
                variables = "MPICC, MPICXX and MPIFC" if is_mpi else "CC, CXX and FC"
                advice = f" {variables} can name other compilers." if key in recipes.USUAL else ""
                raise CheckFailed(f"{tool} is not installed.{advice}")
        if subprocess.run(recipe.argv, cwd=folder, env=os.environ | recipes.variables(compilers)).returncode:
            raise CheckFailed(f"The build failed: {recipes.shown(recipe.argv)}")
        if recipe.script:
            return ["java", "-cp", str(folder), java.main_class(folder / recipe.script)]
        if not os.access(folder / "solve", os.X_OK):
            raise CheckFailed("The build left no program called solve.")
        return [str(folder / "solve")]

    def launcher(self) -> list[str]:
        """Return the prefix of an entry's command that starts as many processes as the judge does."""
        shape = self.settings["shape"]
        if shape["type"] == "single":
            return []
        if shape["type"] != "mpi":
            return ["sh", "-c", COPIES, "sh", str(shape["count"]), str(self.scratch / "printed")]
        if not shutil.which("mpiexec"):
            raise CheckFailed("mpiexec is not installed. This problem needs an MPI, such as MPICH.")
        # Open MPI would refuse more ranks than this machine has cores.
        oversubscribe = [
            "OMPI_MCA_rmaps_base_oversubscribe=1",
            "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
        ]
        return ["env", *oversubscribe, "mpiexec", "-n", str(shape["count"]), "sh", "-c", NO_INPUT, "sh"]

    def tool(self, role: str) -> list[str]:
        if role not in self.tools:
            compilers = recipes.compilers()
            recipe = recipes.for_files(
                KIT, [str(KIT / self.settings[role])], self.settings["build"], compilers
            )
            self.tools[role] = self.build(self.scratch / role, recipe, compilers)
        return self.tools[role]

    def cases(self, kinds: list[str], seed: str) -> Iterator[tuple[str, Path, Path]]:
        """Yield each case's name, input and answer."""
        given, answer = self.scratch / self.settings["file_name"], self.scratch / "expected.answer"
        for kind in kinds:
            with given.open("wb") as file:
                subprocess.run([*self.tool("generator"), kind], input=seed.encode(), stdout=file, check=True)
            with answer.open("wb") as file:
                subprocess.run([*self.tool("answers_from"), str(given)], stdout=file, check=True)
            yield kind, given, answer

    def judge(self, command: list[str], given: Path, answer: Path) -> tuple[bool, str]:
        """Return whether the program is right, and what to say about it."""
        output, limit = self.scratch / "printed.output", self.settings["seconds"]
        silent, write_end = os.pipe()
        # MPICH's mpiexec dies if its input ends and the ranks have already finished.
        stdin = silent if self.settings["shape"]["type"] == "mpi" else subprocess.DEVNULL
        with output.open("wb") as file, open(silent), open(write_end, "w"):
            status, seconds = run_timed(
                [*command, str(given)], file.fileno(), limit, stdin, self.scratch / "entry"
            )
        if status is None:
            return False, f"stopped at the time limit of {limit} s"
        if status:
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            return False, f"crashed: {cause}"
        if not self.is_right(given, answer, output):
            return False, f"wrong: printed {excerpt(output)}, and the answer is {excerpt(answer)}"
        return True, f"right, in {seconds:.3f} s"

    def is_right(self, given: Path, answer: Path, output: Path) -> bool:
        if not self.settings["checker"]:
            return output.read_bytes().split() == answer.read_bytes().split()
        checked = subprocess.run([*self.tool("checker"), str(given), str(answer), str(output)])
        if checked.returncode != WRONG:
            checked.check_returncode()
        return checked.returncode == 0


def unpack(entry: reader.Entry, folder: Path) -> None:
    """Write the files that a site would get."""
    with tempfile.TemporaryFile() as bundle:
        with tarfile.open(fileobj=bundle, mode="w") as tar:
            entry.write_tar(tar, folder.name)
        bundle.seek(0)
        with tarfile.open(fileobj=bundle) as tar:
            tar.extraction_filter = lambda member, _: member  # The reader has checked every name.
            tar.extractall(folder.parent)


def run_timed(
    command: list[str], stdout: int, limit: float, stdin: int, folder: Path
) -> tuple[int | None, float]:
    """Return the exit status, or None at the time limit, and the time taken."""
    started = time.perf_counter()
    # Waiting for stderr to close is exact, where a wait with a timeout would poll.
    with subprocess.Popen(
        command, cwd=folder, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            messages = process.communicate(timeout=limit)[1]
        except subprocess.TimeoutExpired:
            return None, limit
        finally:
            seconds = time.perf_counter() - started
            process.kill()
            with contextlib.suppress(OSError, AttributeError):  # Windows has no process groups.
                os.killpg(process.pid, signal.SIGKILL)
    sys.stderr.write(messages[-4096:].decode(errors="replace"))
    return process.returncode, seconds


def excerpt(path: Path) -> str:
    with path.open(errors="replace") as file:
        text = file.read(61).strip()
    return repr(text[:57] + "..." if len(text) > 60 else text) if text else "nothing"


def check(local: LocalCheck, program: Path, only: str | None, seed: str) -> None:
    settings = local.settings
    if not program.exists():
        raise CheckFailed(f"There is no file or folder called {program}.")
    command = local.entry(program.resolve())
    if settings["example"] and not only:
        given, answer = (KIT / name for name in settings["example"])
        if not report("sample", *local.judge(command, given, answer)):
            raise CheckFailed(f"The input is {given.name}.")
    elif not settings["kinds"]:
        raise CheckFailed("It builds, but this kit has no input to try it on.")
    for kind, given, answer in local.cases([only] if only else settings["kinds"], seed):
        if not report(kind, *local.judge(command, given, answer)):
            kept = shutil.copy(given, f"failed-{given.name}")
            raise CheckFailed(
                f"The input is saved as {kept}. To get it again, add: --only {kind} --seed {seed}"
            )


def report(case: str, is_right: bool, outcome: str) -> bool:
    print(f"{case:<12} {outcome}", flush=True)
    return is_right


def raise_stack_limit() -> None:
    """Deep recursion that works on a site should work here, as far as this system allows."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
        wanted = STACK_BYTES if hard == resource.RLIM_INFINITY else min(hard, STACK_BYTES)
        resource.setrlimit(resource.RLIMIT_STACK, (wanted, hard))


def main() -> int:
    raise_stack_limit()
    settings = json.loads((KIT / "try.json").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "program", type=Path, help="a source file, or an archive or folder, as you would submit it"
    )
    parser.add_argument("--only", choices=settings["kinds"], help="try just this kind of input")
    parser.add_argument("--seed", default=secrets.token_hex(4), help="make the same inputs as before")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            check(LocalCheck(settings, Path(scratch)), args.program, args.only, args.seed)
        except (
            CheckFailed,
            reader.ArchiveError,
            recipes.Unbuildable,
            OSError,
            subprocess.CalledProcessError,
        ) as error:
            print(error, file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    print("All right.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
