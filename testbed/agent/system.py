"""Run the site's programs, never through a shell and never without a deadline; and write to syslog."""

from __future__ import annotations

import contextlib
import os
import select
import syslog
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from .errors import SiteError

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MAX_OUTPUT = 16_000_000
Item = TypeVar("Item")
Result = TypeVar("Result")


class Ran(NamedTuple):
    ok: bool
    output: str
    errors: str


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


def run(argv: Sequence[str], *, seconds: float = 60, stdin: str = "", **options: Any) -> Ran:
    """Run a program to its end or the deadline. `options` are Popen's."""
    import subprocess  # A run that changes nothing starts no program, and saves this import.

    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(
            argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", start_new_session=True, **options
        )
    except OSError as error:
        return Ran(False, "", f"Could not start: {error}")
    deadline = time.monotonic() + seconds
    output, errors = _converse(child, stdin.encode(), deadline)
    try:
        if time.monotonic() >= deadline:  # Closing its pipes may have ended it, but not its children.
            raise subprocess.TimeoutExpired(argv, seconds)
        status = child.wait(deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(child.pid, 9)
            child.wait(1)
        return Ran(False, output, f"{errors}\nStopped after {seconds:g} s.".strip())
    return Ran(status == 0, output, errors or (f"Exit status {status}." if status else ""))


def check(argv: Sequence[str], **options: Any) -> str:
    """Return a program's output, or raise with its own words."""
    ran = run(argv, **options)
    if not ran.ok:
        raise SiteError(f"{argv[0]} failed: {ran.output[-300:]}{ran.errors.strip()[-500:]}")
    return ran.output


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> list[Result]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


def _converse(child: Any, unsent: bytes, deadline: float) -> list[str]:
    """Like Popen.communicate, but it keeps only so much and doesn't wait for a daemon left behind."""
    received = {child.stdout: bytearray(), child.stderr: bytearray()}
    with child.stdin, child.stdout, child.stderr:
        while (pipes := [pipe for pipe in received if not pipe.closed]) and time.monotonic() < deadline:
            if not unsent:
                child.stdin.close()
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
                elif len(received[pipe]) < MAX_OUTPUT:
                    received[pipe] += chunk
    return [data.decode(errors="replace") for data in received.values()]
