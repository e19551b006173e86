"""Cleaning up that also happens when this process is killed with SIGKILL."""

import contextlib
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any


@contextlib.contextmanager
def if_killed(script: str, *arguments: str) -> Iterator[None]:
    """Have `sh` run the script if this process dies inside the block, which closes the shell's input."""
    argv = ["sh", "-c", f"read -r word || {{ {script}; }}", "sh", *arguments]
    quiet = subprocess.DEVNULL
    guard = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
    try:
        yield
    finally:
        guard.communicate(b"done\n")


@contextlib.contextmanager
def child(argv: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a process that is ended when the block ends, or when this process is killed."""
    process = subprocess.Popen(argv, **options)
    with if_killed('kill "$1"', str(process.pid)):
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
