#!/usr/bin/env python3
"""Build a program, run it on this problem's inputs, and check its output."""

# Starter kits carry this file as try.py. It runs on participants' machines, with Python 3.9 and no packages.

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
WRONG = 42
# As on the sites.
MAKE = "make -B && { test -e solve || make solve; }"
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
# For each suffix: the key of its flags, the variable that names its compiler, the compiler, and MPI's.
COMPILERS = {
    ".c": ("c", "CC", "gcc", "mpicc"),
    ".cpp": ("cpp", "CXX", "g++", "mpicxx"),
    ".cc": ("cpp", "CXX", "g++", "mpicxx"),
    ".f90": ("fortran", "FC", "gfortran", "mpif90"),
}


class Stop(Exception):
    """The check can't go on."""


class Trial:
    def __init__(self, settings: dict[str, Any], scratch: Path) -> None:
        self.settings = settings
        self.scratch = scratch
        self.tools: dict[str, list[str]] = {}

    def build(self, source: Path, is_entry: bool = False) -> list[str]:
        """Return the command that starts the program."""
        shape = self.settings["shape"]
        uses_mpi = is_entry and shape["type"] == "mpi"
        launcher = self.launcher() if is_entry else []
        if is_entry and shape["type"] == "java" and source.suffix.lower() != ".java":
            raise Stop("This problem takes one .java file.")
        environment = dict(os.environ)
        if uses_mpi:
            for _, variable, _, wrapper in COMPILERS.values():
                environment[variable] = os.environ.get(f"MPI{variable}") or wrapper
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        start = [str(folder / "solve")]
        suffix = source.suffix.lower()
        if source.is_dir():
            command, start, folder = ["sh", "-c", MAKE], [str(source / "solve")], source
        elif suffix == ".py":
            return [*launcher, sys.executable, str(source)]
        elif suffix == ".java":
            command = ["javac", "-d", str(folder), str(source)]
            package = re.search(rb"^\s*package\s+([\w.]+)", source.read_bytes(), re.MULTILINE)
            start = ["java", "-cp", str(folder), (f"{package[1].decode()}." if package else "") + source.stem]
        elif suffix in COMPILERS:
            key, variable, compiler, _ = COMPILERS[suffix]
            flags = self.settings["build"]
            chosen = shlex.split(environment.get(variable) or compiler)
            command = [*chosen, *flags[key], "-o", start[0], str(source), *flags["libraries"]]
        else:
            raise Stop(
                f"Give a .c, .cpp, .f90, .java or .py file, or a folder with a Makefile, not {source.name}."
            )
        if not shutil.which(command[0]):
            variables = "MPICC, MPICXX and MPIFC" if uses_mpi else "CC, CXX and FC"
            raise Stop(f"{command[0]} is not installed. {variables} can name other compilers.")
        if subprocess.run(command, cwd=folder, env=environment).returncode:
            raise Stop(f"The build failed: {shlex.join(command)}")
        if source.is_dir() and not os.access(start[0], os.X_OK):
            raise Stop("The Makefile built no program called solve.")
        return launcher + start

    def launcher(self) -> list[str]:
        """What goes before an entry's command, to start as many processes as the judge does."""
        shape = self.settings["shape"]
        if shape["type"] == "single":
            return []
        if shape["type"] != "mpi":
            return ["sh", "-c", COPIES, "sh", str(shape["count"]), str(self.scratch / "printed")]
        if not shutil.which("mpiexec"):
            raise Stop("mpiexec is not installed. This problem needs an MPI, such as MPICH.")
        # Open MPI would refuse more ranks than this machine has cores.
        crowded = [
            "OMPI_MCA_rmaps_base_oversubscribe=1",
            "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
        ]
        return ["env", *crowded, "mpiexec", "-n", str(shape["count"]), "sh", "-c", NO_INPUT, "sh"]

    def tool(self, role: str) -> list[str]:
        if role not in self.tools:
            self.tools[role] = self.build(KIT / self.settings[role])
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
        silent, held_open = os.pipe()
        # MPICH's mpiexec dies if its input ends and the ranks have already finished.
        stdin = silent if self.settings["shape"]["type"] == "mpi" else subprocess.DEVNULL
        with output.open("wb") as file, open(silent), open(held_open, "w"):
            status, seconds = run_timed([*command, str(given)], file.fileno(), limit, stdin)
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


def run_timed(
    command: list[str], stdout: int, limit: float, stdin: int = subprocess.DEVNULL
) -> tuple[int | None, float]:
    """Return the exit status, or None at the time limit, and the time taken."""
    started = time.perf_counter()
    # Waiting for stderr to close is exact, where a wait with a timeout would poll.
    with subprocess.Popen(
        command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, start_new_session=True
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


def check(trial: Trial, program: Path, only: str | None, seed: str) -> None:
    settings = trial.settings
    if not program.exists():
        raise Stop(f"There is no file or folder called {program}.")
    command = trial.build(program.resolve(), is_entry=True)
    if settings["example"] and not only:
        given, answer = (KIT / name for name in settings["example"])
        if not report("sample", *trial.judge(command, given, answer)):
            raise Stop(f"The input is {given.name}.")
    elif not settings["kinds"]:
        raise Stop("It builds, but this kit has no input to try it on.")
    for kind, given, answer in trial.cases([only] if only else settings["kinds"], seed):
        if not report(kind, *trial.judge(command, given, answer)):
            kept = shutil.copy(given, f"failed-{given.name}")
            raise Stop(f"The input is saved as {kept}. To get it again, add: --only {kind} --seed {seed}")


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
    parser.add_argument("program", type=Path, help="a source file, or a folder whose Makefile builds solve")
    parser.add_argument("--only", choices=settings["kinds"], help="try just this kind of input")
    parser.add_argument("--seed", default=secrets.token_hex(4), help="make the same inputs as before")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            check(Trial(settings, Path(scratch)), args.program, args.only, args.seed)
        except (Stop, OSError, subprocess.CalledProcessError) as error:
            print(error, file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    print("All right.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
