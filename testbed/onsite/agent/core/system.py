"""Run the site's programs, never through a shell and never without a deadline; and write to syslog."""

from __future__ import annotations

import contextlib
import os
import re
import select
import syslog
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from .errors import SiteError

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MAX_OUTPUT = 16_000_000
KEPT_ERRORS = 65536
_patience = 40.0  # The seconds that this run may still spend in `wait_for`.
Item = TypeVar("Item")
Result = TypeVar("Result")


class Ran(NamedTuple):
    ok: bool  # The program exited with status 0 before any limit, so the output is complete.
    output: str
    errors: str
    was_stopped: bool = False


def start_clean() -> None:
    """Inherit nothing from the caller, who may be the portal's SSH session."""
    os.environ.clear()
    os.environ.update(PATH=PATH, HOME="/root", LC_ALL="C")
    os.umask(0o022)
    os.setgroups([])
    syslog.openlog("gridchallenge-agent", syslog.LOG_PID, syslog.LOG_AUTH)


def log(message: str) -> None:
    syslog.syslog(syslog.LOG_NOTICE, message.encode("unicode_escape").decode()[:2000])


def which(program: str) -> bool:
    return any(os.access(f"{folder}/{program}", os.X_OK) for folder in os.environ["PATH"].split(":"))


def run(argv: Sequence[str], *, seconds: float = 60, stdin: str = "", keep: str = "", **options: Any) -> Ran:
    """Run a program to its end, the deadline or the limit on output. `options` are Popen's.

    With `keep`, a pattern, the output is only the lines that have it, and no others count against the limit.
    """
    import subprocess  # A run that changes nothing starts no program, and saves this import.

    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(
            argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", start_new_session=True, **options
        )
    except OSError as error:
        return Ran(False, "", f"Could not start: {error}")
    deadline, printed = time.monotonic() + seconds, _Output(keep)
    errors = _communicate(child, stdin.encode(), printed, deadline)
    # At either limit, closing its pipes may have ended it, even with success, but not its children.
    if not printed.is_full and time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = child.wait(deadline - time.monotonic())
            return Ran(status == 0, printed.text(), errors or (f"Exit status {status}." if status else ""))
    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(child.pid, 9)
        child.wait(1)
    limit = f"{MAX_OUTPUT // 1_000_000} MB of output" if printed.is_full else f"{seconds:g} s"
    return Ran(False, printed.text(), f"{errors}\nStopped after {limit}.".strip(), was_stopped=True)


def check(argv: Sequence[str], **options: Any) -> str:
    """Return a program's output, or raise SiteError with its error messages."""
    ran = run(argv, **options)
    if not ran.ok:
        raise SiteError(f"{argv[0]} failed: {ran.output[-300:]}{ran.errors.strip()[-500:]}")
    return ran.output


def wait_for(condition: Callable[[], object], pause: float = 0.25) -> bool:
    """Wait for a cache to catch up. All of a run's waits share one allowance."""
    global _patience
    while not condition():
        if _patience <= 0:
            return False
        time.sleep(pause)
        _patience -= pause
    return True


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> list[Result]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


class _Output:
    def __init__(self, keep: str) -> None:
        self.keep = re.compile(keep.encode()) if keep else None
        self.kept, self.open_line = bytearray(), bytearray()

    @property
    def is_full(self) -> bool:
        return len(self.kept) + len(self.open_line) > MAX_OUTPUT

    def add(self, chunk: bytes) -> None:
        if not self.keep:
            self.kept += chunk
            return
        self.open_line += chunk
        if b"\n" in chunk:
            *lines, self.open_line = self.open_line.split(b"\n")
            self.kept += b"".join(line + b"\n" for line in lines if self.keep.search(line))

    def text(self) -> str:
        last = self.open_line if self.keep and self.keep.search(self.open_line) else b""
        return (self.kept + last).decode(errors="replace")


def _communicate(child: Any, unsent: bytes, output: _Output, deadline: float) -> str:
    """Like Popen.communicate, but it doesn't wait for a daemon left behind. Returns the end of the errors."""
    errors = b""
    with child.stdin, child.stdout, child.stderr:
        while time.monotonic() < deadline and not output.is_full:
            if not unsent:
                child.stdin.close()
            pipes = [pipe for pipe in (child.stdout, child.stderr) if not pipe.closed]
            if not pipes and not unsent:
                break
            ended = child.poll() is not None
            readable, writable, _ = select.select(
                pipes, [child.stdin] if unsent else [], [], 0 if ended else 0.1
            )
            if ended and not readable:
                break
            try:
                unsent = unsent[child.stdin.write(unsent[: select.PIPE_BUF]) :] if writable else unsent
            except BrokenPipeError:
                unsent = b""
            for pipe in readable:
                if not (chunk := pipe.read(65536)):
                    pipe.close()
                elif pipe is child.stdout:
                    output.add(chunk)
                else:
                    errors = (errors + chunk)[-KEPT_ERRORS:]
    return errors.decode(errors="replace")
